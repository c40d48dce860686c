version: 1
description: To 63 %, which is no named point, and then a small step back.
initial: half_power
seed: 61
duration_s: 480
requests:
  - {at_s: 10, target: 63, mode: maneuver}
  - {at_s: 300, target: 61.5}
expect:
  - {reaches: 63, state: steady, by_s: 290}
  - {truth: {power_demand_pct: {max: 63}}, always: true}
  - {reaches: 61.5, state: steady}
  - {alarm: "*", never: true}
