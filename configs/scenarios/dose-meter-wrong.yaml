version: 1
description: The steam line's dose meter jumps and stays high. No water is missing, so the plant runs on.
seed: 13
duration_s: 900
controller: {period_s: 1}
faults:
  - {kind: sensor_bias, target: steam_line_dose_log_usv_h, onset_s: 200, severity: 2.5}
expect:
  - {alarm: "contradicted:tube_rupture", after_s: 200, within_s: 10}
  - {state: steady, always: true, after_s: 5}
