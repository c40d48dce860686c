version: 1
description: A plant that is found beyond a margin is run back, and does not return to the point that broke it.
initial: full_power
seed: 45
duration_s: 2400
controller:
  margins: {critical_heat_flux_ratio: {limit: 1.65}}
expect:
  - {alarm: "margin_exceeded:critical_heat_flux_ratio", state: run_back, by_s: 20}
  - {margin: {name: critical_heat_flux_ratio, status: safe}, always: true, after_s: 200}
  - {blocked: "*>full_power*", because: critical_heat_flux_ratio could fall}
  - {truth: {power_demand_pct: {max: 75}}, always: true, after_s: 200}
