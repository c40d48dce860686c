version: 1
description: Left alone, the controller holds the plant where it found it and raises nothing.
seed: 2
duration_s: 600
expect:
  - {reaches: full_power, always: true}
  - {condition: power_operation, state: steady, authority: autonomous, always: true, after_s: 15}
  - {alarm: "*", never: true}
