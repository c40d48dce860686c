# The controller for the reference plant. Paths are relative to this file.
version: 1
plant: plant.yaml
graph: graph.yaml
diagnosis: diagnosis.yaml
classifier: ../models/classifier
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
    # Fifty times the background. The plant has no trip for this, and the classifier can be slow to name it.
    tube_rupture: {kind: accident, channel: steam_line_dose_log_usv_h, max: 1, message: the steam line is radioactive}
    # The plant's loops are not keeping up, as with a stuck valve. Moving on would trip it.
    temperature_off_programme:
      {kind: off_programme, channel: average_temp_c, min: 279, max: 289, deadband: 1, when: {grid_breaker: {min: 1}}}
    pressure_off_programme:
      {kind: off_programme, channel: primary_pressure_mpa, min: 12.3, max: 13.2, deadband: 0.1, when: {grid_breaker: {min: 1}}}
    steam_off_programme:
      {kind: off_programme, channel: steam_pressure_mpa, min: 3.1, max: 3.9, deadband: 0.1, when: {grid_breaker: {min: 1}}}
    level_off_programme:
      {kind: off_programme, channel: pressurizer_level_pct, min: 42, max: 70, deadband: 2, when: {grid_breaker: {min: 1}}}
  hazards:
    coolant_leak:
      message: primary water is leaking into the containment
      sources: ["anomaly:containment_activity", "anomaly:containment_pressure", "anomaly:mass"]
    tube_rupture:
      message: primary water is leaking into the steam generators
      sources: ["anomaly:steam_activity", "anomaly:mass"]
  virtual_permissives: [neutron_power_pct, primary_pressure_mpa, reactor_trip]
  consequences:
    # One source alone must outlast the two minutes in which the mass balance settles and could contradict it.
    "accident:coolant_leak": {alone_s: 180}
    "accident:tube_rupture": {alone_s: 180}
    "accident:rod_drop": {alone_s: 0}  # the classifier and the symptom have each waited already
    off_programme: {consequence: hold, priority: medium, delay_s: 3}
    # A run-back would trip the plant on low steam pressure. A shutdown closes the turbine's stop valves.
    "symptom:steam_pressure_lost": {consequence: shutdown, priority: high}
    # A run-back mends neither a steam leak nor a blockage, and would only hide them from their balances.
    "anomaly:steam_mass": &ends_in_shutdown {escalate: {to: shutdown, after_s: 300, at_size: 3}}
    "anomaly:steam_by_valves": *ends_in_shutdown
    "anomaly:steam_by_heat": *ends_in_shutdown
    "anomaly:circulation": *ends_in_shutdown
    # A slipping rod looks exactly like a drifting bank position, so a person gets the run-back's hour to tell which.
    "anomaly:rod_position": {escalate: {to: run_back, after_s: 600}}
    # The hazards above decide on these.
    "anomaly:containment_activity": &left_to_hazards {escalate: null}
    "anomaly:containment_pressure": *left_to_hazards
    "anomaly:steam_activity": *left_to_hazards
    # It only backs the symptom `rod_drop` and the balance `reactivity`.
    "anomaly:reactivity_by_loop": {consequence: warn}
    # These tell of wear, which calls for maintenance and not for less power.
    "anomaly:room_heating": &maintenance {consequence: warn}
    "anomaly:room": *maintenance
    "anomaly:room_network": *maintenance
    "anomaly:heat_transfer": *maintenance
  costs:
    # kWh spent on the move itself: heaters, the steam that spray quenches, and steam dumped past the turbine.
    energy: {pressurizer_heater_kw: 1, auxiliary_heat_mw: 1000, spray_flow_kg_s: 390, bypass_valve_pct: 1900}
    overshoot: {neutron_power_pct: 1, primary_pressure_mpa: 10, pressurizer_level_pct: 1, steam_pressure_mpa: 10}

dispatch:
  setpoint: power_demand_pct
  output: electric_power_mw
  output_settle_s: 30

stages:
  # The balances and the classifier decide on the process, so a false alarm of the estimates moves nothing.
  estimates: {bundle: ../models/estimates, only_warns: true}
  forecast: {bundle: ../models/forecast}

# The governor keeps these in every move on the grid. Each lies inside its alarm limit, or its trip.
constraints:
  average_temp_c: {min: 281.5, max: 286.7, when: &on_grid {grid_breaker: {min: 1}}}
  hot_leg_temp_c: {max: 316, when: *on_grid}
  primary_pressure_mpa: {min: 12.55, max: 12.95, when: *on_grid}
  pressurizer_level_pct: {min: 45, max: 67, when: *on_grid}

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
