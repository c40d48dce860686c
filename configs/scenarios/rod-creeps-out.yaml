version: 1
description: A withdrawal as slow as a ramp is told from one by the demand, before the plant trips.
initial: power_30
seed: 700510
duration_s: 1050
requests:
  - {at_s: 248, target: low_power, mode: stable}
faults:
  - {kind: rod_withdrawal, onset_s: 654, severity: 0.12, ramp_s: 64}
expect:
  - {alarm: "*", never: true, until_s: 653}
  - {alarm: "accident:rod_withdrawal", after_s: 654, within_s: 150}
  - {state: shutdown, truth: {neutron_power_pct: {max: 2}}}
