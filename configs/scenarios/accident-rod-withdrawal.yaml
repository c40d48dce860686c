version: 1
description: An uncontrolled rod withdrawal is recognised, and the reactor is shut down before it trips.
initial: power_75
seed: 16
duration_s: 300
faults:
  - {kind: rod_withdrawal, onset_s: 60, severity: 0.7}
expect:
  - {alarm: "*", never: true, until_s: 59}
  - {alarm: "accident:rod_withdrawal", after_s: 60, within_s: 60}
  - {state: shutdown, truth: {reactor_mode: 0, neutron_power_pct: {max: 2}}, always: true, after_s: 240}
