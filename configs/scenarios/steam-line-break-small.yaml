version: 1
description: A break that the plant could ride out at power is shut down all the same, and its protection isolates the steam.
initial: power_90
seed: 700763
duration_s: 1600
requests:
  - {at_s: 187, target: full_power, mode: stable}
  - {at_s: 1078, target: power_75, mode: economic}
faults:
  - {kind: steam_line_break, onset_s: 1200, severity: 0.33}
may_trip: true
expect:
  - {alarm: "accident:steam_line_break", after_s: 1200, within_s: 30}
  - {state: shutdown, truth: {decay_heat_valve: 1, neutron_power_pct: {max: 0.1}, subcooling_k: {min: 0}}}
