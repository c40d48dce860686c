version: 1
description: Fouling of the steam generators shows as an anomaly while the plant runs on.
seed: 20
duration_s: 3600
faults:
  - {kind: fouling, onset_s: 1200, severity: 0.6, ramp_s: 1800}
expect:
  - {alarm: "*", never: true, until_s: 1200}
  - {alarm: anomaly, after_s: 1200, within_s: 1800}
  - {state: [run_back, shutdown], never: true}
