version: 1
description: A shutdown from full power, and a restart eight hours later against the xenon peak.
seed: 10
duration_s: 43200
requests:
  - {at_s: 30, action: shutdown}
  - {at_s: 600, target: full_power, refused: true}
  - {at_s: 25200, action: reset}
  - {at_s: 25260, target: full_power, mode: maneuver}
limits:
  neutron_power_pct: {max: 104}
expect:
  - {reaches: hot_shutdown, always: true, after_s: 7200, until_s: 25200}
  - {reaches: full_power, state: steady}
