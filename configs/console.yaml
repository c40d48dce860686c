# The operator console for the reference plant. See docs/console.md.
version: 1
trends: [neutron_power_pct, electric_power_mw, average_temp_c, primary_pressure_mpa]

# A reading outside its band is marked. The alarm limits of controller.yaml count too.
normal:
  - {channel: neutron_power_pct, max: 104}
  - {channel: startup_rate_dpm, max: 2}
  - {channel: core_exit_temp_c, max: 322}
  - {channel: hot_leg_temp_c, max: 317}
  - {channel: primary_flow_kg_s, min: 250, when: {neutron_power_pct: {min: 18}}}
  - {channel: primary_flow_kg_s, min: 400, when: {neutron_power_pct: {min: 48}}}
  - {channel: primary_flow_kg_s, min: 510, when: {neutron_power_pct: {min: 88}}}
  - {channel: primary_pressure_mpa, max: 13.2}
  - {channel: primary_pressure_mpa, min: 12.3, when: {shutdown_bank_pct: {min: 95}}}
  - {channel: pressurizer_level_pct, min: 38, max: 75}
  - {channel: steam_pressure_mpa, max: 4.5}
  - {channel: feedwater_flow_kg_s, min: 6, when: {neutron_power_pct: {min: 18}}}
  - {channel: turbine_speed_rpm, max: 3750}
  - {channel: decay_heat_valve, max: 0}
  - {channel: containment_pressure_kpa, max: 15}
  - {channel: containment_dose_log_usv_h, max: 1.8}
  - {channel: steam_line_dose_log_usv_h, max: 0}
  - {channel: room_temp_c, max: 60}

mimic:
  size: [800, 440]
  shapes:
    # Containment, vessel, pressurizer, riser, core and rods
    - {style: boundary, path: M222 84 A68 60 0 0 1 358 84 V372 A68 60 0 0 1 222 372 Z}
    - {style: vessel, path: M242 84 A48 42 0 0 1 338 84 V372 A48 42 0 0 1 242 372 Z}
    - {style: line, path: M242 120 H278 M302 120 H338}
    - {style: part, path: M276 146 H304 V290 L316 312 V326 H264 V312 L276 290 Z}
    - {style: part, path: M264 326 H316 V382 H264 Z}
    - {style: line, path: M274 332 V376 M284.5 332 V376 M295.5 332 V376 M306 332 V376}
    # Natural circulation
    - {style: line, arrow: true, path: M290 300 V160}
    - {style: line, arrow: true, path: M253 276 V366}
    - {style: line, arrow: true, path: M327 276 V366}
    # The helical steam generators
    - {style: line, path: M248 165 l22 9 l-22 9 l22 9 l-22 9 l22 9 l-22 9 l22 9 l-22 9 l22 9 l-22 9}
    - {style: line, path: M332 165 l-22 9 l22 9 l-22 9 l22 9 l-22 9 l22 9 l-22 9 l22 9 l-22 9 l22 9}
    # Steam, bypass, exhaust and feed
    - {arrow: true, path: M332 165 H388 V100 H607}
    - {arrow: true, path: M506 100 V214 H607}
    - {arrow: true, path: M660 126 V192}
    - {arrow: true, path: M648 236 V300 H388 V255 H340}
    - {style: line, path: M388 165 V255}
    - {style: part, path: M610 88 L672 70 V130 L610 112 Z}
    - {style: part, path: M610 195 H698 V236 H610 Z}
    - {style: line, path: M672 100 H790 M790 86 V114}
    - {style: part, path: M692 100 a18 18 0 1 0 36 0 a18 18 0 1 0 -36 0}
    - {style: line, path: M700 100 q5 -10 10 0 t10 0}
  labels:
    - {text: Pressurizer, at: [108, 14]}
    - {text: Coolant, at: [108, 117]}
    - {text: Core, at: [108, 258]}
    - {text: Containment, at: [290, 12]}
    - {text: Steam, at: [430, 88]}
    - {text: Turbine, at: [642, 100]}
    - {text: Condenser, at: [654, 215]}
    - {text: Grid, at: [782, 76]}
    - {text: Feedwater, at: [440, 288]}
    - {text: Containment and surroundings, at: [590, 380]}
  levels:
    - {channel: pressurizer_level_pct, at: [283, 56], size: [14, 56]}
  symbols:
    - {kind: valve, channel: turbine_valve_pct, at: [560, 100], on_above: 1}
    - {kind: valve, channel: bypass_valve_pct, at: [560, 214], on_above: 1}
    - {kind: valve, channel: decay_heat_valve, at: [388, 210], upright: true}
    - {kind: pump, channel: feedwater_flow_kg_s, at: [560, 303], on_above: 0.8}
    - {kind: breaker, channel: grid_breaker, at: [758, 100]}
  values:
    - {channel: primary_pressure_mpa, label: Pressure, at: [6, 25]}
    - {channel: pressurizer_level_pct, label: Level, at: [110, 25]}
    - {channel: pressurizer_heater_kw, label: Heaters, at: [6, 63]}
    - {channel: spray_flow_kg_s, label: Spray, at: [110, 63]}
    - {channel: hot_leg_temp_c, label: Hot leg, at: [6, 128]}
    - {channel: cold_leg_temp_c, label: Cold leg, at: [110, 128]}
    - {channel: average_temp_c, label: Average, at: [6, 166]}
    - {channel: primary_flow_kg_s, label: Flow, at: [110, 166]}
    - {channel: charging_flow_kg_s, label: Charging, at: [6, 204]}
    - {channel: letdown_flow_kg_s, label: Letdown, at: [110, 204]}
    - {channel: neutron_power_pct, label: Power, at: [6, 269]}
    - {channel: reactor_trip, label: Protection, at: [110, 269], states: {0: Normal, 1: TRIPPED}}
    - {channel: wide_range_log_pct, label: Wide range, at: [6, 307]}
    - {channel: startup_rate_dpm, label: Start-up rate, at: [110, 307]}
    - {channel: control_bank_pct, label: Control bank, at: [6, 345]}
    - {channel: shutdown_bank_pct, label: Shutdown bank, at: [110, 345]}
    - {channel: core_exit_temp_c, label: Core exit, at: [6, 383]}
    - {channel: boron_ppm, label: Boron, at: [110, 383]}
    - {channel: steam_pressure_mpa, label: Pressure, at: [380, 25]}
    - {channel: steam_temp_c, label: Temperature, at: [484, 25]}
    - {channel: steam_flow_kg_s, label: Flow, at: [398, 112]}
    - {channel: turbine_valve_pct, label: Turbine valve, at: [514, 120]}
    - {channel: turbine_speed_rpm, label: Speed, at: [590, 25]}
    - {channel: electric_power_mw, label: Generator, at: [694, 25]}
    - {channel: grid_breaker, label: Grid breaker, at: [694, 128], states: {0: Open, 1: Closed}}
    - {channel: bypass_valve_pct, label: Bypass valve, at: [506, 230]}
    - {channel: decay_heat_valve, label: Decay cooling, at: [400, 193], states: {0: Shut, 1: OPEN}}
    - {channel: steam_generator_level_pct, label: Tube level, at: [380, 322]}
    - {channel: feedwater_flow_kg_s, label: Flow, at: [484, 322]}
    - {channel: feedwater_temp_c, label: Temperature, at: [588, 322]}
    - {channel: containment_pressure_kpa, label: Pressure, at: [380, 391]}
    - {channel: containment_dose_log_usv_h, label: "Dose, µSv/h", unit: log₁₀, at: [484, 391]}
    - {channel: steam_line_dose_log_usv_h, label: "Steam, µSv/h", unit: log₁₀, at: [588, 391]}
    - {channel: room_temp_c, label: Steam room, at: [692, 391]}
