# The controller for the heat-pipe microreactor. model.yaml, beside this file, lets the lab simulate the plant.
version: 1
plant: plant.yaml
graph: graph.yaml
diagnosis: diagnosis.yaml
margins: margins.yaml
period_s: 1

supervision:
  virtual_permissives: [power, core_temp, tripped]
  limits:
    protection: {kind: trip, channel: tripped, max: 0.5}

guard:
  fresh: [power, core_temp, tripped]
  permissives:
    power_demand: {tripped: {max: 0}}
  run_back: {power_demand: 200, air_demand: 0.5}
  shutdown: {power_demand: 0, generator_on: 0}
