nodes:
  idle:
    condition: idle  # what a classifier should see here, once you have one
    setpoints: {power_demand: 80, air_demand: 0.25, generator_on: 0}
    arrive: {power: {min: 70, max: 90}, breaker: {max: 0}}
    settle_s: 2
  half_load:
    condition: generating
    setpoints: {power_demand: 200, air_demand: 0.5, generator_on: 1}
    arrive: {power: {min: 190, max: 210}, breaker: {min: 1}}
    settle_s: 2
  full_load:
    condition: generating
    setpoints: {power_demand: 400, air_demand: 1.0, generator_on: 1}
    arrive: {power: {min: 390, max: 410}, breaker: {min: 1}}
    settle_s: 2
edges:
  - {from: idle, to: half_load, time: 8, energy: 0.3, overshoot: 0}
  - {from: half_load, to: full_load, time: 11, energy: 0.7, overshoot: 0}
  - {from: full_load, to: half_load, time: 11, energy: 0.7, overshoot: 0}
  - {from: half_load, to: idle, time: 8, energy: 0.3, overshoot: 0}
