title: Peak clad temperature in RBHT 8009, through the history surrogate
notes:
  - The inputs are those of the study rbht-8009.
model:
  surrogate: reflood-rbht-history
  sweep: {input: time_s, start: 0, stop: 600, points: 121}
inputs:
  pressure_kpa: {distribution: normal, mean: 275.79, sigma: 4.2747, min: 269.31, max: 295.59}
  average_power_kw_m: {distribution: normal, mean: 0.87598, sigma: 0.013123, min: 0.79068, max: 0.89239}
  inlet_enthalpy_kj_kg: {distribution: normal, mean: 454.99, sigma: 85.434, min: 435.01, max: 500.95}
  mass_flow_kg_s: {distribution: normal, mean: 0.11249, sigma: 0.0054431, min: 0.11158, max: 0.12247}
fixed: {initial_clad_temperature_k: 1033}
samples: 2000
sobol_samples: 1024
model_error:  # from FEBA alone, so that the RBHT measurement stays a test of the bound
  source: the peaks of the FEBA tests, each left out of the tuning
  errors: [-16.3, -12.9, -18.1, 11.0]
measured: 1117.6
