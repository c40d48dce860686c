# `smr measure-graph --config examples/tennessee_eastman` measures the weights.
nodes:
  stopped:
    condition: stopped
    setpoints: {rate_demand: 21.5, pressure_demand: 2705, run_demand: 0}
    arrive: {running: {max: 0}}
  low:
    setpoints: {rate_demand: 21.5, pressure_demand: 2705, run_demand: 1}
    arrive: {stripper_underflow: {min: 20.9, max: 22.1}, running: {min: 1}}
    settle_s: 300
  base:
    setpoints: {rate_demand: 22.95, pressure_demand: 2705, run_demand: 1}
    arrive: {stripper_underflow: {min: 22.35, max: 23.55}, running: {min: 1}}
    settle_s: 300
  high:
    setpoints: {rate_demand: 24.0, pressure_demand: 2725, run_demand: 1}
    arrive: {stripper_underflow: {min: 23.45, max: 24.55}, reactor_pressure: {min: 2715, max: 2735}, running: {min: 1}}
    settle_s: 300
edges:
  - {from: low, to: base, time: 19480, energy: 0, overshoot: 0}
  - {from: base, to: high, time: 23450, energy: 0, overshoot: 0}
  - {from: high, to: base, time: 13270, energy: 0, overshoot: 0}
  - {from: base, to: low, time: 19260, energy: 0, overshoot: 0}
  - {from: low, to: stopped, time: 36, energy: 0, overshoot: 0}
  - {from: stopped, to: low, time: 882, energy: 0, overshoot: 0}
