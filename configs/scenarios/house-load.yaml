version: 1
description: Off the grid to feed only its own loads, and back.
initial: low_power
seed: 7
duration_s: 900
requests:
  - {at_s: 20, target: house_load, mode: maneuver}
  - {at_s: 600, target: low_power}
expect:
  - {reaches: house_load, condition: self_sustaining, truth: {grid_breaker: 0}, by_s: 600}
  - {reaches: low_power, condition: low_power, truth: {grid_breaker: 1}}
  - {alarm: "*", never: true}
