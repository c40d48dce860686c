version: 1
description: To full power through several operating points, a change of mode on the way, then a turbine trip.
initial: low_power
seed: 1
duration_s: 1020
requests:
  - {at_s: 10, target: full_power, mode: stable}
  - {at_s: 90, target: full_power, mode: maneuver}
faults:
  - {kind: turbine_trip, onset_s: 880}
expect:
  - {mode: stable, flying: "*:slow", by_s: 90}
  - {mode: maneuver, flying: "*:fast", after_s: 90, within_s: 30}
  - {reaches: half_power, by_s: 420}
  - {reaches: power_75, by_s: 660}
  - {reaches: full_power, state: steady, by_s: 880}
  - {alarm: "*", never: true, until_s: 879}
  - {alarm: "accident:turbine_trip", after_s: 880, within_s: 60}
  - {state: shutdown, truth: {neutron_power_pct: {max: 2}}}
