description: The A feed is lost. Left alone, the process trips after over seven hours; the controller stops it first
duration_s: 28800
faults:
  - {kind: idv_06, onset_s: 600}
expect:
  - {alarm: "operating_limit:stripper_level", by_s: 14400}
  - {truth: {running: 0, tripped: 0}}
