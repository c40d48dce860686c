# `smr measure-graph --config examples/heat_pipe` measures the weights.
nodes:
  shutdown:
    condition: shutdown
    setpoints: {power_demand: 0, air_demand: 0.25, generator_on: 0}
    arrive: {power: {max: 10}}
  idle:
    condition: idle
    setpoints: {power_demand: 80, air_demand: 0.25, generator_on: 0}
    arrive: {power: {min: 70, max: 90}}
  half_load:
    condition: generating
    setpoints: {power_demand: 200, air_demand: 0.5, generator_on: 1}
    arrive: {power: {min: 190, max: 210}}
  high_load:
    condition: generating
    setpoints: {power_demand: 300, air_demand: 0.75, generator_on: 1}
    arrive: {power: {min: 290, max: 310}}
  full_load:
    condition: generating
    setpoints: {power_demand: 400, air_demand: 1.0, generator_on: 1}
    arrive: {power: {min: 390, max: 410}}
edges:
  - {from: shutdown, to: idle, time: 209, energy: 0, overshoot: 0, ramps: &steady {power_demand: 0.4, air_demand: 0.001}}
  - {from: idle, to: half_load, time: 308, energy: 0, overshoot: 0, ramps: *steady}
  - {from: half_load, to: high_load, time: 259, energy: 0, overshoot: 0, ramps: *steady}
  - {from: high_load, to: full_load, time: 259, energy: 0, overshoot: 0, ramps: *steady}
  - {from: full_load, to: high_load, time: 259, energy: 0, overshoot: 0, ramps: *steady}
  - {from: high_load, to: half_load, time: 259, energy: 0, overshoot: 0, ramps: *steady}
  - {from: half_load, to: idle, time: 308, energy: 0, overshoot: 0, ramps: *steady}
  - {from: idle, to: shutdown, time: 209, energy: 0, overshoot: 0, ramps: *steady}
