version: 1
description: Without its flow reading the heat flux margin is unknown, and the power rises only once it is back.
initial: half_power
seed: 46
duration_s: 1200
controller:
  margins: {core: {flow: {virtual_uncertainty: null}}}
faults:
  - {kind: sensor_dropout, target: primary_flow_kg_s, onset_s: 10, duration_s: 290}
requests:
  - {at_s: 40, target: power_75, mode: maneuver}
expect:
  - {margin: {name: critical_heat_flux_ratio, status: unknown}, always: true, after_s: 15, until_s: 299}
  - {margin: {name: fuel_temperature, status: safe}, always: true, after_s: 5}
  - {truth: {power_demand_pct: 50}, always: true, until_s: 299}
  - {reaches: power_75, state: steady}
