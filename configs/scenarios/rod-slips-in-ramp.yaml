version: 1
description: A rod that slips in over half a minute, while the control bank hides it, shuts the reactor down.
initial: power_30
seed: 700098
duration_s: 900
requests:
  - {at_s: 193, target: full_power, mode: maneuver}
faults:
  - {kind: rod_drop, onset_s: 568, severity: 0.85, ramp_s: 28}
expect:
  - {alarm: "*", never: true, until_s: 567}
  - {alarm: "accident:rod_drop", after_s: 568, within_s: 60}
  - {state: shutdown, truth: {neutron_power_pct: {max: 2}}}
