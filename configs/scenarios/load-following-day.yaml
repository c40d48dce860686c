version: 1
description: Twenty-four hours of load following, in all three modes.
seed: 9
duration_s: 86400
requests:
  - {at_s: 3600, target: half_power, mode: economic}
  - {at_s: 21600, target: full_power, mode: stable}
  - {at_s: 39600, target: power_30, mode: maneuver}
  - {at_s: 54000, target: power_90, mode: economic}
  - {at_s: 64800, target: full_power, mode: maneuver}
  - {at_s: 79200, target: power_60, mode: stable}
limits:
  neutron_power_pct: {max: 104}
expect:
  - {reaches: half_power, always: true, after_s: 10800, until_s: 21600}
  - {reaches: full_power, always: true, after_s: 28800, until_s: 39600}
  - {reaches: power_30, always: true, after_s: 43200, until_s: 54000}
  - {reaches: power_90, always: true, after_s: 61200, until_s: 64800}
  - {reaches: full_power, always: true, after_s: 68400, until_s: 79200}
  - {reaches: power_60, state: steady}
  - {alarm: "*", never: true}
