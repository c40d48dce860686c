version: 1
description: A stuck steam pressure transmitter is reported, and the plant stays at power.
seed: 24
duration_s: 420
faults:
  - {kind: sensor_stuck, target: steam_pressure_mpa, onset_s: 300}
expect:
  - {alarm: "*", never: true, until_s: 299}
  - {alarm: [sensor_failed, sensor_anomaly], after_s: 300, within_s: 30}
  - {reaches: full_power, always: true}
