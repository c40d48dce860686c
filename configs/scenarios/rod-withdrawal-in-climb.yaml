version: 1
description: A fast withdrawal in a fast climb would trip the plant in 11 s, sooner than the classifier names it.
initial: low_power
seed: 700313
duration_s: 900
requests:
  - {at_s: 286, target: power_90, mode: economic}
faults:
  - {kind: rod_withdrawal, onset_s: 611, severity: 0.76}
expect:
  - {alarm: "*", never: true, until_s: 610}
  - {alarm: "accident:rod_withdrawal", after_s: 611, within_s: 10}
  - {state: shutdown, truth: {neutron_power_pct: {max: 2}}}
