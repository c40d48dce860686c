version: 1
description: A drifting feedwater flow meter is reported, and the plant stays at power.
seed: 23
duration_s: 1200
faults:
  - {kind: sensor_drift, target: feedwater_flow_kg_s, onset_s: 300, severity: 20}
expect:
  - {alarm: "*", never: true, until_s: 299}
  - {alarm: [sensor_failed, sensor_anomaly], after_s: 300, within_s: 800}
  - {reaches: full_power, always: true}
