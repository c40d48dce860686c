version: 1
description: A tube rupture soon after a fast climb, while the make-up flow is still settling, shuts the reactor down.
initial: low_power
seed: 1
duration_s: 1020
requests:
  - {at_s: 10, target: full_power, mode: stable}
  - {at_s: 90, target: full_power, mode: maneuver}
faults:
  - {kind: tube_rupture, onset_s: 880, severity: 0.5}
expect:
  - {alarm: "*", never: true, until_s: 879}
  - {alarm: "accident:tube_rupture", after_s: 880, within_s: 60}
  - {state: shutdown, truth: {neutron_power_pct: {max: 2}}}
