# The controller for the Tennessee Eastman process. It has no balance, symptom or other formula: only limits.
version: 1
plant: plant.yaml
graph: graph.yaml
period_s: 18

supervision:
  limits:
    protection: {kind: trip, channel: tripped, max: 0.5}
    # The normal operating limits of Downs and Vogel's paper.
    reactor_pressure: {kind: operating_limit, channel: reactor_pressure, max: 2895, deadband: 20}
    reactor_temperature: {kind: operating_limit, channel: reactor_temperature, max: 150, deadband: 2}
    reactor_level: {kind: operating_limit, channel: reactor_level, min: 50, max: 100, deadband: 3}
    separator_level: {kind: operating_limit, channel: separator_level, min: 30, max: 100, deadband: 5}
    stripper_level: {kind: operating_limit, channel: stripper_level, min: 30, max: 100, deadband: 5}
    # Between those and the process's own trips, stop in good order.
    reactor_pressure_high: {kind: accident, channel: reactor_pressure, max: 2950}
    stripper_empty: {kind: accident, channel: stripper_level, min: 0}
  consequences:
    operating_limit: {consequence: refuse_increase, priority: high, delay_s: 60}

guard:
  fresh: [stripper_underflow, reactor_pressure, tripped]
  permissives:
    run_demand: {tripped: {max: 0}}
  run_back: {rate_demand: 21.5, pressure_demand: 2705}
  shutdown: {run_demand: 0}
  readback_lag_s: 40
  handshake_timeout_s: 60
