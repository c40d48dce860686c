version: 1
description: A small flow blockage builds up over half an hour, with the flow meter dead. The anomaly lasts, and escalates.
initial: power_75
seed: 16
duration_s: 2400
controller: {period_s: 1}
faults:
  - {kind: sensor_dropout, target: primary_flow_kg_s, onset_s: 20}
  - {kind: loss_of_flow, onset_s: 200, severity: 0.12, ramp_s: 1800}
expect:
  - {alarm: "*", never: true, until_s: 19}
  - {state: shutdown, truth: {reactor_mode: 0}}
