title: Peak clad temperature if the reference plant were reflooded from full power
notes:
  - The distributions are assumptions, not plant data.
model: {surrogate: reflood-peak}  # or {case: reference-plant} for the physics
inputs:
  prior_power_percent: {distribution: normal, mean: 100, sigma: 2, min: 90, max: 110}
  initial_clad_temperature_k: {distribution: normal, mean: 1050, sigma: 30, min: 930, max: 1170}
  pressure_kpa: {distribution: normal, mean: 275, sigma: 25, min: 175, max: 375}
  flooding_rate_m_s: {distribution: normal, mean: 0.0254, sigma: 0.002, min: 0.018, max: 0.033}
  inlet_subcooling_k: {distribution: normal, mean: 40, sigma: 8, min: 10, max: 70}
samples: 2000
sobol_samples: 2048
limit: 1477
