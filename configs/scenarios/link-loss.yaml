version: 1
description: A link that loses one reply in fifty does not keep the plant from its target.
seed: 33
duration_s: 360
requests:
  - {at_s: 20, target: power_90, mode: maneuver}
faults:
  - {kind: link_loss, onset_s: 25, duration_s: 120, severity: 0.02}
expect:
  - {state: [run_back, shutdown], never: true}
  - {reaches: power_90, state: steady}
