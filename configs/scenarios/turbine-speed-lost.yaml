version: 1
description: With the turbine's speed lost, the plant still leaves the grid, stops the turbine and comes back.
initial: low_power
seed: 5
duration_s: 1300
requests:
  - {at_s: 30, target: hot_standby, mode: maneuver}
  - {at_s: 700, target: low_power, mode: maneuver}
faults:
  - {kind: sensor_dropout, onset_s: 10, target: turbine_speed_rpm}
expect:
  - {reaches: hot_standby, state: steady, by_s: 690}
  - {reaches: low_power, state: steady}
