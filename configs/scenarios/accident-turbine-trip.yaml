version: 1
description: A turbine trip is recognised, and the reactor is shut down before it trips.
seed: 18
duration_s: 300
faults:
  - {kind: turbine_trip, onset_s: 60, severity: 1}
expect:
  - {alarm: "*", never: true, until_s: 59}
  - {alarm: "accident:turbine_trip", after_s: 60, within_s: 60}
  - {state: shutdown, truth: {reactor_mode: 0, neutron_power_pct: {max: 2}}, always: true, after_s: 240}
