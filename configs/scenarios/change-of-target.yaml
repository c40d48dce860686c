version: 1
description: A new target in mid-ramp turns the plant round without finishing the edge.
seed: 4
duration_s: 700
requests:
  - {at_s: 20, target: low_power, mode: maneuver}
  - {at_s: 140, target: full_power}
expect:
  - {condition: power_transition, after_s: 20, by_s: 140}
  - {truth: {neutron_power_pct: {min: 70}}, always: true}
  - {reaches: full_power, state: steady}
  - {alarm: "*", never: true}
