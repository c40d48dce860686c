version: 1
description: From cold shutdown to full power and back, on two requests and with no step by hand.
initial: cold_shutdown
seed: 8
duration_s: 86400
requests:
  - {at_s: 30, target: full_power, mode: maneuver}
  - {at_s: 43200, target: cold_shutdown}
limits:
  neutron_power_pct: {max: 104}
  heatup_rate_k_h: {min: -55.6, max: 55.6}
expect:
  - {condition: startup, by_s: 3600}
  - {reaches: hot_standby, by_s: 43200}
  - {reaches: full_power, state: steady, by_s: 43200}
  - {reaches: cold_shutdown, state: steady, condition: shutdown}
  - {state: [hold, run_back, shutdown], never: true}
