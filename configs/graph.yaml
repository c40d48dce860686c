# The reference plant's operating points and transitions. `smr measure-graph` writes the weights:
# time in s, energy in MWh, overshoot as defined under `costs` in controller.yaml.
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
    time: 15644
    energy: 43.46
    overshoot: 1
    ramps: {temp_demand_c: 0.0077, pressure_demand_mpa: 0.000193}
    conditions: [startup]
  - from: warm_shutdown
    to: cold_shutdown
    name: slow
    time: 15644
    energy: 43.46
    overshoot: 1
    ramps: {temp_demand_c: 0.0077, pressure_demand_mpa: 0.000193}
  - from: cold_shutdown
    to: warm_shutdown
    name: fast
    time: 8949
    energy: 24.86
    overshoot: 2
    ramps: {temp_demand_c: 0.0135, pressure_demand_mpa: 0.000338}
    conditions: [startup]
  - from: warm_shutdown
    to: cold_shutdown
    name: fast
    time: 8949
    energy: 24.86
    overshoot: 2
    ramps: {temp_demand_c: 0.0135, pressure_demand_mpa: 0.000338}
  - from: warm_shutdown
    to: hot_shutdown
    name: slow
    time: 10982
    energy: 30.51
    overshoot: 1
    ramps: {temp_demand_c: 0.0077, pressure_demand_mpa: 0.00071}
    conditions: [startup]
  - from: hot_shutdown
    to: warm_shutdown
    name: slow
    time: 10982
    energy: 30.51
    overshoot: 1
    ramps: {temp_demand_c: 0.0077, pressure_demand_mpa: 0.00071}
  - from: warm_shutdown
    to: hot_shutdown
    name: fast
    time: 6290
    energy: 17.47
    overshoot: 2
    ramps: {temp_demand_c: 0.0135, pressure_demand_mpa: 0.00124}
    conditions: [startup]
  - from: hot_shutdown
    to: warm_shutdown
    name: fast
    time: 6290
    energy: 17.47
    overshoot: 2
    ramps: {temp_demand_c: 0.0135, pressure_demand_mpa: 0.00124}
  - from: hot_shutdown
    to: hot_standby
    time: 1300
    energy: 3.61
    overshoot: 1
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [startup]
  - from: hot_standby
    to: hot_shutdown
    time: 400
    energy: 1.11
    overshoot: 1
    conditions: [startup]
  - from: hot_standby
    to: house_load
    time: 300
    energy: 0.83
    overshoot: 1
    ramps: {power_demand_pct: 0.05}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
  - from: house_load
    to: hot_standby
    time: 300
    energy: 0.83
    overshoot: 1
    ramps: {power_demand_pct: 0.05}
  - from: house_load
    to: low_power
    time: 200
    energy: 0.56
    overshoot: 1
    ramps: {power_demand_pct: 0.05}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: low_power
    to: house_load
    time: 200
    energy: 0.56
    overshoot: 1
    ramps: {power_demand_pct: 0.05}
    conditions: [power_transition]
  - from: low_power
    to: hot_shutdown
    time: 400
    energy: 1.11
    overshoot: 1
  - from: low_power
    to: power_30
    name: slow
    time: 926
    energy: 2.57
    overshoot: 0.1
    ramps: {power_demand_pct: 0.0111}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: power_30
    to: low_power
    name: slow
    time: 926
    energy: 2.57
    overshoot: 0.1
    ramps: {power_demand_pct: 0.0111}
    conditions: [power_transition]
  - from: low_power
    to: power_30
    name: brisk
    time: 225
    energy: 0.62
    overshoot: 0.5
    ramps: {power_demand_pct: 0.05}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: power_30
    to: low_power
    name: brisk
    time: 225
    energy: 0.62
    overshoot: 0.5
    ramps: {power_demand_pct: 0.05}
    conditions: [power_transition]
  - from: power_30
    to: half_power
    name: slow
    time: 1827
    energy: 5.07
    overshoot: 0.1
    ramps: {power_demand_pct: 0.0111}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: half_power
    to: power_30
    name: slow
    time: 1827
    energy: 5.07
    overshoot: 0.1
    ramps: {power_demand_pct: 0.0111}
    conditions: [power_transition]
  - from: power_30
    to: half_power
    name: brisk
    time: 425
    energy: 1.18
    overshoot: 0.5
    ramps: {power_demand_pct: 0.05}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: half_power
    to: power_30
    name: brisk
    time: 425
    energy: 1.18
    overshoot: 0.5
    ramps: {power_demand_pct: 0.05}
    conditions: [power_transition]
  - from: half_power
    to: power_60
    name: slow
    time: 926
    energy: 2.57
    overshoot: 0.1
    ramps: {power_demand_pct: 0.0111}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: power_60
    to: half_power
    name: slow
    time: 926
    energy: 2.57
    overshoot: 0.1
    ramps: {power_demand_pct: 0.0111}
    conditions: [power_transition]
  - from: half_power
    to: power_60
    name: brisk
    time: 225
    energy: 0.62
    overshoot: 0.5
    ramps: {power_demand_pct: 0.05}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: power_60
    to: half_power
    name: brisk
    time: 225
    energy: 0.62
    overshoot: 0.5
    ramps: {power_demand_pct: 0.05}
    conditions: [power_transition]
  - from: power_60
    to: power_75
    name: slow
    time: 1376
    energy: 3.82
    overshoot: 0.1
    ramps: {power_demand_pct: 0.0111}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: power_75
    to: power_60
    name: slow
    time: 1376
    energy: 3.82
    overshoot: 0.1
    ramps: {power_demand_pct: 0.0111}
    conditions: [power_transition]
  - from: power_60
    to: power_75
    name: brisk
    time: 325
    energy: 0.90
    overshoot: 0.5
    ramps: {power_demand_pct: 0.05}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: power_75
    to: power_60
    name: brisk
    time: 325
    energy: 0.90
    overshoot: 0.5
    ramps: {power_demand_pct: 0.05}
    conditions: [power_transition]
  - from: power_75
    to: power_90
    name: slow
    time: 1376
    energy: 3.82
    overshoot: 0.1
    ramps: {power_demand_pct: 0.0111}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: power_90
    to: power_75
    name: slow
    time: 1376
    energy: 3.82
    overshoot: 0.1
    ramps: {power_demand_pct: 0.0111}
    conditions: [power_transition]
  - from: power_75
    to: power_90
    name: brisk
    time: 325
    energy: 0.90
    overshoot: 0.5
    ramps: {power_demand_pct: 0.05}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: power_90
    to: power_75
    name: brisk
    time: 325
    energy: 0.90
    overshoot: 0.5
    ramps: {power_demand_pct: 0.05}
    conditions: [power_transition]
  - from: power_90
    to: full_power
    name: slow
    time: 926
    energy: 2.57
    overshoot: 0.1
    ramps: {power_demand_pct: 0.0111}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: full_power
    to: power_90
    name: slow
    time: 926
    energy: 2.57
    overshoot: 0.1
    ramps: {power_demand_pct: 0.0111}
    conditions: [power_transition]
  - from: power_90
    to: full_power
    name: brisk
    time: 225
    energy: 0.62
    overshoot: 0.5
    ramps: {power_demand_pct: 0.05}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: full_power
    to: power_90
    name: brisk
    time: 225
    energy: 0.62
    overshoot: 0.5
    ramps: {power_demand_pct: 0.05}
    conditions: [power_transition]
  - from: low_power
    to: half_power
    name: fast
    time: 275
    energy: 0.76
    overshoot: 3
    ramps: {power_demand_pct: 0.12}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: half_power
    to: low_power
    name: fast
    time: 275
    energy: 0.76
    overshoot: 3
    ramps: {power_demand_pct: 0.12}
    conditions: [power_transition]
  - from: half_power
    to: power_75
    name: fast
    time: 233
    energy: 0.65
    overshoot: 3
    ramps: {power_demand_pct: 0.12}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: power_75
    to: half_power
    name: fast
    time: 233
    energy: 0.65
    overshoot: 3
    ramps: {power_demand_pct: 0.12}
    conditions: [power_transition]
  - from: power_75
    to: full_power
    name: fast
    time: 233
    energy: 0.65
    overshoot: 3
    ramps: {power_demand_pct: 0.12}
    permissives: {primary_pressure_mpa: {min: 12.2, max: 13.3}}
    conditions: [power_transition]
  - from: full_power
    to: power_75
    name: fast
    time: 233
    energy: 0.65
    overshoot: 3
    ramps: {power_demand_pct: 0.12}
    conditions: [power_transition]
