version: 1
description: The plant's watchdog shuts down during a long outage. The controller returns, calls for a person, and waits.
initial: power_75
seed: 11
duration_s: 1100
controller: {period_s: 1}
requests:
  - {at_s: 10, target: power_90}
  - {at_s: 850, action: reset}
actions:
  - {at_s: 40, do: stop_controller}
  - {at_s: 780, do: start_controller}
expect:
  - {alarm: lowered_elsewhere, after_s: 780, within_s: 10}
  - {truth: {reactor_mode: 0, power_demand_pct: 0}, always: true, after_s: 700}
