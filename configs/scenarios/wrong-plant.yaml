version: 1
description: A controller configured for another plant writes nothing, whatever it is asked.
seed: 34
duration_s: 60
controller: {plant: {identity: 160051}}
requests:
  - {at_s: 15, target: half_power}
expect:
  - {alarm: wrong_plant, by_s: 5}
  - {authority: advisory, truth: {power_demand_pct: 100, watchdog: 0}, always: true}
