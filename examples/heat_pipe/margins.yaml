# The hottest fuel lies above the measured block temperature by an amount that grows with power.
version: 1
custom:
  hot_spot:
    unit: degC
    expression: core_temp + rise_k_per_kw * power
    inputs:
      rise_k_per_kw: {value: 0.1, sigma: 0.015}
    at_most: 830
    settle_s: 7200  # only then does a difference from `steady` tell of wear, and not of stored heat
    channels:
      power: {steady: power_demand, virtual_uncertainty: 10}
      core_temp: {steady: 200 + 1.27 * power_demand / air_demand, virtual_uncertainty: 5}
