version: 1
description: In advisory authority the controller plans, and writes nothing, not even a heartbeat.
seed: 3
duration_s: 90
authority: advisory
requests:
  - {at_s: 15, target: half_power}
expect:
  - {under_way: "full_power>*", after_s: 15, within_s: 10}
  - {authority: advisory, truth: {power_demand_pct: 100, watchdog: 0}, always: true}
