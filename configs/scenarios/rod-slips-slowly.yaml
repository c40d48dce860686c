version: 1
description: A rod worth 70 pcm that takes 80 s to slip in is noticed.
initial: power_30
seed: 700209
duration_s: 1650
requests:
  - {at_s: 49, target: low_power, mode: maneuver}
  - {at_s: 453, target: power_75, mode: maneuver}
faults:
  - {kind: rod_drop, onset_s: 1228, severity: 0.12, ramp_s: 81}
expect:
  - {alarm: "*", never: true, until_s: 1227}
  - {alarm: "accident:rod_drop", after_s: 1228, within_s: 150}
  - {state: shutdown, truth: {neutron_power_pct: {max: 2}}}
