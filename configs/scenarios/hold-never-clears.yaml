version: 1
description: A hold whose cause stays becomes a run-back, and a run-back that does not help becomes a shutdown.
seed: 37
duration_s: 900
controller:
  supervision: {hold: {longest_s: 120}, run_back: {longest_s: 500}}
faults:
  - {kind: sensor_dropout, target: reactor_trip, onset_s: 30}
  - {kind: sensor_dropout, target: shutdown_bank_pct, onset_s: 30}  # which would stand in for it
expect:
  - {state: hold, truth: {power_demand_pct: 100}, always: true, after_s: 40, until_s: 150}
  - {alarm: hold_expired, state: run_back, after_s: 150, within_s: 15}
  - {reaches: low_power, state: run_back, by_s: 650}
  - {alarm: run_back_expired, state: shutdown, after_s: 650, within_s: 20}
  - {truth: {neutron_power_pct: {max: 2}}}
