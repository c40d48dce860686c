version: 1
description: When the heartbeat stops in mid-ramp, the plant holds, and later shuts itself down.
seed: 41
duration_s: 900
requests:
  - {at_s: 20, target: half_power, mode: maneuver}
actions:
  - {at_s: 80, do: stop_controller}
expect:
  - {truth: {watchdog: 2, neutron_power_pct: {min: 90, max: 96}}, always: true, after_s: 100, until_s: 670}
  - {truth: {watchdog: 3, neutron_power_pct: {max: 2}}}
