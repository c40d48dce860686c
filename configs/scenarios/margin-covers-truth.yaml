version: 1
description: Through a fast ramp the bound on the fuel temperature stays above the true value.
initial: half_power
seed: 43
duration_s: 600
requests:
  - {at_s: 20, target: full_power, mode: maneuver}
expect:
  - {margin: {name: fuel_temperature, status: safe, above: fuel_centre_temp_k}, always: true, after_s: 5}
  - {reaches: full_power, state: steady}
