description: A flow meter that reads low is not taken for a loss of air
initial: half_load
duration_s: 900
requests:
  - {at_s: 120, target: full_load}
faults:
  - {kind: sensor_bias, target: air_flow, onset_s: 60, severity: -0.2}
expect:
  - {alarm: accident, never: true}
  - {reaches: full_load}
