description: The reactor's cooling water warms. The loops cope, so the plant stays at its rate
duration_s: 7200
faults:
  - {kind: idv_04, onset_s: 600}
expect:
  - {truth: {reactor_cooling_water_valve: {min: 43}}}
  - {truth: {rate_demand: {min: 22.9}, running: 1}, always: true}
