# The reference plant's operating points and transitions. `smr measure-graph` writes the weights:
# time in s, energy in kWh; energy and overshoot are defined under `costs` in controller.yaml.
version: 1
nodes:
  cold_shutdown:
    description: Rods in, cold
    condition: shutdown
    setpoints: {power_demand_pct: 0, temp_demand_c: 80, pressure_demand_mpa: 2, reactor_mode: 0, turbine_mode: 0}
    arrive:
      average_temp_c: {min: 77, max: 83}
      primary_pressure_mpa: {min: 1.65, max: 2.35}
      shutdown_bank_pct: {max: 2}
      neutron_power_pct: {max: 1}
    settle_s: 30
  warm_shutdown:
    description: Rods in, halfway through heat-up
    condition: shutdown
    setpoints: {power_demand_pct: 0, temp_demand_c: 200, pressure_demand_mpa: 5, reactor_mode: 0, turbine_mode: 0}
    arrive:
      average_temp_c: {min: 197, max: 203}
      primary_pressure_mpa: {min: 4.65, max: 5.35}
      shutdown_bank_pct: {max: 2}
      neutron_power_pct: {max: 1}
    settle_s: 30
  hot_shutdown:
    description: Rods in, at operating temperature and pressure
    condition: shutdown
    setpoints: {power_demand_pct: 0, temp_demand_c: 284.1, pressure_demand_mpa: 12.755, reactor_mode: 0, turbine_mode: 0}
    arrive:
      average_temp_c: {min: 281.1, max: 287.1}
      primary_pressure_mpa: {min: 12.405, max: 13.105}
      shutdown_bank_pct: {max: 2}
      neutron_power_pct: {max: 1}
    settle_s: 30
  hot_standby:
    description: Critical at 2 %, turbine stopped
    condition: hot_standby
    setpoints: {power_demand_pct: 2, temp_demand_c: 284.1, pressure_demand_mpa: 12.755, reactor_mode: 1, turbine_mode: 0}
    arrive:
      neutron_power_pct: {min: 1.1, max: 3}
      average_temp_c: {min: 280, max: 288}
      turbine_speed_rpm: {max: 200}
    settle_s: 20
  house_load:
    description: Off the grid, feeding its own loads
    condition: self_sustaining
    setpoints: {power_demand_pct: 12, temp_demand_c: 284.1, pressure_demand_mpa: 12.755, reactor_mode: 1, turbine_mode: 1}
    arrive:
      neutron_power_pct: {min: 10.5, max: 13.5}
      average_temp_c: {min: 280, max: 288}
      turbine_speed_rpm: {min: 3550}
      grid_breaker: {max: 0}
    settle_s: 20
  low_power:
    description: On the grid at 20 %
    condition: low_power
    setpoints: {power_demand_pct: 20, temp_demand_c: 284.1, pressure_demand_mpa: 12.755, reactor_mode: 1, turbine_mode: 2}
    arrive:
      neutron_power_pct: {min: 18.4, max: 21.6}
      average_temp_c: {min: 280, max: 288}
      grid_breaker: {min: 1}
    settle_s: 20
  power_30:
    description: On the grid at 30 %
    condition: low_power
    setpoints: {power_demand_pct: 30, temp_demand_c: 284.1, pressure_demand_mpa: 12.755, reactor_mode: 1, turbine_mode: 2}
    arrive:
      neutron_power_pct: {min: 28.3, max: 31.7}
      average_temp_c: {min: 280, max: 288}
      grid_breaker: {min: 1}
    settle_s: 20
  half_power:
    description: On the grid at 50 %
    condition: power_operation
    setpoints: {power_demand_pct: 50, temp_demand_c: 284.1, pressure_demand_mpa: 12.755, reactor_mode: 1, turbine_mode: 2}
    arrive:
      neutron_power_pct: {min: 47.9, max: 52.1}
      average_temp_c: {min: 280, max: 288}
      grid_breaker: {min: 1}
    settle_s: 20
  power_60:
    description: On the grid at 60 %
    condition: power_operation
    setpoints: {power_demand_pct: 60, temp_demand_c: 284.1, pressure_demand_mpa: 12.755, reactor_mode: 1, turbine_mode: 2}
    arrive:
      neutron_power_pct: {min: 57.7, max: 62.3}
      average_temp_c: {min: 280, max: 288}
      grid_breaker: {min: 1}
    settle_s: 20
  power_75:
    description: On the grid at 75 %
    condition: power_operation
    setpoints: {power_demand_pct: 75, temp_demand_c: 284.1, pressure_demand_mpa: 12.755, reactor_mode: 1, turbine_mode: 2}
    arrive:
      neutron_power_pct: {min: 72.5, max: 77.5}
      average_temp_c: {min: 280, max: 288}
      grid_breaker: {min: 1}
    settle_s: 20
  power_90:
    description: On the grid at 90 %
    condition: power_operation
    setpoints: {power_demand_pct: 90, temp_demand_c: 284.1, pressure_demand_mpa: 12.755, reactor_mode: 1, turbine_mode: 2}
    arrive:
      neutron_power_pct: {min: 87.2, max: 92.8}
      average_temp_c: {min: 280, max: 288}
      grid_breaker: {min: 1}
    settle_s: 20
  full_power:
    description: On the grid at 100 %
    condition: power_operation
    setpoints: {power_demand_pct: 100, temp_demand_c: 284.1, pressure_demand_mpa: 12.755, reactor_mode: 1, turbine_mode: 2}
    arrive:
      neutron_power_pct: {min: 97, max: 103}
      average_temp_c: {min: 280, max: 288}
      grid_breaker: {min: 1}
    settle_s: 20
edges:
  - from: cold_shutdown
    to: warm_shutdown
    name: slow
    time: 15580
    energy: 7133
    overshoot: 0.7715
    ramps: {temp_demand_c: 0.0077, pressure_demand_mpa: 0.000193}
    conditions: [startup]
  - from: warm_shutdown
    to: cold_shutdown
    name: slow
    time: 15580
    energy: 0
    overshoot: 1.522
    ramps: {temp_demand_c: 0.0077, pressure_demand_mpa: 0.000193}
  - from: cold_shutdown
    to: warm_shutdown
    name: fast
    time: 8889
    energy: 7973
    overshoot: 1.228
    ramps: {temp_demand_c: 0.0135, pressure_demand_mpa: 0.000338}
    conditions: [startup]
  - from: warm_shutdown
    to: cold_shutdown
    name: fast
    time: 8889
    energy: 0
    overshoot: 2.476
    ramps: {temp_demand_c: 0.0135, pressure_demand_mpa: 0.000338}
  - from: warm_shutdown
    to: hot_shutdown
    name: slow
    time: 10920
    energy: 5218
    overshoot: 1.316
    ramps: {temp_demand_c: 0.0077, pressure_demand_mpa: 0.00071}
    conditions: [startup]
  - from: hot_shutdown
    to: warm_shutdown
    name: slow
    time: 10920
    energy: 6452
    overshoot: 2.396
    ramps: {temp_demand_c: 0.0077, pressure_demand_mpa: 0.00071}
  - from: warm_shutdown
    to: hot_shutdown
    name: fast
    time: 6266
    energy: 5840
    overshoot: 2.197
    ramps: {temp_demand_c: 0.0135, pressure_demand_mpa: 0.00124}
    conditions: [startup]
  - from: hot_shutdown
    to: warm_shutdown
    name: fast
    time: 6266
    energy: 6277
    overshoot: 4.027
    ramps: {temp_demand_c: 0.0135, pressure_demand_mpa: 0.00124}
  - from: hot_shutdown
    to: hot_standby
    time: 864
    energy: 133.7
    overshoot: 0.2286
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [startup]
  - from: hot_standby
    to: hot_shutdown
    time: 356.7
    energy: 69.77
    overshoot: 0.3687
    conditions: [startup]
  - from: hot_standby
    to: house_load
    time: 216.1
    energy: 162.4
    overshoot: 0.5699
    ramps: {power_demand_pct: 0.05}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
  - from: house_load
    to: hot_standby
    time: 247.1
    energy: 708.7
    overshoot: 0.5418
    ramps: {power_demand_pct: 0.05}
  - from: house_load
    to: low_power
    time: 176.1
    energy: 2.781
    overshoot: 0.3105
    ramps: {power_demand_pct: 0.05}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: low_power
    to: house_load
    time: 176.1
    energy: 592
    overshoot: 0.3038
    ramps: {power_demand_pct: 0.05}
    conditions: [power_transition]
  - from: low_power
    to: power_30
    name: slow
    time: 902.9
    energy: 14.29
    overshoot: 0.209
    ramps: {power_demand_pct: 0.0111}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: power_30
    to: low_power
    name: slow
    time: 902.9
    energy: 17.1
    overshoot: 0.1366
    ramps: {power_demand_pct: 0.0111}
    conditions: [power_transition]
  - from: low_power
    to: power_30
    name: brisk
    time: 216.1
    energy: 2.119
    overshoot: 0.3745
    ramps: {power_demand_pct: 0.05}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: power_30
    to: low_power
    name: brisk
    time: 216.1
    energy: 5.496
    overshoot: 0.15
    ramps: {power_demand_pct: 0.05}
    conditions: [power_transition]
  - from: power_30
    to: half_power
    name: slow
    time: 1804
    energy: 29.85
    overshoot: 0.1862
    ramps: {power_demand_pct: 0.0111}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: half_power
    to: power_30
    name: slow
    time: 1804
    energy: 36.84
    overshoot: 0.1916
    ramps: {power_demand_pct: 0.0111}
    conditions: [power_transition]
  - from: power_30
    to: half_power
    name: brisk
    time: 416
    energy: 6.955
    overshoot: 0.4125
    ramps: {power_demand_pct: 0.05}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: half_power
    to: power_30
    name: brisk
    time: 416
    energy: 9.472
    overshoot: 0.2051
    ramps: {power_demand_pct: 0.05}
    conditions: [power_transition]
  - from: half_power
    to: power_60
    name: slow
    time: 902.9
    energy: 13.49
    overshoot: 0.2073
    ramps: {power_demand_pct: 0.0111}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: power_60
    to: half_power
    name: slow
    time: 902.9
    energy: 17.24
    overshoot: 0.1242
    ramps: {power_demand_pct: 0.0111}
    conditions: [power_transition]
  - from: half_power
    to: power_60
    name: brisk
    time: 216
    energy: 0.718
    overshoot: 0.3815
    ramps: {power_demand_pct: 0.05}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: power_60
    to: half_power
    name: brisk
    time: 216
    energy: 6.019
    overshoot: 0.1638
    ramps: {power_demand_pct: 0.05}
    conditions: [power_transition]
  - from: power_60
    to: power_75
    name: slow
    time: 1353
    energy: 20.45
    overshoot: 0.2104
    ramps: {power_demand_pct: 0.0111}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: power_75
    to: power_60
    name: slow
    time: 1353
    energy: 27.1
    overshoot: 0.1387
    ramps: {power_demand_pct: 0.0111}
    conditions: [power_transition]
  - from: power_60
    to: power_75
    name: brisk
    time: 316.1
    energy: 2.454
    overshoot: 0.3671
    ramps: {power_demand_pct: 0.05}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: power_75
    to: power_60
    name: brisk
    time: 316.1
    energy: 8.569
    overshoot: 0.2148
    ramps: {power_demand_pct: 0.05}
    conditions: [power_transition]
  - from: power_75
    to: power_90
    name: slow
    time: 1353
    energy: 19.9
    overshoot: 0.2126
    ramps: {power_demand_pct: 0.0111}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: power_90
    to: power_75
    name: slow
    time: 1353
    energy: 27.21
    overshoot: 0.1452
    ramps: {power_demand_pct: 0.0111}
    conditions: [power_transition]
  - from: power_75
    to: power_90
    name: brisk
    time: 316.1
    energy: 1.169
    overshoot: 0.3829
    ramps: {power_demand_pct: 0.05}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: power_90
    to: power_75
    name: brisk
    time: 316.1
    energy: 9.241
    overshoot: 0.2137
    ramps: {power_demand_pct: 0.05}
    conditions: [power_transition]
  - from: power_90
    to: full_power
    name: slow
    time: 902.9
    energy: 13.05
    overshoot: 0.2035
    ramps: {power_demand_pct: 0.0111}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: full_power
    to: power_90
    name: slow
    time: 902.9
    energy: 17.71
    overshoot: 0.1481
    ramps: {power_demand_pct: 0.0111}
    conditions: [power_transition]
  - from: power_90
    to: full_power
    name: brisk
    time: 216.1
    energy: 0.5895
    overshoot: 0.2249
    ramps: {power_demand_pct: 0.05}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: full_power
    to: power_90
    name: brisk
    time: 216.1
    energy: 7.038
    overshoot: 0.1918
    ramps: {power_demand_pct: 0.05}
    conditions: [power_transition]
  - from: low_power
    to: half_power
    name: fast
    time: 268.4
    energy: 3.739
    overshoot: 0.6188
    ramps: {power_demand_pct: 0.12}
    modes: [maneuver]
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: half_power
    to: low_power
    name: fast
    time: 275
    energy: 9.933
    overshoot: 0.37
    ramps: {power_demand_pct: 0.12}
    modes: [maneuver]
    conditions: [power_transition]
  - from: half_power
    to: power_75
    name: fast
    time: 226.7
    energy: 1.179
    overshoot: 0.4883
    ramps: {power_demand_pct: 0.12}
    modes: [maneuver]
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: power_75
    to: half_power
    name: fast
    time: 226.7
    energy: 10.17
    overshoot: 0.282
    ramps: {power_demand_pct: 0.12}
    modes: [maneuver]
    conditions: [power_transition]
  - from: power_75
    to: full_power
    name: fast
    time: 226.7
    energy: 1.953
    overshoot: 0.2444
    ramps: {power_demand_pct: 0.12}
    modes: [maneuver]
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: full_power
    to: power_75
    name: fast
    time: 226.7
    energy: 11.74
    overshoot: 0.2689
    ramps: {power_demand_pct: 0.12}
    modes: [maneuver]
    conditions: [power_transition]
  - from: low_power
    to: half_power
    name: slow
    time: 2705
    energy: 46.42
    overshoot: 0.2022
    ramps: {power_demand_pct: 0.0111}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: half_power
    to: low_power
    name: slow
    time: 2705
    energy: 55.89
    overshoot: 0.1715
    ramps: {power_demand_pct: 0.0111}
    conditions: [power_transition]
  - from: half_power
    to: full_power
    name: slow
    time: 4506
    energy: 72.45
    overshoot: 0.2196
    ramps: {power_demand_pct: 0.0111}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: full_power
    to: half_power
    name: slow
    time: 4506
    energy: 94.72
    overshoot: 0.1444
    ramps: {power_demand_pct: 0.0111}
    conditions: [power_transition]
