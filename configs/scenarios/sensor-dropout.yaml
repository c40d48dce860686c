version: 1
description: Without a channel that nothing can stand in for, the controller stops a ramp until the channel returns.
initial: half_power
seed: 27
duration_s: 600
requests:
  - {at_s: 20, target: power_75, mode: maneuver}
faults:
  - {kind: sensor_dropout, target: reactor_trip, onset_s: 60, duration_s: 120}
  - {kind: sensor_dropout, target: shutdown_bank_pct, onset_s: 60, duration_s: 120}  # its stand-in
expect:
  - {alarm: "sensor_failed:reactor_trip", after_s: 60, within_s: 10}
  - {state: hold, truth: {power_demand_pct: {max: 59}}, always: true, after_s: 70, until_s: 180}
  - {reaches: power_75, state: steady}
