version: 1
description: A steam line break is recognised, and the reactor is shut down.
seed: 14
duration_s: 300
faults:
  - {kind: steam_line_break, onset_s: 60, severity: 0.5}
may_trip: true
expect:
  - {alarm: "*", never: true, until_s: 59}
  - {alarm: "accident:steam_line_break", after_s: 60, within_s: 60}
  - {state: shutdown, truth: {reactor_mode: 0, neutron_power_pct: {max: 2}}, always: true, after_s: 240}
