version: 1
description: Spikes on the power channel do not move the plant.
seed: 26
duration_s: 420
faults:
  - {kind: sensor_spike, target: neutron_power_pct, onset_s: 60, severity: 30}
expect:
  - {reaches: full_power, always: true}
  - {alarm: [accident, margin_exceeded], never: true}
