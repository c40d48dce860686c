version: 1
description: A fast ramp up that follows a fast ramp down with no rest is not taken for a rod accident.
initial: power_75
seed: 46
duration_s: 560
requests:
  - {at_s: 20, target: half_power, mode: maneuver}
  - {at_s: 250, target: power_75}
expect:
  - {reaches: half_power, by_s: 250}
  - {reaches: power_75, state: steady}
  - {alarm: "*", never: true}
