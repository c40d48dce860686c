title: Peak clad temperature in RBHT 8009
notes:
  - >-
    The inputs are Table II of "Validation and Uncertainty Quantification of Transient Reflood Models Using
    COBRA-TF and Machine Learning Techniques Based on the NRC/PSU RBHT Benchmark", in SI units. Its σ for the
    enthalpy is wider than the whole range, so every input is drawn from a normal truncated to its range.
  - The model is tuned to FEBA only. Every figure here is a prediction.
model: {case: rbht-8009, elevation_m: 2.69}
inputs:
  pressure_kpa: {distribution: normal, mean: 275.79, sigma: 4.2747, min: 269.31, max: 295.59}
  average_power_kw_m: {distribution: normal, mean: 0.87598, sigma: 0.013123, min: 0.79068, max: 0.89239}
  inlet_enthalpy_kj_kg: {distribution: normal, mean: 454.99, sigma: 85.434, min: 435.01, max: 500.95}
  mass_flow_kg_s: {distribution: normal, mean: 0.11249, sigma: 0.0054431, min: 0.11158, max: 0.12247}
samples: 200
model_error:  # from FEBA alone, so that the RBHT measurement stays a test of the bound
  source: the peaks of the FEBA tests, each left out of the tuning
  errors: [-16.3, -12.9, -18.1, 11.0]
measured: 1117.6
published:
  - {name: COBRA-TF, samples: 100, mean: 1089.0, sigma: 8.8, bound: 1111.0,
     trends: {pressure_kpa: "+", average_power_kw_m: "+", inlet_enthalpy_kj_kg: "-", mass_flow_kg_s: "-"}}
  - {name: The paper's network, samples: 200, mean: 1109.0, sigma: 3.72, bound: 1111.06,
     trends: {pressure_kpa: "-", average_power_kw_m: "+", inlet_enthalpy_kj_kg: "+", mass_flow_kg_s: "-"}}
  - {name: The paper's forest, samples: 200, mean: 1110.48, sigma: 4.41, bound: 1111.0,
     trends: {pressure_kpa: "+", average_power_kw_m: "-", inlet_enthalpy_kj_kg: "-", mass_flow_kg_s: "+"}}
