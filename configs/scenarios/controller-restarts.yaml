version: 1
description: Killed in mid-ramp and started again, the controller remembers its target and carries on.
seed: 42
duration_s: 600
requests:
  - {at_s: 20, target: power_75, mode: maneuver}
actions:
  - {at_s: 60, do: stop_controller}
  - {at_s: 90, do: start_controller}
expect:
  - {truth: {watchdog: 2}, after_s: 60, by_s: 90}
  - {reaches: power_75, state: steady, truth: {watchdog: 1}}
