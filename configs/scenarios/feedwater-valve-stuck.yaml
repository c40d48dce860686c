version: 1
description: A climb with the feedwater valve stuck is stopped. The valve then overcools the shut-down plant, which trips.
initial: power_75
seed: 700089
duration_s: 900
requests:
  - {at_s: 201, target: full_power, mode: maneuver}
faults:
  - {kind: actuator_stuck, onset_s: 108, target: feedwater_valve}
may_trip: true
expect:
  - {truth: {power_demand_pct: {max: 90}}, always: true}
  - {state: shutdown, truth: {shutdown_bank_pct: 0, neutron_power_pct: {max: 0.1}, subcooling_k: {min: 0}}}
