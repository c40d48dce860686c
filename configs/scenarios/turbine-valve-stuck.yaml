version: 1
description: With the turbine valve stuck, the run-back after a long hold ends in a shutdown and not in a trip.
initial: power_60
seed: 700473
duration_s: 3300
requests:
  - {at_s: 157, target: power_30, mode: stable}
faults:
  - {kind: actuator_stuck, onset_s: 582, target: turbine_valve}
controller:
  stages: {forecast: {stops_moves: false}}  # it would stop the descent before anything holds the plant
expect:
  - {state: hold, after_s: 582, within_s: 600}
  - {alarm: "symptom:steam_pressure_lost", after_s: 2800, within_s: 300}
  - {state: shutdown, truth: {neutron_power_pct: {max: 2}}}
