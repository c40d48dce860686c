version: 1
description: With a fuel temperature limit that full power could break, the plant stops at the highest safe point.
initial: half_power
seed: 44
duration_s: 900
controller:
  margins: {fuel_temperature: {limit: 1330}}
requests:
  - {at_s: 20, target: full_power, mode: maneuver}
limits:
  fuel_centre_temp_k: {max: 1330}
expect:
  - {blocked: "*>full_power*", because: above its limit of 1330 K, by_s: 20}
  - {alarm: no_route, after_s: 20, within_s: 5}
  - {margin: {name: fuel_temperature, status: safe}, always: true, after_s: 5}
  - {state: steady, truth: {power_demand_pct: 90}}
