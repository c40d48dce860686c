# The controller for the reference plant. Paths are relative to this file.
version: 1
plant: plant.yaml
graph: graph.yaml
margins: margins.yaml
period_s: 0.1
authority: advisory

supervision:
  mode: economic
  accidents:
    - coolant_leak
    - loss_of_flow
    - loss_of_feedwater
    - steam_line_break
    - tube_rupture
    - rod_withdrawal
    - rod_drop
    - turbine_trip
  limits:
    reactor: {kind: trip, channel: reactor_trip, max: 0.5, message: the plant's protection has tripped the reactor}
  costs:
    # MWh of heat that did not leave as electricity; 1 % of power is 1.6 MW.
    energy: {neutron_power_pct: 1.6, electric_power_mw: -1}
    overshoot: {neutron_power_pct: 1, primary_pressure_mpa: 10, pressurizer_level_pct: 1, steam_pressure_mpa: 10}

guard:
  fresh: [neutron_power_pct, primary_pressure_mpa, reactor_trip]
  permissives:
    power_demand_pct: {reactor_trip: {max: 0}}
    reactor_mode: {reactor_trip: {max: 0}}
    turbine_mode: {reactor_trip: {max: 0}}
  run_back: {power_demand_pct: 20}
  shutdown: {power_demand_pct: 0, reactor_mode: 0, turbine_mode: 0}

api:
  console: console.yaml
