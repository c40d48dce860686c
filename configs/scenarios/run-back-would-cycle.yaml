version: 1
description: A limit that every return to power breaks again. After one retry the controller stays down.
initial: low_power
seed: 38
duration_s: 1200
controller:
  supervision:
    limits: {cooling_tower: {channel: neutron_power_pct, max: 35}}
    consequences: {"limit:cooling_tower": {consequence: run_back}}
    run_back: {dwell_s: 90, retries: 1}
requests:
  - {at_s: 20, target: half_power, mode: maneuver}
expect:
  - {state: run_back, by_s: 200}
  - {state: transition, after_s: 200, by_s: 500}
  - {alarm: run_back_limit, after_s: 200, by_s: 600}
  - {reaches: low_power, always: true, after_s: 750}
