version: 1
description: To full power through several operating points, a change of mode on the way, a grid schedule in MWe, then a turbine trip.
initial: half_power
seed: 1
duration_s: 1180
requests:
  - {at_s: 10, target: full_power, mode: stable}
  - {at_s: 90, target: full_power, mode: maneuver}
  - {at_s: 620, schedule: ../schedules/demo.csv}
  - {at_s: 621, action: follow}
faults:
  - {kind: turbine_trip, onset_s: 1040}
expect:
  - {mode: stable, under_way: "*:slow", by_s: 90}
  - {mode: maneuver, under_way: "*:fast", after_s: 90, within_s: 30}
  - {reaches: power_75, by_s: 400}
  - {reaches: full_power, state: steady, by_s: 620}
  - {truth: {electric_power_mw: {min: 43, max: 45}}, after_s: 620, by_s: 900}
  - {truth: {electric_power_mw: {min: 46, max: 48}}, after_s: 920, by_s: 1039}
  - {alarm: "*", never: true, until_s: 1039}
  - {alarm: "accident:turbine_trip", after_s: 1040, within_s: 60}
  - {state: shutdown, truth: {neutron_power_pct: {max: 2}}}
