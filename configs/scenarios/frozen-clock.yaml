version: 1
description: When the plant's clock stops, the controller says so and finishes its ramp on its own clock.
seed: 36
duration_s: 300
requests:
  - {at_s: 20, target: power_90, mode: maneuver}
actions:
  - {at_s: 30, do: freeze_clock}
  - {at_s: 240, do: release_clock}
expect:
  - {alarm: clock_stalled, after_s: 30, within_s: 10}
  - {reaches: power_90, state: steady, by_s: 240}
  - {alarm: "*", never: true, after_s: 270}
