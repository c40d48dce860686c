version: 1
description: With the trip signal lost, the shutdown bank vouches for it and the mission goes on.
seed: 700132
duration_s: 1300
requests:
  - {at_s: 30, target: power_90, mode: stable}
faults:
  - {kind: sensor_dropout, onset_s: 146, target: reactor_trip}
expect:
  - {alarm: "sensor_failed:reactor_trip", after_s: 146, within_s: 10}
  - {state: hold, never: true}
  - {reaches: power_90}
