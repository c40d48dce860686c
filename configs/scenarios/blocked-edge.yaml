version: 1
description: An edge that is blocked while it is under way is left for another route.
seed: 6
duration_s: 1200
requests:
  - {at_s: 20, target: power_75, mode: maneuver}
  - {at_s: 60, action: block, subject: "full_power>power_75:fast"}
expect:
  - {under_way: "full_power>power_75:fast", after_s: 20, by_s: 60}
  - {under_way: "full_power>power_75:fast", never: true, after_s: 65}
  - {reaches: power_75, state: steady}
