version: 1
description: Under the limit that stops UO2 at 90 %, U3Si2 reaches full power, and both temperature bounds are lower.
initial: half_power
seed: 44
fuel: u3si2
duration_s: 900
controller:
  margins:
    rod: {conductivity: ../models/fuel-u3si2}
    fuel_temperature: {limit: 1330}
requests:
  - {at_s: 20, target: full_power, mode: maneuver}
expect:
  - {margin: {name: fuel_temperature, status: safe, above: fuel_centre_temp_k, bound: {max: 950}}, always: true, after_s: 5}
  - {margin: {name: reflood_temperature, status: safe, bound: {max: 1110}}, always: true, after_s: 5}
  - {reaches: full_power, state: steady}
