version: 1
description: With its pressure channel gone for good, the controller finishes a ramp on a virtual value.
initial: half_power
seed: 45
duration_s: 420
requests:
  - {at_s: 20, target: power_75, mode: maneuver}
faults:
  - {kind: sensor_dropout, target: primary_pressure_mpa, onset_s: 60}
expect:
  - {alarm: "sensor_failed:primary_pressure_mpa", after_s: 60, within_s: 10}
  - {state: [run_back, shutdown], never: true}
  - {reaches: power_75, state: steady}
