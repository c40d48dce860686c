# Test 7123 of the Rod Bundle Heat Transfer facility: 7 x 7, of which 45 rods are heated, at constant power.
# Values marked "assumed" are typical of the facility and not checked against a source.
bundle:
  rods: 45
  rod_diameter_m: 0.0095
  rod_heat_capacity_j_mk: 260  # assumed: Inconel clad around boron nitride
  flow_area_m2: 4.656e-3  # agrees with the stated mass flow and flooding rate
  hydraulic_diameter_m: 0.0118
  length_m: 3.66  # assumed
  power_shape: [[0, 0.5], [2.74, 1.5], [3.66, 0.5]]
  housing: {perimeter_m: 0.361, heat_capacity_j_mk: 10400, initial_superheat_share: 0.5}  # assumed
conditions:
  pressure_kpa: 275.79
  flooding_rate_m_s: 0.1016
  inlet_subcooling_k: 23
  peak_power_kw_m: 1.31
  initial_clad_temperature_k: 1144
duration_s: 400
elevations_m: [0.6, 1.2, 1.8, 2.3, 2.69, 3.1, 3.5]
