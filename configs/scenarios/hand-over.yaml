version: 1
description: A deliberate hand-over disarms the plant's watchdog, so the plant runs on with the box switched off.
seed: 40
duration_s: 720
requests:
  - {at_s: 20, action: advisory}
actions:
  - {at_s: 40, do: stop_controller}
expect:
  - {truth: {watchdog: 1}, by_s: 20}
  - {reaches: full_power, truth: {watchdog: 0}, always: true, after_s: 30}
