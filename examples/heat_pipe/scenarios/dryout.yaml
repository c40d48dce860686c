description: The heat pipes dry out at full load, and the plant is shut down before its protection acts
duration_s: 600
parameters: {core_kj_k: 250}
faults:
  - {kind: dryout, onset_s: 60, severity: 0.8, ramp_s: 30}
expect:
  - {alarm: "*", never: true, until_s: 60}
  - {alarm: "accident:dryout", after_s: 60, within_s: 90}
  - {state: shutdown, truth: {power: {max: 1}}}
