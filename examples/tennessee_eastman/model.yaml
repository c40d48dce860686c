version: 1
python: process.py:Process
step_s: 9
starts_at: base
time_scale: 30
parameters:
  seed: {value: 1234, min: 0, max: 1000000}  # of its random disturbances
  variation: {value: 0.03, allowed: {min: 0, max: 1}}  # the severity that idv_08 to idv_12 always have
faults:
  idv_01: {}  # A/C ratio of stream 4, B composition constant
  idv_02: {}  # B composition of stream 4, A/C ratio constant
  idv_03: {}  # D feed temperature
  idv_04: {}  # Reactor cooling water inlet temperature
  idv_05: {}  # Separator cooling water inlet temperature
  idv_06: {accident: true, least_severity: 1, gradual: false}  # A feed loss
  idv_07: {}  # C header pressure loss
  idv_08: {}  # Random A/B/C composition of stream 4
  idv_09: {}  # Random D feed temperature
  idv_10: {}  # Random C feed temperature
  idv_11: {}  # Random reactor cooling water inlet temperature
  idv_12: {}  # Random separator cooling water inlet temperature
  idv_13: {}  # Reaction kinetics drift
  idv_14: {}  # Reactor cooling water valve stiction
  idv_15: {}  # Separator cooling water valve stiction
  idv_16: {}  # Random stripper heat transfer deviation
  idv_17: {}  # Random reactor heat transfer deviation
  idv_18: {}  # Random condenser heat transfer deviation
  idv_19: {}  # Valve stiction group
  idv_20: {}  # Unknown random disturbance
  idv_21: {}  # Random A feed temperature
  idv_22: {}  # Random E feed temperature
  idv_23: {}  # Random A feed pressure/flow
  idv_24: {}  # Random D feed pressure/flow
  idv_25: {}  # Random E feed pressure/flow
  idv_26: {}  # Random A and C feed pressure/flow
  idv_27: {}  # Random reactor cooling water pressure/flow
  idv_28: {}  # Random condenser cooling water pressure/flow
tripped: tripped
delivers: stripper_underflow
watchdog: {hold_after_s: 120, shutdown_after_s: 3600}
limits:
  reactor_pressure: {max: 3000}
