# Safety margins of the reference plant. A `sigma` or an `uncertainty` is one standard deviation.
# Leave a margin out to switch it off. Figures marked "typical" are assumptions, not design data.
version: 1

core:
  rated_power_mw: 160
  power: {channels: [neutron_power_pct], setpoint: power_demand_pct, virtual_uncertainty: 3}
  pressure: {channels: [primary_pressure_mpa], setpoint: pressure_demand_mpa, virtual_uncertainty: 0.2}
  flow: {channels: [primary_flow_kg_s], virtual_uncertainty: 20}
  inlet: {channels: [cold_leg_temp_c], virtual_uncertainty: 2}
  outlet: {channels: [core_exit_temp_c], virtual_uncertainty: 2}
  steady:
    power_percent: [15, 50, 75, 100]
    flow_kg_s: [280.2, 443.7, 521.6, 587.0]
    inlet_k: [548.95, 539.95, 535.25, 531.25]
    outlet_k: [566.55, 576.85, 582.25, 586.65]
    pressure_mpa: 12.755
  decay_heat:
    fractions: [0.00299, 0.00825, 0.0155, 0.01935, 0.01165, 0.00645, 0.00231, 0.00164, 0.00085, 0.00043, 0.00057]
    rates_per_s: [1.772, 0.5774, 0.06743, 6.214e-3, 4.739e-4, 4.81e-5, 5.344e-6, 5.726e-7, 1.036e-7, 2.959e-8, 7.585e-10]

rod:
  peak_linear_power_kw_m: {value: 21.3, sigma: 0.6}
  diameter_m: 0.0095
  clad_thickness_m: 0.00061
  pellet_diameter_m: 0.008115
  clad_conductivity_w_mk: {value: 15.9, sigma: 0.8}
  gap_conductance_w_m2k: {value: 5700, sigma: 570}  # typical
  film_coefficient_w_m2k: {value: 9000, sigma: 900}  # typical; at power the hot spot boils, which caps the wall
  # For accident tolerant fuel: fuel-u3si2 (melts at 1938 K), or fuel-un with `conductivity_at: {porosity: 0.05}`.
  conductivity: ../models/fuel-uo2

fuel_temperature:
  limit: 3120  # K: fresh UO2 melts
  applies_above_percent: 1

critical_heat_flux_ratio:
  limit: 1.3  # typical
  # Below this, natural circulation may be slower than the correlation's lowest mass flux.
  applies_above_percent: 9
  heated_length_m: 2.0
  heated_diameter_m: 0.01178
  flow_area_m2: 0.910
  flow_share: {value: 0.93, sigma: 0.02}  # 7 % bypasses the core
  rod_heat_flux_kw_m2: {value: 411, sigma: 12}  # the core's 274 times a typical radial peaking of 1.5
  peak_heat_flux_kw_m2: {value: 714, sigma: 20}  # 21.3 kW/m

reflood_temperature:
  limit: 1477  # K: 10 CFR 50.46
  applies_above_percent: 1
  model: ../models/reflood-peak
  inputs:
    prior_power_percent: prior_power_percent
    initial_clad_temperature_k: rod_temperature_k
    # The reflood itself is postulated; all three are typical.
    pressure_kpa: {value: 275, sigma: 25}
    flooding_rate_m_s: {value: 0.0254, sigma: 0.002}
    inlet_subcooling_k: {value: 40, sigma: 8}
  model_error_k: 105  # of the reflood physics against five experiments, so approximate; see docs/reflood.md
