version: 1
description: A small steam leak warms an equipment room, and shows as an anomaly while the plant runs on.
seed: 21
duration_s: 7200
faults:
  - {kind: room_steam_leak, onset_s: 3600}
expect:
  - {alarm: "*", never: true, until_s: 3600}
  - {alarm: [anomaly, sensor_anomaly], after_s: 3600, within_s: 3600}
  - {reaches: full_power, always: true}
