version: 1
description: A grid operator's schedule in MWe. The plant starts early for each step, and meets it once settled.
initial: power_75
seed: 62
duration_s: 3600
controller: {period_s: 1}
requests:
  - {at_s: 10, schedule: ../schedules/morning.csv}
  - {at_s: 11, action: follow, mode: maneuver}
expect:
  - {truth: {electric_power_mw: {min: 39.5, max: 40.5}}, always: true, after_s: 600, until_s: 1050}
  - {state: transition, after_s: 1100, by_s: 1200}
  - {truth: {electric_power_mw: {min: 30.5, max: 31.5}}, always: true, after_s: 1800, until_s: 2500}
  - {truth: {electric_power_mw: {min: 43.5, max: 44.5}}, always: true, after_s: 3300}
  - {alarm: "*", never: true}
