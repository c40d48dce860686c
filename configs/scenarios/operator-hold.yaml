version: 1
description: An operator's hold stops a ramp where it is, and the ramp goes on when it is lifted.
seed: 5
duration_s: 660
requests:
  - {at_s: 20, target: half_power, mode: maneuver}
  - {at_s: 80, action: hold}
  - {at_s: 200, action: resume}
expect:
  - {state: hold, truth: {power_demand_pct: {min: 85, max: 99}}, always: true, after_s: 85, until_s: 199}
  - {reaches: half_power, state: steady}
