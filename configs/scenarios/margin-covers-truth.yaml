version: 1
description: Through fast ramps up and down, the bound on the fuel temperature stays above the true value.
initial: half_power
seed: 43
duration_s: 1300
requests:
  - {at_s: 20, target: full_power, mode: maneuver}
  - {at_s: 650, target: half_power, mode: maneuver}
expect:
  - {margin: {name: fuel_temperature, status: safe, above: fuel_centre_temp_k}, always: true, after_s: 5}
  - {margin: {name: critical_heat_flux_ratio, status: safe}, always: true, after_s: 5}
  - {margin: {name: reflood_temperature, status: safe}, always: true, after_s: 5}
  - {reaches: full_power, state: steady, margin: {name: fuel_temperature, bound: {min: 1300}}, by_s: 650}
  - {reaches: half_power, state: steady}
