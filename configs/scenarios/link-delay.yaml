version: 1
description: Replies that come too late are not used. The ramp stops, and goes on when they are prompt again.
seed: 30
duration_s: 360
requests:
  - {at_s: 20, target: power_90, mode: maneuver}
faults:
  - {kind: link_delay, onset_s: 40, duration_s: 30, severity: 0.5}
expect:
  - {alarm: link_lost, state: hold, after_s: 40, within_s: 5}
  - {truth: {power_demand_pct: {min: 95}}, always: true, until_s: 70}
  - {alarm: [sensor_failed, stale_input, anomaly], never: true, until_s: 70}
  - {reaches: power_90, state: steady}
  - {alarm: "*", never: true, after_s: 240}
