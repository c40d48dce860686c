version: 1
description: With the control bank stuck a power increase cannot be made, and the controller says so.
initial: half_power
seed: 28
duration_s: 1200
requests:
  - {at_s: 20, target: power_75, mode: maneuver}
faults:
  - {kind: actuator_stuck, target: control_bank}
expect:
  - {alarm: forecast_departure, after_s: 20, within_s: 120}
  - {reaches: power_75, never: true}
