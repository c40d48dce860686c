version: 1
description: After a trip the controller refuses a target and a reset until the plant's own trip is reset.
seed: 19
duration_s: 900
faults:
  - {kind: loss_of_feedwater, onset_s: 30, duration_s: 90}
controller: {classifier: null}
requests:
  - {at_s: 300, target: full_power, refused: true}
  - {at_s: 310, action: reset, refused: true}
  - {at_s: 800, action: reset}
actions:
  - {at_s: 700, do: reset_trip}
may_trip: true
expect:
  - {alarm: trip, truth: {tripped: 1}, after_s: 30, within_s: 120}
  - {state: shutdown, always: true, after_s: 150, until_s: 799}
  - {state: steady, truth: {tripped: 0, reactor_mode: 0, neutron_power_pct: {max: 1}}}
