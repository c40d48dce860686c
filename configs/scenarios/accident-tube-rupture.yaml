version: 1
description: A ruptured steam generator tube is recognised, and the reactor is shut down before it trips.
seed: 15
duration_s: 300
faults:
  - {kind: tube_rupture, onset_s: 60, severity: 0.6}
expect:
  - {alarm: "*", never: true, until_s: 59}
  - {alarm: "accident:tube_rupture", after_s: 60, within_s: 60}
  - {condition: tube_rupture, after_s: 60, within_s: 30}
  - {state: shutdown, truth: {reactor_mode: 0, neutron_power_pct: {max: 2}}, always: true, after_s: 240}
