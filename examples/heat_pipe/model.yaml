version: 1
python: reactor.py:Reactor
step_s: 1
starts_at: full_load
settle_s: 3600
parameters:
  core_kj_k: {min: 280, max: 320}
  exchanger_kw_k: {min: 1.9, max: 2.1}
  inlet_c: {min: 195, max: 205}
faults:
  dryout: {accident: true, least_severity: 0.3}
  loss_of_air: {accident: true, least_severity: 0.3}
  fouling: {}
  stuck: {targets: [drums, blower]}
tripped: tripped
reset: reset
delivers: electric_power
limits:
  hot_spot_temp: {max: 900}
safe_state:
  power: {max: 1}
