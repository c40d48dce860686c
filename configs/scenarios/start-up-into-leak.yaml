version: 1
description: A small coolant leak appears during a start-up, with one containment instrument dead.
initial: hot_shutdown
seed: 15
duration_s: 900
controller: {period_s: 1}
requests:
  - {at_s: 5, target: half_power}
faults:
  - {kind: sensor_dropout, target: containment_pressure_kpa, onset_s: 10}
  - {kind: coolant_leak, onset_s: 150, severity: 0.02, ramp_s: 200}
expect:
  - {truth: {neutron_power_pct: {max: 0.1}}, always: true}
  - {alarm: "accident:coolant_leak", state: shutdown}
