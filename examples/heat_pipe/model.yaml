version: 1
python: reactor.py:Reactor
step_s: 1                 # the longest step that the model may be asked for
starts_at: full_load      # the graph's point at which a new model stands
settle_s: 3600            # it rests so long at a run's initial point before time 0
parameters:               # each seed is another plant from these ranges
  core_kj_k: {min: 280, max: 320}
  exchanger_kw_k: {min: 1.9, max: 2.1}
  inlet_c: {min: 195, max: 205}
faults:                   # each is an input of the model, from 0 to 1
  dryout: {accident: true, least_severity: 0.3}
  loss_of_air: {accident: true, least_severity: 0.3}
  fouling: {}
  stuck: {targets: [drums, blower]}
ageing:                   # the severity that a year adds, in a long campaign
  faults: {fouling: 0.25}
tripped: tripped          # the output that shows that its protection has acted
reset: reset              # and the input that resets it
delivers: electric_power
limits:                   # true values to keep in every run
  hot_spot_temp: {max: 900}
safe_state:               # and those in which an accident must end
  power: {max: 1}
