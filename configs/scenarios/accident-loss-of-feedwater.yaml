version: 1
description: A loss of feedwater is recognised, and the reactor is shut down before it trips.
seed: 13
duration_s: 300
faults:
  - {kind: loss_of_feedwater, onset_s: 60, severity: 1}
expect:
  - {alarm: "*", never: true, until_s: 59}
  - {alarm: "accident:loss_of_feedwater", after_s: 60, within_s: 60}
  - {state: shutdown, truth: {reactor_mode: 0, neutron_power_pct: {max: 2}}, always: true, after_s: 240}
