version: 1
description: A hot leg thermometer that reads 6 K high is reported, and the plant stays at power.
seed: 22
duration_s: 600
faults:
  - {kind: sensor_bias, target: hot_leg_temp_c, onset_s: 300, severity: 6}
expect:
  - {alarm: "*", never: true, until_s: 299}
  - {alarm: [sensor_failed, sensor_anomaly], after_s: 300, within_s: 60}
  - {reaches: full_power, always: true}
