# The reference plant's model. Only the lab reads this file; docs/plant-models.md explains its keys.
version: 1
python: smr_sim.pwr.plant:Plant
step_s: 0.1
starts_at: full_power
settle_s: 1500
tripped: reactor_trip
delivers: electric_power_mw
seasonal: [outdoor_temp_c, room_temp_c]

# The model draws its own figures from the seed. A scenario's `parameters`, or a `min` and `max` here, replace them.
parameters:
  fuel: {choices: [uo2, u3si2, un]}
  moderator_pcm_k: {allowed: {min: -120, max: 0}, off_design: [-90, -10]}  # drawn from -70 to -20
  doppler_pcm_k: {allowed: {min: -6, max: -1}}        # drawn from -4.1 to -3.1
  flow_scale: {allowed: {min: 0.7, max: 1.3}, off_design: [0.9, 1.1]}      # drawn within 3 %
  generator_kw_k: {allowed: {min: 4500, max: 8000}}   # drawn within 6 % of 5,700
  # At a `design_spread` of 1, the seed also draws the figures below, from the ranges beside them.
  design_spread: {value: 0, allowed: {min: 0, max: 1}, off_design: [1, 1]}
  rod_worth_scale: {allowed: {min: 0.75, max: 1.5}}         # 1; 0.85 to 1.15
  rod_shape: {allowed: {min: 0, max: 1}}                    # 1, a full S-curve; 0.7 to 1
  rod_skew: {allowed: {min: -0.5, max: 0.5}}                # 0; -0.2 to 0.2
  heat_transfer_exponent: {allowed: {min: 0, max: 0.8}}     # 0, no change with flow; 0 to 0.3
  feed_heating_k: {allowed: {min: 60, max: 130}}            # 98.7; 88.7 to 108.7
  feed_heating_exponent: {allowed: {min: 0.2, max: 1}}      # 0.5; 0.35 to 0.65
  feed_lag_s: {allowed: {min: 5, max: 200}}                 # 40; 20 to 60
  lag_scale: {allowed: {min: 0.2, max: 3}}                  # 1; 0.5 to 1.5: sensors, flow, steam temperature, doses

faults:
  coolant_leak: {accident: true}
  loss_of_flow: {accident: true, first_signs_s: 0}
  loss_of_feedwater: {accident: true, gradual: false, hidden_by_shutdown: true, first_signs_s: 0}
  steam_line_break: {accident: true, first_signs_s: 0}
  tube_rupture: {accident: true, first_signs_s: 8}
  rod_withdrawal: {accident: true, gradual: false, hidden_by_shutdown: true, first_signs_s: 8}
  # After 30 s the control bank has made up for a small one.
  rod_drop: {accident: true, gradual: false, hidden_by_shutdown: true, shows_for_s: 30, first_signs_s: 0}
  turbine_trip: {accident: true, gradual: false, hidden_by_shutdown: true, first_signs_s: 0}
  fouling: {}
  room_steam_leak: {}
  actuator_stuck: &actuators
    targets:
      [control_bank, feedwater_valve, turbine_valve, bypass_valve, pressurizer_heater, spray_valve, charging_pump, letdown_valve]
  actuator_slow: *actuators

# The model adds the melting point of its fuel.
limits:
  primary_pressure_mpa: {max: 14.48}
  mass_error_kg: {min: -1, max: 1}
  energy_error_mj: {min: -10, max: 10}
safe_state:
  shutdown_bank_pct: {max: 0}
  neutron_power_pct: {max: 0.1}
  subcooling_k: {min: 0}
# Heat-up and cool-down take longer than a run, so a campaign keeps to operating temperature.
campaign_points:
  [hot_shutdown, hot_standby, house_load, low_power, power_30, half_power, power_60, power_75, power_90, full_power]
# In a year of a long campaign, the steam generators lose 9 % of their heat transfer.
ageing:
  faults: {fouling: 0.3}
start_ups:
  points: [warm_shutdown, hot_shutdown, hot_shutdown]  # the hot one is twice as likely
  faults: [coolant_leak, tube_rupture]
