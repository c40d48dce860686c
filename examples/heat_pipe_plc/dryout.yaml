description: The heat pipes dry out at full load, and the plant runs back without a trip
initial: full_load
duration_s: 25
faults:
  - {kind: heat_pipe_dryout, onset_s: 3, severity: 0.6, ramp_s: 2}
limits:
  core_temp: {max: 820}
expect:
  - {state: run_back, never: true, until_s: 3}
  - {alarm: overheat, state: run_back, after_s: 3, within_s: 12}
  - {reaches: half_load, by_s: 25}
