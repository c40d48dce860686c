# Sensor checks, balances and symptoms for the reference plant. See docs/diagnosis.md.
# The formulas are conservation laws, steam table fits and design data, or plain curves where no law is known.
# Every number under `coefficients` and `limits` is fitted, to plants that differ widely from each other.
# `smr train balances` on one plant's own healthy history gives much tighter limits.
version: 2

terms:
  power: lag(neutron_power_pct, 30)
  # Part of the heat is decay heat, which follows the flux late.
  heat_mw: 1.6 * (0.965 * power + 0.02 * lag(neutron_power_pct, 200) + 0.015 * lag(neutron_power_pct, 2500))
  rise_k: hot_leg_temp_c - cold_leg_temp_c
  primary_mw: lag(primary_flow_kg_s * rise_k, 30) / 1000
  stored_mw: >-
    hot_mj_k * rate(hot_leg_temp_c, 30) + cold_mj_k * rate(cold_leg_temp_c, 30) + fuel_mj_pct * rate(neutron_power_pct, 30)
  # Two fits to the steam tables.
  steam_rise_mj_kg: 2.23 + 0.0026 * steam_temp_c - 0.00422 * feedwater_temp_c
  boiling_c: 179.9 * max(steam_pressure_mpa, 0.001) ** 0.2386
  mean_drive_k: rise_k / log((hot_leg_temp_c - boiling_c) / (cold_leg_temp_c - boiling_c))
  turbine_opening: turbine_valve_pct * steam_pressure_mpa
  needed_level_pct: >-
    lag(feedwater_flow_kg_s * steam_rise_mj_kg / mean_drive_k, 30) * (wetted + wetted_slope * power) + wetted_zero
  # The steam falls short of the hot leg as less of the tubes is dry. The curve is fitted.
  shortfall_k: >-
    approach_share * (hot_leg_temp_c - boiling_c) * max(steam_generator_level_pct / 100, 0.01) ** approach_power
  # The control bank works near the middle of its travel, where its worth is taken to be linear.
  bank_surplus_pct: >-
    lag(control_bank_pct, 30) - bank_pct - bank_pct_pct * power - bank_pct_k * (average_temp_c - 284.1)
  first_power: lag(neutron_power_pct, 1e9)  # so slow a lag keeps its first value
  bank_speed: rate(control_bank_pct, 0.1)
  bank_jumps: abs(bank_speed) > 0.5  # its drive makes 0.3 % a second
  # The sum of the jumps in the bank's reading. It fades over a year, since nobody may come to repair it.
  bank_jumps_pct: 3e7 * lag(bank_speed * (bank_jumps and reactor_trip == 0), 3e7)
  recent_bank_jump: lag(bank_jumps and reactor_trip == 0, 300) > 0.0005  # for ten minutes
  boron_is_falling: rate(lag(boron_ppm, 100), 600) < -0.01
  # Near 0 at rest, and 1 in a ramp of 3 % a minute or 36 K an hour.
  moving: lag(abs(rate(power, 30)) / 0.05 + abs(rate(lag(average_temp_c, 30), 30)) / 0.01, 120)
  moving_now: abs(rate(neutron_power_pct, 30)) / 0.05
  unsettled: moving + moving_now
  with_power: 0.35 + 0.0065 * power
  critical: reactor_trip == 0 and neutron_power_pct > 6
  # Two other instruments together outvote a flux that reads high.
  at_power: reactor_trip == 0 and neutron_power_pct > 15 and not surely(wide_range_log_pct < 1.12 and rise_k < 16)
  started: at_power or (reactor_trip == 0 and shutdown_bank_pct > 98)
  # Water that leaves the primary system goes to the containment or the steam, and shows there first.
  leaking: containment_excess > 0.35 or steam_line_dose_log_usv_h > steam_background + 0.12
  containment_excess: >-
    containment_dose_log_usv_h - containment_background - flashing_per_k * (cold_leg_temp_c - 260)
  # How many channels are moving fast. A failing sensor moves one, and an accident several.
  stirred: >-
    (abs(rate(neutron_power_pct, 10)) > 0.12) + (abs(rate(primary_flow_kg_s, 10)) > 1.2)
    + (abs(rate(core_exit_temp_c, 10)) > 0.11) + (abs(rate(hot_leg_temp_c, 10)) > 0.06)
    + (abs(rate(cold_leg_temp_c, 10)) > 0.05) + (abs(rate(primary_pressure_mpa, 10)) > 0.003)
    + (abs(rate(steam_pressure_mpa, 10)) > 0.0025) + (abs(rate(steam_generator_level_pct, 10)) > 0.12)
    + (abs(rate(feedwater_flow_kg_s, 10)) > 0.1) + (abs(rate(steam_flow_kg_s, 10)) > 0.14)

  # The terms of the symptom `rod_drop`. Each is a rate per minute.
  bank_gain: 60 * rate(lag(control_bank_pct, 10), 100)
  power_gain: 60 * rate(lag(neutron_power_pct, 10), 100)
  core_warming: 60 * rate(lag((core_exit_temp_c + cold_leg_temp_c) / 2, 10), 100)
  wide_power_gain: 60 * rate(lag(10 ** wide_range_log_pct, 10), 100)
  hot_leg_warming: 60 * rate(lag(hot_leg_temp_c, 10), 100)
  loop_warming: 60 * rate(lag(average_temp_c, 10), 100)
  earlier_loop_warming: 60 * rate(lag(lag(average_temp_c, 20), 10), 100)
  # Bank travel beyond what power and temperature take. The two estimates share no instrument but the bank's.
  lost_by_core: bank_gain - bank_per_power * power_gain - bank_per_core_k * core_warming
  lost_by_loop: >-
    bank_gain - bank_per_wide_power * wide_power_gain - bank_per_hot_k * hot_leg_warming
    - bank_per_loop_k * loop_warming - bank_per_earlier_k * earlier_loop_warming
  least_loss: 0.21  # xenon and boron move the bank more slowly
  # The power coefficient may be half off. The moderator's changes ninefold with burn-up, so it is wholly in doubt.
  feedback_doubt: 0.5 * abs(bank_per_power * power_gain) + 1.2 * abs(bank_per_core_k * core_warming)
  core_shows_loss: lost_by_core > least_loss + feedback_doubt
  loop_shows_large_loss: lost_by_loop > 2
  one_shows_no_loss: lost_by_core < least_loss or lost_by_loop < least_loss
  losses_differ: lost_by_core < lost_by_loop / 2 or lost_by_loop < lost_by_core / 2
  off_temperature: abs(lag(average_temp_c, 30) - 284) > 5
  # In a start-up the bank rises by itself, so no single instrument may say that the plant is at power.
  signs_of_low_power: surely(wide_range_log_pct < 1.08) + surely(rise_k < 14) + (not known(neutron_power_pct))
  below_power_range: neutron_power_pct < 12 or shutdown_bank_pct < 88 or signs_of_low_power > 1
  stays_in_power_range: lag(reactor_mode == 1 and not surely(below_power_range), 20) > 0.99
  # A reading that jumps, or comes back, takes minutes to leave the filters.
  reading_jumps: bank_jumps or abs(rate(core_exit_temp_c, 0.1)) > 1.8 or abs(rate(cold_leg_temp_c, 0.1)) > 1
  readings_known: known(control_bank_pct) + known(core_exit_temp_c) + known(cold_leg_temp_c)
  no_recent_jump: lag(reading_jumps, 300) < 0.0005
  no_recent_return: readings_known - lag(readings_known, 30) < 0.01

  # The terms of the symptom `rod_withdrawal`: power above its demand, as far as that came about in the last minute.
  flux_surplus: neutron_power_pct - lag(power_demand_pct, 8)
  wide_surplus: lag(10 ** wide_range_log_pct - power_demand_pct, 3)
  flux_runs_away: min(flux_surplus, 60 * rate(flux_surplus, 60)) > 3
  wide_range_runs_away: min(wide_surplus + 0.1 * power_demand_pct, 60 * rate(wide_surplus, 60)) > 3
  # In natural circulation the core's temperature rise goes with power to the 2/3. It is 56 K by design.
  demanded_rise_k: 56 * (lag(power_demand_pct, 15) / 100) ** (2 / 3)
  heating_runs_away: 60 * rate(lag(core_exit_temp_c - cold_leg_temp_c, 3) - demanded_rise_k, 60) > 1.5
  bank_is_not_rising: rate(control_bank_pct, 5) < 0.01

upset: leaking or lag(stirred > 1, 150) > 0.01

sensors:
  neutron_power_pct:
    spike: never
    estimates: [10 ** wide_range_log_pct, cp * primary_flow_kg_s * rise_k / 1600]
    tolerance: 25
  hot_leg_temp_c:
    max_rate_per_s: 10
    spike: 8
    estimates:
      - 2 * average_temp_c - cold_leg_temp_c
      - cold_leg_temp_c + (core_exit_temp_c - cold_leg_temp_c) / core_share
    tolerance: 6
  cold_leg_temp_c:
    max_rate_per_s: 10
    spike: 8
    estimates:
      - 2 * average_temp_c - hot_leg_temp_c
      - hot_leg_temp_c - 1600 * neutron_power_pct / (cp * primary_flow_kg_s)
    tolerance: 8
  average_temp_c:
    max_rate_per_s: 10
    spike: 8
    estimates: [(hot_leg_temp_c + cold_leg_temp_c) / 2]
  core_exit_temp_c:
    estimates: [cold_leg_temp_c + core_share * rise_k]
  primary_flow_kg_s:
    # Never outvoted: in the first minute of a blockage the temperatures still show the old flow.
    estimates: ['1000 * (heat_mw - stored_mw) / (cp * lag(rise_k, 30))']
    when: neutron_power_pct > 15  # not `at_power`, since the trip signal may have failed too
  primary_pressure_mpa:
    spike: 0.8
    estimates: [12.755 * (pressurizer_temp_c / saturated_c) ** (1 / saturated_power)]
    when: pressurizer_temp_c > 295
  pressurizer_temp_c:
    spike: 8
    estimates: [saturated_c * (primary_pressure_mpa / 12.755) ** saturated_power]
    when: primary_pressure_mpa > 8
  steam_flow_kg_s:
    spike: never
    estimates:
      - turbine_cv * turbine_opening + bypass_cv * bypass_valve_pct * steam_pressure_mpa
      - feedwater_flow_kg_s
    when: neutron_power_pct > 6
    tolerance: 10
  electric_power_mw:
    spike: never
    estimates: [generator_gain * turbine_opening + generator_offset_mw]
    when: grid_breaker
  reactor_trip:
    # A trip drops the shutdown bank. With the bank in, a trip cannot be told from a commanded shutdown.
    estimates: [shutdown_bank_pct < 95]
    when: shutdown_bank_pct >= 95
  # Arrivals read these two. Off the grid, the generator carries the house load of 3 MW at most.
  grid_breaker:
    estimates: [electric_power_mw > 3.5]
    when: electric_power_mw > -2
  turbine_speed_rpm:
    estimates: [3600 * (electric_power_mw > 1)]
    # Without steam it coasts for four minutes.
    when: electric_power_mw > 1 or (turbine_valve_pct < 0.8 and lag(turbine_valve_pct > 0.8, 60) < 0.015)
  boron_ppm: {max_rate_per_s: 10, spike: 100}
  room_temp_c: {max_rate_per_s: 1, spike: 3}
  outdoor_temp_c: {max_rate_per_s: 1, spike: 3}
  # These really do jump alone.
  startup_rate_dpm: {spike: never}
  pressurizer_heater_kw: {spike: never}
  spray_flow_kg_s: {spike: never}
  feedwater_flow_kg_s: {spike: never}
  turbine_valve_pct: {spike: never}
  bypass_valve_pct: {spike: never}
  steam_line_dose_log_usv_h: {spike: never}
  containment_dose_log_usv_h: {spike: never}

balances:
  energy:
    description: Heat carried by the primary flow, less the core's and what the loop stores
    unit: MW
    residual: cp * primary_mw + stored_mw - heat_mw
    coefficients: {cp: 5.20952, hot_mj_k: 54.2355, cold_mj_k: 17.7081, fuel_mj_pct: 23.5984}
    when: critical
    settle_s: 60
    scale: with_power + 0.1 * unsettled
    limits: {10: 8.16, 120: 7.89}
  steam_energy:
    description: Heat that boils the feedwater, less the core's and what the plant stores
    unit: MW
    residual: >-
      steam_gain * lag(feedwater_flow_kg_s * steam_rise_mj_kg, 30) + loop_mj_k * rate(average_temp_c, 30)
      + rise_mj_k * (rate(hot_leg_temp_c, 30) - rate(cold_leg_temp_c, 30))
      + late_mj_pct * rate(neutron_power_pct, 30) + fill_mj_pct * rate(steam_generator_level_pct, 30) - heat_mw
    coefficients: {steam_gain: 0.984689, loop_mj_k: 154.096, rise_mj_k: -59.3254, late_mj_pct: -6.7375, fill_mj_pct: -26.5665}
    when: critical
    settle_s: 60
    scale: with_power + 0.15 * unsettled
    limits: {10: 7.34, 120: 6.9}
  mass:
    description: Make-up less letdown and what the primary system gains; positive in a leak
    unit: kg/s
    residual: >-
      lag(lag(charging_flow_kg_s - letdown_flow_kg_s, 30), 30)
      - rate(lag(pressurizer_level_pct, 30), 30) * (level_kg_pct + level_kg_pct_k * (pressurizer_temp_c - 329))
      - rate(lag(pressurizer_temp_c, 30), 30) * pressurizer_kg_k + ramp_kg_pct * rate(power, 30)
      + (hot_kg_k * rate(lag(hot_leg_temp_c, 30), 30) + cold_kg_k * rate(lag(cold_leg_temp_c, 30), 30))
      * exp((average_temp_c - 284) / 170)
    coefficients: {level_kg_pct: 78.368, level_kg_pct_k: 0.271237, pressurizer_kg_k: -23.3784, ramp_kg_pct: 2.1389, hot_kg_k: 26.8267, cold_kg_k: 53.7405}
    when: reactor_trip == 0 and 5 < pressurizer_level_pct < 95
    settle_s: 120
    scale: 1 + 3 * unsettled + 3 * (neutron_power_pct < 6)
    limits: {30: 0.21, 600: 0.0676}
    virtual_scale: 1.5
    process: leaking
  steam_mass:
    description: Feedwater less steam and what the steam generators gain; positive in a steam leak
    unit: kg/s
    residual: >-
      lag(feedwater_flow_kg_s, 30) - steam_meter * lag(steam_flow_kg_s, 30)
      - tubes_kg_pct * rate(steam_generator_level_pct, 30)
    coefficients: {steam_meter: 1.00014, tubes_kg_pct: 34.5932}
    when: critical
    settle_s: 60
    scale: with_power + 0.05 * unsettled
    limits: {10: 1.99, 120: 1.78}
    process_sign: positive
  # These two stand by for `steam_mass`, while one of its instruments is lost.
  steam_by_valves:
    description: Feedwater less what the valves pass and the steam generators gain; positive in a steam leak
    unit: kg/s
    residual: >-
      lag(feedwater_flow_kg_s, 30) - turbine_cv * lag(turbine_opening, 30)
      - bypass_cv * lag(bypass_valve_pct * steam_pressure_mpa, 30) - tubes_kg_pct * rate(steam_generator_level_pct, 30)
    when: critical and not known(steam_flow_kg_s)
    settle_s: 60
    scale: with_power + 0.05 * unsettled
    limits: {60: 4.5}
    process_sign: positive
  steam_by_heat:
    description: The steam that the core's heat makes, less the steam that arrives; positive in a steam leak
    unit: kg/s
    residual: >-
      (heat_mw - loop_mj_k * rate(average_temp_c, 30)) / (steam_gain * steam_rise_mj_kg) - lag(steam_flow_kg_s, 30)
    when: at_power and not (known(feedwater_flow_kg_s) and known(steam_generator_level_pct))
    settle_s: 60
    scale: with_power + 0.3 * unsettled
    limits: {60: 4.5}
    process_sign: positive
  reactivity:
    description: Bank travel that power and core temperature do not explain; slow xenon lies within the limit
    unit: "%/min"
    residual: lost_by_core
    coefficients: {bank_per_power: 0.0768249, bank_per_core_k: 0.896116}
    when: at_power and shutdown_bank_pct > 98 and not surely(recent_bank_jump)
    settle_s: 120
    scale: 1 + 2 * unsettled
    limits: {15: 0.21}
  reactivity_by_loop:
    description: The same, from the wide-range flux and the loop's temperatures
    unit: "%/min"
    residual: lost_by_loop
    coefficients: {bank_per_wide_power: 0.0945004, bank_per_hot_k: -0.0607398, bank_per_loop_k: 2.37765, bank_per_earlier_k: -1.45762}
    when: at_power and shutdown_bank_pct > 98
    settle_s: 120
    scale: 1 + 2 * unsettled
    limits: {15: 0.259}
  rod_position:
    description: Where the control bank stands, beside where the power should put it
    unit: "%"
    residual: bank_surplus_pct
    coefficients: {bank_pct: 47.7889, bank_pct_pct: 0.100193, bank_pct_k: 0.994101}
    when: at_power
    settle_s: 60
    own_offset: 14  # rod worth within 15 %, and the shape of its curve
    # The slope differs between plants too, so the doubt grows away from the power at which the offset was measured.
    scale: 0.45 + 0.007 * abs(power - first_power) + 0.1 * unsettled
    limits: {60: 4.33}
    virtual_scale: 1.2
    # A slipping rod drives the bank out and a dilution drives it in, but neither makes its reading jump.
    process: (bank_surplus_pct > 0 or boron_is_falling) and abs(bank_jumps_pct) < 1
  circulation:
    description: Flow beside what buoyancy drives; negative in a blockage
    unit: "%"
    residual: >-
      100 * (primary_flow_kg_s - flow_lead * rate(hot_leg_temp_c, 30)) / (buoyancy * (rise_k / 52) ** buoyancy_power)
      - 100
    coefficients: {buoyancy: 583.696, buoyancy_power: 0.632355, flow_lead: 130.699}
    when: at_power
    settle_s: 60
    own_offset: 20  # the loop's flow within 10 %, which moves the temperature rise too
    # A virtual flow has the errors of the flux and of the temperature rise, which weigh more at low power.
    scale: 1 + 0.3 * unsettled + (not known(primary_flow_kg_s)) * 0.4 * (100 / max(power, 15) - 1)
    limits: {30: 4.98}
    process_sign: negative
    virtual_scale: 1.1
  heat_transfer:
    description: Wetted tube length beyond what the heat needs; positive with fouling
    unit: "%"
    residual: >-
      100 * (lag(steam_generator_level_pct, 30) - wetted_lead * rate(steam_generator_level_pct, 30)) / needed_level_pct
      - 100
    coefficients: {wetted: 16.8969, wetted_slope: -0.0240618, wetted_zero: 1.13343, wetted_lead: -16.681}
    when: at_power
    settle_s: 120
    own_offset: 15  # the tubes differ from plant to plant
    scale: 1 + 0.1 * unsettled + 0.02 * abs(power - first_power)
    limits: {120: 6.82}
  level_programme:
    description: Pressurizer level beside its programme
    unit: "%"
    residual: pressurizer_level_pct - level_pct - level_slope * power - level_pct_k * (average_temp_c - 284.1)
    coefficients: {level_pct: 49.6377, level_slope: 0.106467, level_pct_k: -0.0554761}
    when: started
    settle_s: 120
    scale: 1 + unsettled + 0.5 * (power < 15)
    limits: {300: 2.31}
    process: leaking or abs(lag(charging_flow_kg_s - letdown_flow_kg_s, 60)) > 0.5
  pressure_programme:
    description: Primary pressure beside what every operating point of a started plant demands
    unit: MPa
    residual: primary_pressure_mpa - operating_mpa
    coefficients: {operating_mpa: 12.7561}
    when: started
    settle_s: 120
    scale: 1 + 3 * unsettled + 2 * (power < 15)
    limits: {120: 0.0463}
    process: pressurizer_heater_kw > 600 or spray_flow_kg_s > 0.3  # the plant's own loop sees it too
  steam_programme:
    description: Steam pressure beside what the turbine holds
    unit: MPa
    residual: steam_pressure_mpa - header_mpa
    coefficients: {header_mpa: 3.44792}
    when: at_power and grid_breaker
    settle_s: 120
    scale: 1 + 0.3 * unsettled
    limits: {60: 0.0288}
    process: not 2 < turbine_valve_pct < 98 or bypass_valve_pct > 2 or abs(feedwater_flow_kg_s - steam_flow_kg_s) > 3
  containment_activity:
    description: Dose rate in the containment above its background
    unit: log10
    residual: containment_excess
    coefficients: {flashing_per_k: 0.00115518, containment_background: 1.18888}
    scale: 1 + 5 * lag(primary_pressure_mpa < 12.5 or cold_leg_temp_c < 250, 60)
    limits: {60: 0.39}
    process: containment_excess > 0
  containment_pressure:
    description: Pressure in the containment above its vacuum
    unit: kPa
    residual: containment_pressure_kpa - vacuum_kpa
    coefficients: {vacuum_kpa: 8.17286}
    limits: {60: 0.684}
    process: containment_pressure_kpa > vacuum_kpa
  steam_activity:
    description: Dose rate at the steam line above its background; positive in a tube leak
    unit: log10
    residual: steam_line_dose_log_usv_h - steam_background
    coefficients: {steam_background: -0.700422}
    limits: {60: 0.125}
    process: steam_line_dose_log_usv_h > steam_background
  room_heating:
    description: The room's warming beyond what weather and reactor explain (equation 1 of the paper)
    unit: K/h
    residual: >-
      3600 * rate(lag(room_temp_c, 60), 300)
      - room_per_h * ((outdoor_2d + outdoor_8d) * outdoor_temp_c + (power_2d + power_8d) * power + room_c - room_temp_c)
    coefficients: {room_per_h: 0.00710325}
    settle_s: 900
    limits: {300: 0.132}
  room:
    description: The room's temperature beyond what weather and reactor explain (equation 2 of the paper)
    unit: K
    # The walls' time constant is not known, so the fit weighs one of two days against one of eight.
    residual: >-
      room_temp_c - outdoor_2d * lag(outdoor_temp_c, 172800) - outdoor_8d * lag(outdoor_temp_c, 691200)
      - power_2d * lag(neutron_power_pct, 172800) - power_8d * lag(neutron_power_pct, 691200) - room_c
    coefficients: {outdoor_2d: 0.188322, outdoor_8d: 0.171411, power_2d: 0.0621706, power_8d: 0.0627723, room_c: 21.4753}
    settle_s: 1382400  # for the walls' unknown past to fade
    limits: {1800: 2.06}

  # The rest compare instruments with each other.
  average_temperature:
    unit: K
    residual: average_temp_c - (hot_leg_temp_c + cold_leg_temp_c) / 2 - average_offset_k
    coefficients: {average_offset_k: 0.00446558}
    limits: {30: 1.07}
    process: false
  core_exit:
    unit: K
    residual: >-
      lag(core_exit_temp_c - cold_leg_temp_c, 15) - core_share * rise_k - core_offset_k
      - riser_s * rate(hot_leg_temp_c, 30) - core_lead_s * rate(neutron_power_pct, 30)
    coefficients: {core_share: 1.07299, core_offset_k: 0.0656684, riser_s: -0.94511, core_lead_s: 4.96413}
    when: at_power
    settle_s: 60
    scale: 1 + 0.2 * unsettled
    limits: {60: 2.18}
    process: false
  saturation:
    unit: K
    residual: pressurizer_temp_c - saturated_c * (primary_pressure_mpa / 12.755) ** saturated_power
    coefficients: {saturated_c: 329.347, saturated_power: 0.234421}
    when: primary_pressure_mpa > 8
    scale: 1 + 0.5 * abs(primary_pressure_mpa - 12.755)
    limits: {30: 1.24}
    process: false
  flux:
    unit: log10
    residual: wide_range_log_pct - log(neutron_power_pct) / log(10) - flux_offset
    coefficients: {flux_offset: -0.00184989}
    when: at_power
    limits: {30: 0.0671}
    process: false
  valves:
    unit: kg/s
    residual: steam_flow_kg_s - turbine_cv * turbine_opening - bypass_cv * bypass_valve_pct * steam_pressure_mpa
    coefficients: {turbine_cv: 0.231753, bypass_cv: 0.225941}
    when: critical
    settle_s: 10
    scale: 0.5 + 0.005 * power
    limits: {30: 3.25}
    process: false
  generator:
    unit: MW
    residual: electric_power_mw - generator_gain * turbine_opening - generator_offset_mw
    coefficients: {generator_gain: 0.176657, generator_offset_mw: -1.11052}
    when: at_power and grid_breaker
    settle_s: 10
    scale: 0.5 + 0.005 * power
    limits: {30: 1.05}
    process: false
  feed_heating:
    unit: K
    # The heaters take steam from the turbine. Their curve and their lag are fitted.
    residual: >-
      feedwater_temp_c - feed_c - feed_slope * lag(turbine_opening, 60) - feed_curve * lag(turbine_opening, 60) ** 2
      - feed_lead * rate(turbine_opening, 60)
    coefficients: {feed_c: 74.877, feed_slope: 0.365632, feed_curve: -0.000371361, feed_lead: 5.37457}
    when: at_power and grid_breaker
    settle_s: 200
    limits: {30: 22.8}
    process: false
  superheat:
    unit: K
    residual: hot_leg_temp_c - steam_temp_c - approach_k - shortfall_k
    coefficients: {approach_k: -0.0189368, approach_share: 1.73796, approach_power: 8.19277}
    when: at_power
    settle_s: 60
    scale: 1 + 0.2 * unsettled + 0.3 * shortfall_k  # fouling changes the curve
    limits: {60: 2.4}
    process: false

# The classifier names sudden accidents; these catch the ones that creep. See docs/diagnosis.md.
symptoms:
  rod_drop:
    kind: accident
    message: the control bank is making up for reactivity that nothing explains
    # The plant's own loop hides a slipping rod from every instrument but the bank's.
    rests_on: [control_bank_pct]
    # `not surely(...)` lets a failed instrument abstain.
    when: >-
      (core_shows_loss or loop_shows_large_loss) and not surely(one_shows_no_loss or losses_differ)
      and stays_in_power_range and not surely(off_temperature) and no_recent_jump and no_recent_return
    for_s: 10
  rod_withdrawal:
    kind: accident
    message: power is climbing away from its demand
    when: >-
      flux_runs_away + wide_range_runs_away + heating_runs_away > 1
      and not surely(flux_surplus < 1 or bank_is_not_rising)
      and reactor_mode == 1 and power_demand_pct > 10
    for_s: 2
  steam_pressure_lost:
    message: the turbine takes more steam than the plant makes
    # The flow through the turbine valve is a second measure of the pressure.
    when: >-
      turbine_mode == 2 and not surely(grid_breaker == 0) and steam_pressure_mpa < 2.8
      and steam_flow_kg_s < 2.9 * turbine_cv * turbine_valve_pct
    for_s: 2

models:
  room_network: {bundle: ../models/anomaly-room, settle_s: 1382400}
