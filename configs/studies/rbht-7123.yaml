title: Peak clad temperature in RBHT 7123
notes:
  - >-
    The inputs are Table II of "Validation and Uncertainty Quantification of Transient Reflood Models Using
    COBRA-TF and Machine Learning Techniques Based on the NRC/PSU RBHT Benchmark", in SI units. Its σ for the
    enthalpy is wider than the whole range, so every input is drawn from a normal truncated to its range.
  - The rods cool from the start, so the peak is the initial temperature. The envelope is the result.
model: {case: rbht-7123}
inputs:
  pressure_kpa: {distribution: normal, mean: 275.79, sigma: 4.2747, min: 269.31, max: 295.59}
  average_power_kw_m: {distribution: normal, mean: 0.87598, sigma: 0.013123, min: 0.79068, max: 0.89239}
  inlet_enthalpy_kj_kg: {distribution: normal, mean: 445.1, sigma: 83.589, min: 425.56, max: 490.76}
  mass_flow_kg_s: {distribution: normal, mean: 0.45132, sigma: 0.021772, min: 0.42955, max: 0.47174}
samples: 200
sobol_samples: 0
