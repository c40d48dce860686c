version: 1
description: A trip with the trip signal lost is not taken for health. The controller stops moving the plant.
seed: 3
duration_s: 400
faults:
  - {kind: sensor_dropout, onset_s: 30, target: reactor_trip}
  - {kind: loss_of_flow, onset_s: 120, severity: 1}
may_trip: true
expect:
  - {alarm: "stale_input:reactor_trip", never: true, until_s: 119}
  - {truth: {tripped: 1}, after_s: 120, within_s: 20}
  - {state: shutdown, always: true, after_s: 180}
