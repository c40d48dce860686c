version: 1
description: To full power through several operating points, a change of mode on the way, then a coolant leak.
initial: low_power
seed: 1
duration_s: 900
requests:
  - {at_s: 10, target: full_power, mode: stable}
  - {at_s: 120, target: full_power, mode: maneuver}
faults:
  - {kind: coolant_leak, onset_s: 750, severity: 0.3}
may_trip: true
expect:
  - {mode: stable, state: transition, by_s: 120}
  - {mode: maneuver, state: transition, after_s: 120, within_s: 30}
  - {reaches: full_power, state: steady, by_s: 750}
  - {alarm: "*", never: true, until_s: 750}
  - {alarm: "accident:coolant_leak", after_s: 750, within_s: 60}
  - {state: shutdown, truth: {neutron_power_pct: {max: 2}}}
