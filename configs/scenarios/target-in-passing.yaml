version: 1
description: A request for the point that a ramp is just passing ends exactly at that point.
initial: half_power
seed: 900315
duration_s: 1000
requests:
  - {at_s: 94, target: low_power, mode: maneuver}
  - {at_s: 479, target: power_75, mode: maneuver}
  - {at_s: 834, target: power_60, mode: economic}
expect:
  - {reaches: power_60, state: steady, truth: {power_demand_pct: 60}}
