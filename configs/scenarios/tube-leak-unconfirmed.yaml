version: 1
description: A tube leaks while the dose meter that would confirm it is dead. The mass balance decides alone.
initial: power_75
seed: 14
duration_s: 1200
controller: {period_s: 1}
faults:
  - {kind: sensor_dropout, target: steam_line_dose_log_usv_h, onset_s: 20}
  - {kind: tube_rupture, onset_s: 200, severity: 0.15, ramp_s: 400}
expect:
  - {alarm: "accident:tube_rupture", after_s: 200, within_s: 800}
  - {state: shutdown, truth: {reactor_mode: 0}}
