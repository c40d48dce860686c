version: 1
description: A noisy cold leg thermometer is reported, and the plant stays at power.
seed: 25
duration_s: 480
faults:
  - {kind: sensor_noisy, target: cold_leg_temp_c, onset_s: 300, severity: 3}
expect:
  - {alarm: "*", never: true, until_s: 299}
  - {alarm: [sensor_failed, sensor_anomaly], after_s: 300, within_s: 60}
  - {alarm: "sensor_failed:cold_leg_temp_c", always: true, after_s: 360}
  - {reaches: full_power, always: true}
