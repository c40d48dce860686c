# FEBA series I at Karlsruhe: 5 x 5 heater rods, at the conditions of test 216.
bundle:
  rods: 25
  rod_diameter_m: 0.01075
  rod_heat_capacity_j_mk: 360  # NiCr clad around MgO, from typical properties
  flow_area_m2: 3.901e-3
  hydraulic_diameter_m: 0.01345
  length_m: 4.114
  power_shape: [[0.139, 0.65], [0.439, 0.65], [0.439, 0.87], [0.839, 0.87], [0.839, 1.09], [1.439, 1.09],
                [1.439, 1.19], [2.739, 1.19], [2.739, 1.09], [3.339, 1.09], [3.339, 0.87], [3.739, 0.87],
                [3.739, 0.65], [4.039, 0.65]]
  # A typical shape. `python -m benchmarks feba` starts each test from its own temperatures.
  initial_shape: [[0, 0.2], [0.3, 0.5], [0.8, 0.8], [2.1, 1.0], [3.4, 0.85], [4.114, 0.35]]
  housing: {perimeter_m: 0.3142, heat_capacity_j_mk: 9600, initial_superheat_share: 0.8}  # share assumed
conditions:
  pressure_kpa: 412
  flooding_rate_m_s: 0.0381
  inlet_temperature_k: 313  # assumed
  average_power_kw_m: 2.051  # 200 kW in all
  initial_clad_temperature_k: 1070
  after_shutdown_s: 40  # assumed
duration_s: 1000
elevations_m: [0.3, 0.8, 1.3, 1.9, 2.4, 3.0, 3.5, 4.1]
