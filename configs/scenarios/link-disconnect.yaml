version: 1
description: A lost link gives one alarm. The plant holds, and the ramp goes on when the link is back.
seed: 31
duration_s: 360
requests:
  - {at_s: 20, target: power_90, mode: maneuver}
faults:
  - {kind: link_disconnect, onset_s: 40, duration_s: 30}
expect:
  - {alarm: link_lost, state: hold, after_s: 40, within_s: 5}
  - {truth: {power_demand_pct: {min: 95}}, always: true, until_s: 70}
  - {alarm: [sensor_failed, stale_input, anomaly], never: true, until_s: 70}
  - {reaches: power_90, state: steady}
  - {alarm: "*", never: true, after_s: 240}
