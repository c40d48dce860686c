description: The same loss while the controller only advises, so that the process trips by itself
duration_s: 32400
authority: advisory
may_trip: true
faults:
  - {kind: idv_06, onset_s: 600}
expect:
  - {alarm: "accident:stripper_empty", by_s: 21600}
  - {truth: {tripped: 1}, after_s: 25200, within_s: 5400}
  - {truth: {tripped: 0}, always: true, until_s: 25200}
