version: 1
description: In local control the plant ignores the controller, which takes over again without a bump.
seed: 39
duration_s: 420
requests:
  - {at_s: 20, target: power_75, mode: maneuver}
actions:
  - {at_s: 60, do: local}
  - {at_s: 150, do: remote}
expect:
  - {alarm: local_control, after_s: 60, within_s: 5}
  - {authority: advisory, truth: {power_demand_pct: {min: 91}}, always: true, after_s: 65, until_s: 149}
  - {authority: autonomous, truth: {power_demand_pct: {min: 89}}, after_s: 150, within_s: 5}
  - {reaches: power_75, state: steady}
