version: 1
description: Leaving the grid straight after a fast ramp down is not taken for a turbine trip.
initial: half_power
seed: 47
duration_s: 900
requests:
  - {at_s: 20, target: hot_standby, mode: maneuver}
expect:
  - {reaches: hot_standby, state: steady, condition: hot_standby}
  - {alarm: "*", never: true}
