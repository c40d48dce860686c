description: From full load to idle and back to half load, with no alarm
duration_s: 1800
requests:
  - {at_s: 30, target: idle}
  - {at_s: 1100, target: half_load}
expect:
  - {reaches: idle, by_s: 1100}
  - {reaches: half_load}
  - {alarm: "*", never: true}
  - {margin: {name: hot_spot, above: hot_spot_temp}, after_s: 10, always: true}
