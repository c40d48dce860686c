version: 1
description: With the power-range flux lost, the bank's rise in a start-up is not taken for a dropped rod.
initial: hot_shutdown
seed: 1
duration_s: 1700
requests:
  - {at_s: 60, target: power_30, mode: maneuver}
faults:
  - {kind: sensor_dropout, onset_s: 20, target: neutron_power_pct}
expect:
  - {alarm: "accident:rod_drop", never: true}
  - {reaches: power_30, state: steady}
