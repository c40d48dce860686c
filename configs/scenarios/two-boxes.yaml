version: 1
description: While another controller's heartbeat is alive this one only advises. It takes over when that stops.
seed: 35
duration_s: 390
actions:
  - {at_s: 15, do: start_rival}
  - {at_s: 90, do: stop_rival}
requests:
  - {at_s: 30, target: power_90, mode: maneuver}
expect:
  - {alarm: other_controller, after_s: 15, within_s: 5}
  - {authority: advisory, truth: {power_demand_pct: 100}, always: true, after_s: 20, until_s: 90}
  - {authority: autonomous, after_s: 90, within_s: 15}
  - {reaches: power_90, state: steady}
