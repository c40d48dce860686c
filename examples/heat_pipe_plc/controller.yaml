# The configuration that docs/deploy.md ends with, for the PLC of examples/heat_pipe/plant.py.
version: 1
plant: plant.yaml
period_s: 0.5
journal: {history_period_s: 1}  # models are later trained at this rate; 10 s by default
graph: graph.yaml
guard:
  fresh: [power, core_temp, tripped]
  permissives:
    power_demand: {tripped: {max: 0}}
  run_back: {power_demand: 200, air_demand: 0.5}
  shutdown: {power_demand: 0, generator_on: 0}
  readback_lag_s: 3
supervision:
  run_back: {dwell_s: 10}
  limits:
    core_hot: {kind: overheat, channel: core_temp, max: 750, deadband: 10}
    protection: {kind: trip, channel: tripped, max: 0.5}
  consequences:
    overheat: {consequence: run_back, priority: high, delay_s: 1, clear_s: 3}
