version: 1
description: The trip contact reads tripped for a minute while the shutdown bank is out. The plant runs on.
seed: 12
duration_s: 200
faults:
  - {kind: sensor_bias, target: reactor_trip, onset_s: 30, duration_s: 60}
expect:
  - {alarm: "contradicted:reactor", after_s: 30, within_s: 5}
  - {state: steady, always: true, after_s: 5}
