# Each accident has two signs from different instruments. One whose instrument has failed abstains.
version: 2
terms:
  heat_kw: max(power_demand, lag(power_demand, 600))
  # Kelvin above what healthy heat pipes need. The drums turn with the core's temperature, so they tell it too.
  by_core: lag(core_temp - condenser_temp, 10) - 0.15 * heat_kw
  by_drums: lag((drum_angle - 60 - 0.02 * heat_kw) / 0.09 - evaporator_temp, 10) - 0.125 * heat_kw
  # The air flow as a share of its set point.
  by_meter: air_flow / lag(air_demand, 10)
  by_pressure: sqrt(max(pressure_drop - 0.5, 0) / 6) / lag(air_demand, 10)
# What stands in for a failed instrument. Two estimates that agree with each other also outvote a wrong one.
sensors:
  power:
    estimates:
      - lag(1.05 * air_flow * (outlet_temp - inlet_temp) + 300 * rate(core_temp, 10) + 100 * rate(condenser_temp, 10), 15)
  core_temp:
    estimates:
      - (drum_angle - 60 - 0.02 * power) / 0.09
      - evaporator_temp + 0.125 * lag(power, 150)
    tolerance: 24
  tripped:  # a trip takes the power away within seconds
    estimates: [power < 20]
    when: power >= 20
symptoms:
  dryout:
    kind: accident
    message: the heat pipes do not carry the core's heat
    when: generator_on == 1 and (by_core > 7 or by_drums > 9) and not surely(by_core < 6 or by_drums < 4)
    for_s: 10
  loss_of_air:
    kind: accident
    message: the air flow is well below its set point
    when: generator_on == 1 and (by_meter < 0.82 or by_pressure < 0.82) and not surely(by_meter > 0.88 or by_pressure > 0.88)
    for_s: 10
