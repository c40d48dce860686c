version: 1
description: A slow feedwater valve delays a power change and no more.
seed: 29
duration_s: 900
requests:
  - {at_s: 20, target: power_75, mode: maneuver}
faults:
  - {kind: actuator_slow, target: feedwater_valve, severity: 0.5}
expect:
  - {reaches: power_75, state: steady}
  - {state: [run_back, shutdown], never: true}
