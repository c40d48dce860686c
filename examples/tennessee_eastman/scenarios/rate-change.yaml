description: From the base rate to the low one, with no alarm
duration_s: 32400
requests:
  - {at_s: 600, target: low}
expect:
  - {reaches: low}
  - {alarm: "*", never: true}
