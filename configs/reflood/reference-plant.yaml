# An assembly of the reference plant's hottest rods, flooded from the moment of a trip at full power.
# This is a what-if for the safety margin, not an accident analysis of any real design.
bundle:
  rods: 264
  rod_diameter_m: 0.0095
  rod_heat_capacity_j_mk: 207  # UO2 pellets and Zircaloy clad at 1000 K
  zircaloy: true
  flow_area_m2: 0.0246
  hydraulic_diameter_m: 0.0118
  length_m: 2.0
  power_shape: [[0, 0.25], [0.25, 0.55], [0.5, 0.8], [0.75, 0.95], [1.0, 1.0],  # assumed: a chopped cosine
                [1.25, 0.95], [1.5, 0.8], [1.75, 0.55], [2.0, 0.25]]
conditions:
  pressure_kpa: 275  # assumed, as are the flooding rate and the subcooling
  flooding_rate_m_s: 0.0254
  inlet_subcooling_k: 40
  peak_power_kw_m: 1.789  # 21.3 kW/m x 7 % decay heat x 1.2
  prior_power_percent: 100
  initial_clad_temperature_k: 1050  # the rod's stored heat, evened out over pellet and clad
  after_shutdown_s: 0
duration_s: 600
elevations_m: [0.25, 0.5, 0.75, 1.0, 1.25, 1.5, 1.75]
