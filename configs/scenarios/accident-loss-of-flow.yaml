version: 1
description: A blockage of the natural circulation is recognised, and the reactor is shut down.
seed: 12
duration_s: 300
faults:
  - {kind: loss_of_flow, onset_s: 60, severity: 0.7}
may_trip: true
expect:
  - {alarm: "*", never: true, until_s: 59}
  - {alarm: "accident:loss_of_flow", after_s: 60, within_s: 60}
  - {state: shutdown, truth: {reactor_mode: 0, neutron_power_pct: {max: 2}}, always: true, after_s: 240}
