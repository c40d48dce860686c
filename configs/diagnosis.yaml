# Sensor checks and balances for the reference plant. See docs/anomaly.md.
# The limits allow for the calibration errors of any plant of this design. `smr train balances` on one
# plant's own healthy history fits its coefficients, and gives much tighter limits.
version: 2

terms:
  power: lag(neutron_power_pct, 30)
  # Part of the heat is decay heat, which follows the flux late.
  heat_mw: 1.6 * (0.965 * power + 0.02 * lag(neutron_power_pct, 200) + 0.015 * lag(neutron_power_pct, 2500))
  rise_k: hot_leg_temp_c - cold_leg_temp_c
  primary_mw: lag(primary_flow_kg_s * rise_k, 30) / 1000
  steam_rise_mj_kg: 2.23 + 0.0026 * steam_temp_c - 0.00422 * feedwater_temp_c
  boiling_c: 179.9 * max(steam_pressure_mpa, 0.001) ** 0.2386
  mean_drive_k: rise_k / log((hot_leg_temp_c - boiling_c) / (cold_leg_temp_c - boiling_c))
  turbine_opening: turbine_valve_pct * steam_pressure_mpa
  bank_worth: control_bank_pct - 15.92 * sin(0.06283 * control_bank_pct)
  bank_surplus_pcm: 35.78 * lag(bank_worth, 30) - bank_pcm - bank_pcm_pct * power - bank_pcm_k * (average_temp_c - 284.1)
  # The sum, fading over days, of the steps in the bank's reading that are faster than its drive.
  bank_jumps_pct: >-
    300000 * lag(rate(control_bank_pct, 0.1) * (abs(rate(control_bank_pct, 0.1)) > 0.5 and reactor_trip == 0), 300000)
  # Near 0 at rest, and 1 in a ramp of 3 % a minute or 36 K an hour.
  moving: lag(abs(rate(power, 30)) / 0.05 + abs(rate(lag(average_temp_c, 30), 30)) / 0.01, 120)
  moving_now: abs(rate(neutron_power_pct, 30)) / 0.05
  unsettled: moving + moving_now
  with_power: 0.35 + 0.0065 * power
  critical: reactor_trip == 0 and neutron_power_pct > 6
  at_power: reactor_trip == 0 and neutron_power_pct > 15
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
  # Reactivity, in pcm/s, that the control bank adds beyond what power and temperature take: two estimates that
  # share no instrument but the bank's. Most of the doubt is the moderator coefficient, which varies with burn-up.
  bank_gain: 35.78 * rate(lag(bank_worth, 10), 100)
  power_gain: rate(lag(neutron_power_pct, 10), 100)
  core_warming: rate(lag((core_exit_temp_c + cold_leg_temp_c) / 2, 10), 100)
  lost_by_core: bank_gain - 5.2 * power_gain - 56 * core_warming
  lost_by_loop: >-
    bank_gain - 8.5 * rate(lag(10 ** wide_range_log_pct, 10), 100) + 12.8 * rate(lag(hot_leg_temp_c, 10), 100)
    - 163 * rate(lag(average_temp_c, 10), 100) + 99 * rate(lag(lag(average_temp_c, 20), 10), 100)
  reading_jumps: >-
    abs(rate(control_bank_pct, 0.1)) > 0.5 or abs(rate(core_exit_temp_c, 0.1)) > 1.8 or abs(rate(cold_leg_temp_c, 0.1)) > 1
  readings_known: known(control_bank_pct) + known(core_exit_temp_c) + known(cold_leg_temp_c)
  # Power above its demand, in %, as far as that has come about in the last minute.
  flux_surplus: neutron_power_pct - lag(power_demand_pct, 8)
  wide_surplus: lag(10 ** wide_range_log_pct - power_demand_pct, 3)
  flux_runaway: min(flux_surplus, 60 * rate(flux_surplus, 60))
  wide_runaway: min(wide_surplus + 0.1 * power_demand_pct, 60 * rate(wide_surplus, 60))
  heat_runaway: 60 * rate(lag(core_exit_temp_c - cold_leg_temp_c, 3) - 3.36 * lag(power_demand_pct, 15) ** 0.61, 60)  # K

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
    estimates: [1600 * neutron_power_pct / (cp * rise_k)]
    when: at_power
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
    when: critical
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
    residual: >-
      cp * primary_mw + hot_mj_k * rate(hot_leg_temp_c, 30) + cold_mj_k * rate(cold_leg_temp_c, 30)
      + fuel_mj_pct * rate(neutron_power_pct, 30) - heat_mw
    coefficients: {cp: 5.20826, hot_mj_k: 44.325, cold_mj_k: 20.8065, fuel_mj_pct: 25.8757}
    when: critical
    settle_s: 60
    scale: with_power + 0.1 * unsettled
    limits: {10: 8.61, 120: 8.33}
  steam_energy:
    description: Heat that boils the feedwater, less the core's and what the plant stores
    unit: MW
    residual: >-
      steam_gain * lag(feedwater_flow_kg_s * steam_rise_mj_kg, 30) + loop_mj_k * rate(average_temp_c, 30)
      + rise_mj_k * (rate(hot_leg_temp_c, 30) - rate(cold_leg_temp_c, 30))
      + late_mj_pct * rate(neutron_power_pct, 30) + fill_mj_pct * rate(steam_generator_level_pct, 30) - heat_mw
    coefficients: {steam_gain: 0.984358, loop_mj_k: 118.853, rise_mj_k: -51.5582, late_mj_pct: -14.2963, fill_mj_pct: -15.993}
    when: critical
    settle_s: 60
    scale: with_power + 0.15 * unsettled
    limits: {10: 6.59, 120: 6.3}
  mass:
    description: Make-up less letdown and what the primary system gains; positive in a leak
    unit: kg/s
    residual: >-
      lag(lag(charging_flow_kg_s - letdown_flow_kg_s, 30), 30)
      - rate(lag(pressurizer_level_pct, 30), 30) * (level_kg_pct + level_kg_pct_k * (pressurizer_temp_c - 329))
      - rate(lag(pressurizer_temp_c, 30), 30) * pressurizer_kg_k + ramp_kg_pct * rate(power, 30)
      + (hot_kg_k * rate(lag(hot_leg_temp_c, 30), 30) + cold_kg_k * rate(lag(cold_leg_temp_c, 30), 30))
      * exp((average_temp_c - 284) / 170)
    coefficients:
      {level_kg_pct: 73.1225, level_kg_pct_k: 0.135829, pressurizer_kg_k: -31.6686, ramp_kg_pct: 2.48529, hot_kg_k: 21.1891, cold_kg_k: 52.3643}
    when: reactor_trip == 0 and 5 < pressurizer_level_pct < 95
    settle_s: 120
    scale: 1 + 3 * unsettled + 3 * (neutron_power_pct < 6)
    limits: {30: 0.196, 600: 0.0671}
    virtual_scale: 1.5
    process: leaking
  steam_mass:
    description: Feedwater less steam and what the steam generators gain; positive in a steam leak
    unit: kg/s
    residual: >-
      lag(feedwater_flow_kg_s, 30) - steam_meter * lag(steam_flow_kg_s, 30)
      - tubes_kg_pct * rate(steam_generator_level_pct, 30)
    coefficients: {steam_meter: 0.999994, tubes_kg_pct: 31.7977}
    when: critical
    settle_s: 60
    scale: with_power + 0.05 * unsettled
    limits: {10: 3.02, 120: 1.93}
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
  steam_by_heat:
    description: The steam that the core's heat makes, less the steam that arrives; positive in a steam leak
    unit: kg/s
    residual: >-
      (heat_mw - loop_mj_k * rate(average_temp_c, 30)) / (steam_gain * steam_rise_mj_kg) - lag(steam_flow_kg_s, 30)
    when: at_power and not (known(feedwater_flow_kg_s) and known(steam_generator_level_pct))
    settle_s: 60
    scale: with_power + 0.3 * unsettled
    limits: {60: 4.5}
  reactivity:
    description: Reactivity that rods, boron and temperatures do not explain; slow xenon lies within the limit
    unit: pcm/s
    residual: >-
      35.78 * rate(bank_worth, 60) + power_pcm_pct * rate(neutron_power_pct, 60)
      + coolant_pcm_k * rate(average_temp_c, 60) + inlet_pcm_k * rate(cold_leg_temp_c, 60)
      + period_pcm_dpm * rate(startup_rate_dpm, 60)
    coefficients: {power_pcm_pct: -9.63935, coolant_pcm_k: -22.1534, inlet_pcm_k: -18.9892, period_pcm_dpm: -29.1035}
    when: critical and shutdown_bank_pct > 98
    settle_s: 120
    scale: 1 + 2 * unsettled
    limits: {15: 0.429}
  rod_position:
    description: Where the control bank stands, beside where the power should put it
    unit: pcm
    residual: bank_surplus_pcm
    coefficients: {bank_pcm: 1711.97, bank_pcm_pct: 5.94774, bank_pcm_k: 47.6613}
    when: at_power
    settle_s: 60
    scale: with_power + 0.1 * unsettled
    limits: {60: 189.0}
    virtual_scale: 1.2
    # A slipping rod drives the bank out and a dilution drives it in, but neither makes its reading jump.
    process: (bank_surplus_pcm > 0 or rate(lag(boron_ppm, 100), 600) < -0.01) and abs(bank_jumps_pct) < 1
  circulation:
    description: Flow beside what buoyancy drives; negative in a blockage
    unit: kg/s
    residual: primary_flow_kg_s - buoyancy * (rise_k / 52) ** buoyancy_power - flow_lead * rate(hot_leg_temp_c, 30)
    coefficients: {buoyancy: 587.665, buoyancy_power: 0.656253, flow_lead: 79.6459}
    when: at_power
    settle_s: 60
    scale: 0.55 + 0.0045 * power + 0.2 * unsettled
    limits: {30: 40.7}
    virtual_scale: 1.1
  heat_transfer:
    description: Wetted tube length beyond what the heat needs; positive with fouling
    unit: "%"
    residual: >-
      lag(steam_generator_level_pct, 30) - lag(feedwater_flow_kg_s * steam_rise_mj_kg / mean_drive_k, 30)
      * (wetted + wetted_slope * power) - wetted_zero - wetted_lead * rate(steam_generator_level_pct, 30)
    coefficients: {wetted: 16.238, wetted_slope: -0.0165724, wetted_zero: 0.272191, wetted_lead: -14.0639}
    when: at_power
    settle_s: 120
    scale: with_power + 0.1 * unsettled
    limits: {120: 6.62}
  level_programme:
    description: Pressurizer level beside its programme
    unit: "%"
    residual: pressurizer_level_pct - level_pct - level_slope * power - level_pct_k * (average_temp_c - 284.1)
    coefficients: {level_pct: 49.7742, level_slope: 0.103814, level_pct_k: -0.101895}
    when: at_power
    settle_s: 120
    scale: 1 + unsettled
    limits: {300: 2.36}
    process: leaking or abs(lag(charging_flow_kg_s - letdown_flow_kg_s, 60)) > 0.5
  pressure_programme:
    description: Primary pressure beside what every operating point at power demands
    unit: MPa
    residual: primary_pressure_mpa - operating_mpa
    coefficients: {operating_mpa: 12.7577}
    when: at_power
    settle_s: 120
    scale: 1 + 3 * unsettled
    limits: {120: 0.0482}
    process: pressurizer_heater_kw > 600 or spray_flow_kg_s > 0.3  # the plant's own loop sees it too
  steam_programme:
    description: Steam pressure beside what the turbine holds
    unit: MPa
    residual: steam_pressure_mpa - header_mpa
    coefficients: {header_mpa: 3.44821}
    when: at_power and grid_breaker
    settle_s: 120
    scale: 1 + 0.3 * unsettled
    limits: {60: 0.0291}
    process: not 2 < turbine_valve_pct < 98 or bypass_valve_pct > 2 or abs(feedwater_flow_kg_s - steam_flow_kg_s) > 3
  containment_activity:
    description: Dose rate in the containment above its background
    unit: log10
    residual: containment_excess
    coefficients: {flashing_per_k: 0.00109816, containment_background: 1.18821}
    scale: 1 + 5 * lag(primary_pressure_mpa < 12.5 or cold_leg_temp_c < 250, 60)
    limits: {60: 0.398}
    process: containment_excess > 0
  containment_pressure:
    description: Pressure in the containment above its vacuum
    unit: kPa
    residual: containment_pressure_kpa - vacuum_kpa
    coefficients: {vacuum_kpa: 8.1715}
    limits: {60: 0.683}
    process: containment_pressure_kpa > vacuum_kpa
  steam_activity:
    description: Dose rate at the steam line above its background; positive in a tube leak
    unit: log10
    residual: steam_line_dose_log_usv_h - steam_background
    coefficients: {steam_background: -0.700604}
    limits: {60: 0.125}
    process: steam_line_dose_log_usv_h > steam_background
  room_heating:
    description: The room's warming beyond what weather and reactor explain (equation 1 of the paper)
    unit: K/h
    residual: >-
      3600 * rate(lag(room_temp_c, 60), 300)
      - (room_outdoor * outdoor_temp_c + room_k_pct * power + room_c - room_temp_c) / 96
    settle_s: 900
    limits: {300: 0.169}
  room:
    description: The room's temperature beyond what weather and reactor explain (equation 2 of the paper)
    unit: K
    residual: >-
      room_temp_c - room_outdoor * lag(outdoor_temp_c, 345600) - room_k_pct * lag(neutron_power_pct, 345600) - room_c
    coefficients: {room_outdoor: 0.358687, room_k_pct: 0.119076, room_c: 21.9559}
    settle_s: 1382400  # four time constants, for the walls' unknown past to fade
    limits: {1800: 1.3}

  # The rest compare instruments with each other.
  average_temperature:
    unit: K
    residual: average_temp_c - (hot_leg_temp_c + cold_leg_temp_c) / 2 - average_offset_k
    coefficients: {average_offset_k: 0.00618912}
    limits: {30: 1.07}
    process: false
  core_exit:
    unit: K
    residual: >-
      lag(core_exit_temp_c - cold_leg_temp_c, 15) - core_share * rise_k - core_offset_k
      - riser_s * rate(hot_leg_temp_c, 30) - core_lead_s * rate(neutron_power_pct, 30)
    coefficients: {core_share: 1.0713, core_offset_k: 0.118572, riser_s: -8.52006, core_lead_s: 5.60463}
    when: at_power
    settle_s: 60
    scale: 1 + 0.2 * unsettled
    limits: {60: 2.23}
    process: false
  saturation:
    unit: K
    residual: pressurizer_temp_c - saturated_c * (primary_pressure_mpa / 12.755) ** saturated_power
    coefficients: {saturated_c: 329.34, saturated_power: 0.23437}
    when: primary_pressure_mpa > 8
    scale: 1 + 0.5 * abs(primary_pressure_mpa - 12.755)
    limits: {30: 1.25}
    process: false
  flux:
    unit: log10
    residual: wide_range_log_pct - log(neutron_power_pct) / log(10) - flux_offset
    coefficients: {flux_offset: -0.00336686}
    when: at_power
    limits: {30: 0.0689}
    process: false
  valves:
    unit: kg/s
    residual: steam_flow_kg_s - turbine_cv * turbine_opening - bypass_cv * bypass_valve_pct * steam_pressure_mpa
    coefficients: {turbine_cv: 0.231981, bypass_cv: 0.225699}
    when: critical
    settle_s: 10
    scale: 0.5 + 0.005 * power
    limits: {30: 3.38}
    process: false
  generator:
    unit: MW
    residual: electric_power_mw - generator_gain * turbine_opening - generator_offset_mw
    coefficients: {generator_gain: 0.176855, generator_offset_mw: -1.14369}
    when: at_power and grid_breaker
    settle_s: 10
    scale: 0.5 + 0.005 * power
    limits: {30: 1.07}
    process: false
  feed_heating:
    unit: K
    residual: feedwater_temp_c - condensate_c - feed_heating_k * lag(sqrt(max(turbine_opening, 0)), 40)
    coefficients: {condensate_c: 49.984, feed_heating_k: 5.80467}
    when: at_power and grid_breaker
    settle_s: 200
    limits: {30: 2.34}
    process: false
  superheat:
    unit: K
    residual: >-
      hot_leg_temp_c - steam_temp_c - approach_k - (hot_leg_temp_c - boiling_c)
      * exp(-dry_units * (100 - steam_generator_level_pct) / steam_generator_level_pct * 40 / mean_drive_k)
    coefficients: {approach_k: 0.0279945, dry_units: 4.99923}
    when: at_power
    settle_s: 60
    scale: 1 + 0.2 * unsettled
    limits: {60: 2.55}
    process: false

# The classifier names sudden accidents; these catch the ones that creep. See docs/supervision.md.
symptoms:
  rod_drop:
    kind: accident
    message: the control bank is making up for reactivity that nothing explains
    # The plant's own loop hides a slipping rod from every instrument but the bank's.
    rests_on: [control_bank_pct]
    # `not surely(...)` lets a failed instrument abstain. A reading that jumps, or comes back, takes minutes
    # to leave the filters.
    when: >-
      (lost_by_core > 0.25 + 3.1 * abs(power_gain) + 20 * abs(core_warming) or lost_by_loop > 1.5)
      and not surely(lost_by_core < 0.25 or lost_by_loop < 0.25)
      and not surely(lost_by_core < lost_by_loop / 2 or lost_by_loop < lost_by_core / 2)
      and not surely(abs(lag(average_temp_c, 30) - 284) > 5)
      and lag(reading_jumps, 300) < 0.0005 and readings_known - lag(readings_known, 30) < 0.01
      and lag(reactor_mode == 1 and not surely(neutron_power_pct < 12 or shutdown_bank_pct < 88), 20) > 0.99
    for_s: 10
  rod_withdrawal:
    kind: accident
    message: power is climbing away from its demand
    when: >-
      (flux_runaway > 3) + (wide_runaway > 3) + (heat_runaway > 1.5) > 1
      and not surely(flux_surplus < 1 or rate(control_bank_pct, 5) < 0.01)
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
