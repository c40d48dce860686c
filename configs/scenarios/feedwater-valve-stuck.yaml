version: 1
description: A climb with the feedwater valve stuck is stopped and taken back, and the plant stays at power.
initial: power_75
seed: 700089
duration_s: 900
requests:
  - {at_s: 201, target: full_power, mode: maneuver}
faults:
  - {kind: actuator_stuck, onset_s: 108, target: feedwater_valve}
expect:
  - {alarm: "forecast_departure:plant", after_s: 201, within_s: 90}
  - {truth: {power_demand_pct: {max: 85}, average_temp_c: {max: 287}}, always: true}
  - {state: [run_back, shutdown], never: true}
  - {truth: {neutron_power_pct: {min: 74, max: 76}}}
