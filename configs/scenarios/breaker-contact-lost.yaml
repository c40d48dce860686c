version: 1
description: With the breaker's contact lost, the generator's output tells where the plant is, on the grid and off it.
initial: power_75
seed: 900206
duration_s: 2000
requests:
  - {at_s: 177, target: power_30, mode: maneuver}
  - {at_s: 1163, target: hot_standby, mode: maneuver}
faults:
  - {kind: sensor_dropout, onset_s: 1074, target: grid_breaker}
expect:
  - {alarm: unlocated, never: true}
  - {reaches: hot_standby, state: steady}
