# The reference plant: a 160 MWt integral PWR with natural circulation. See docs/plant.md.
# All points lie in holding registers 0 to 89, so one read does a scan. The set points, the
# controller id and the heartbeat come last and adjacent, so one write does a command.
version: 2
name: Reference 160 MWt integral PWR
identity: 160050

devices:
  plc:
    url: opc.tcp://127.0.0.1:4840
    namespace: urn:smr-edge:reference-plant
    life_counter: {node: "s=life_counter", offset: 3, type: uint16}

handshake:
  identity: {node: "s=identity", offset: 0, type: uint32}
  remote: {node: "s=remote", offset: 2, type: uint16}
  clock: {node: "s=clock", offset: 4, type: uint32}
  clock_tick_s: 0.1
  controller_id: {node: "s=controller_id", offset: 87, type: uint32}
  heartbeat: {node: "s=heartbeat", offset: 89, type: uint16}

channels:
  - name: neutron_power_pct
    description: Power-range neutron flux; 100 % is 160 MWt
    unit: "%"
    low: -5
    high: 150
    noise: 0.15
    uncertainty: 0.7
    address: {node: "s=neutron_power_pct", offset: 6}
  - name: wide_range_log_pct
    description: Wide-range neutron flux; 2 is full power
    unit: "log10 %"
    low: -10
    high: 3
    noise: 0.01
    uncertainty: 0.02
    address: {node: "s=wide_range_log_pct", offset: 8}
  - name: source_range_log_cps
    description: Source-range count rate; the counter saturates at 6
    unit: "log10 cps"
    low: -1
    high: 7
    noise: 0.02
    uncertainty: 0.03
    address: {node: "s=source_range_log_cps", offset: 10}
  - name: startup_rate_dpm
    description: Decades of flux per minute, the inverse of the period
    unit: "dpm"
    low: -10
    high: 10
    noise: 0.02
    uncertainty: 0.005
    address: {node: "s=startup_rate_dpm", offset: 12}
  - name: control_bank_pct
    description: Control bank, withdrawn
    unit: "%"
    low: -2
    high: 102
    noise: 0.03
    uncertainty: 0.2
    address: {node: "s=control_bank_pct", offset: 14}
  - name: shutdown_bank_pct
    description: Shutdown bank, withdrawn
    unit: "%"
    low: -2
    high: 102
    noise: 0.03
    uncertainty: 0.2
    address: {node: "s=shutdown_bank_pct", offset: 16}
  - name: boron_ppm
    description: Boron in the coolant
    unit: "ppm"
    low: 0
    high: 4000
    noise: 2
    uncertainty: 8
    address: {node: "s=boron_ppm", offset: 18}
  - name: core_exit_temp_c
    description: Core exit thermocouples
    unit: "degC"
    low: 0
    high: 400
    noise: 0.2
    uncertainty: 0.5
    address: {node: "s=core_exit_temp_c", offset: 20}
  - name: hot_leg_temp_c
    description: Top of the riser
    unit: "degC"
    low: 0
    high: 360
    noise: 0.1
    uncertainty: 0.25
    address: {node: "s=hot_leg_temp_c", offset: 22}
  - name: cold_leg_temp_c
    description: Bottom of the downcomer
    unit: "degC"
    low: 0
    high: 360
    noise: 0.08
    uncertainty: 0.25
    address: {node: "s=cold_leg_temp_c", offset: 24}
  - name: average_temp_c
    description: Mean of hot and cold leg, from its own sensors
    unit: "degC"
    low: 0
    high: 360
    noise: 0.06
    uncertainty: 0.2
    address: {node: "s=average_temp_c", offset: 26}
  - name: primary_flow_kg_s
    description: Natural circulation flow
    unit: "kg/s"
    low: -20
    high: 800
    noise: 2
    uncertainty: 6
    address: {node: "s=primary_flow_kg_s", offset: 28}
  - name: primary_pressure_mpa
    description: Pressurizer pressure, absolute
    unit: "MPa"
    low: 0
    high: 17
    noise: 0.005
    uncertainty: 0.02
    address: {node: "s=primary_pressure_mpa", offset: 30}
  - name: pressurizer_level_pct
    description: Pressurizer level; 100 % is 16.37 m3
    unit: "%"
    low: -2
    high: 102
    noise: 0.15
    uncertainty: 0.5
    address: {node: "s=pressurizer_level_pct", offset: 32}
  - name: pressurizer_temp_c
    description: Pressurizer steam space
    unit: "degC"
    low: 0
    high: 370
    noise: 0.1
    uncertainty: 0.3
    address: {node: "s=pressurizer_temp_c", offset: 34}
  - name: pressurizer_heater_kw
    description: Pressurizer heaters
    unit: "kW"
    low: -20
    high: 900
    noise: 2
    uncertainty: 6
    address: {node: "s=pressurizer_heater_kw", offset: 36}
  - name: spray_flow_kg_s
    description: Pressurizer spray, drawn from the cold leg
    unit: "kg/s"
    low: -0.2
    high: 5
    noise: 0.01
    uncertainty: 0.04
    address: {node: "s=spray_flow_kg_s", offset: 38}
  - name: charging_flow_kg_s
    description: Make-up into the primary system
    unit: "kg/s"
    low: -0.2
    high: 6
    noise: 0.01
    uncertainty: 0.015
    address: {node: "s=charging_flow_kg_s", offset: 40}
  - name: letdown_flow_kg_s
    description: Letdown out of the primary system
    unit: "kg/s"
    low: -0.2
    high: 6
    noise: 0.01
    uncertainty: 0.015
    address: {node: "s=letdown_flow_kg_s", offset: 42}
  - name: auxiliary_heat_mw
    description: Heat-up heater (positive) or shutdown cooler (negative)
    unit: "MW"
    low: -8
    high: 8
    noise: 0.02
    uncertainty: 0.06
    address: {node: "s=auxiliary_heat_mw", offset: 44}
  - name: steam_pressure_mpa
    description: Steam generator outlet, absolute
    unit: "MPa"
    low: -0.1
    high: 12
    noise: 0.004
    uncertainty: 0.01
    address: {node: "s=steam_pressure_mpa", offset: 46}
  - name: steam_temp_c
    description: Steam generator outlet
    unit: "degC"
    low: 0
    high: 360
    noise: 0.15
    uncertainty: 0.4
    address: {node: "s=steam_temp_c", offset: 48}
  - name: steam_flow_kg_s
    description: To the turbine and its bypass
    unit: "kg/s"
    low: -3
    high: 150
    noise: 0.25
    uncertainty: 0.6
    address: {node: "s=steam_flow_kg_s", offset: 50}
  - name: feedwater_flow_kg_s
    description: Into the steam generators
    unit: "kg/s"
    low: -3
    high: 100
    noise: 0.15
    uncertainty: 0.35
    address: {node: "s=feedwater_flow_kg_s", offset: 52}
  - name: feedwater_temp_c
    description: After the feed heaters
    unit: "degC"
    low: 0
    high: 200
    noise: 0.1
    uncertainty: 0.3
    address: {node: "s=feedwater_temp_c", offset: 54}
  - name: steam_generator_level_pct
    description: Collapsed water level in the tubes
    unit: "%"
    low: -3
    high: 103
    noise: 0.2
    uncertainty: 0.7
    address: {node: "s=steam_generator_level_pct", offset: 56}
  - name: turbine_valve_pct
    description: Turbine governor valve, open
    unit: "%"
    low: -2
    high: 102
    noise: 0.1
    uncertainty: 0.3
    address: {node: "s=turbine_valve_pct", offset: 58}
  - name: bypass_valve_pct
    description: Turbine bypass valve, open
    unit: "%"
    low: -2
    high: 102
    noise: 0.1
    uncertainty: 0.3
    address: {node: "s=bypass_valve_pct", offset: 60}
  - name: turbine_speed_rpm
    description: Turbine speed; 3600 is synchronous
    unit: "rpm"
    low: -20
    high: 4200
    noise: 1
    uncertainty: 1
    address: {node: "s=turbine_speed_rpm", offset: 62}
  - name: electric_power_mw
    description: Generator output; the house loads take 3 MW of it
    unit: "MW"
    low: -2
    high: 65
    noise: 0.05
    uncertainty: 0.15
    address: {node: "s=electric_power_mw", offset: 64}
  - name: grid_breaker
    description: 1 while the generator is on the grid
    unit: "1"
    low: 0
    high: 1
    discrete: true
    address: {node: "s=grid_breaker", offset: 66, type: uint16}
  - name: steam_line_dose_log_usv_h
    description: Dose rate at the main steam line
    unit: "log10 uSv/h"
    low: -2
    high: 6
    noise: 0.02
    uncertainty: 0.04
    address: {node: "s=steam_line_dose_log_usv_h", offset: 67}
  - name: containment_pressure_kpa
    description: Containment, absolute; evacuated in normal operation
    unit: "kPa"
    low: 0
    high: 7000
    noise: 0.05
    uncertainty: 0.15
    address: {node: "s=containment_pressure_kpa", offset: 69}
  - name: containment_dose_log_usv_h
    description: Dose rate at the containment evacuation line
    unit: "log10 uSv/h"
    low: -2
    high: 8
    noise: 0.02
    uncertainty: 0.04
    address: {node: "s=containment_dose_log_usv_h", offset: 71}
  - name: decay_heat_valve
    description: 1 while passive decay heat removal is on and the steam plant is isolated
    unit: "1"
    low: 0
    high: 1
    discrete: true
    address: {node: "s=decay_heat_valve", offset: 73, type: uint16}
  - name: room_temp_c
    description: Air in the steam equipment room
    unit: "degC"
    low: -20
    high: 120
    noise: 0.05
    uncertainty: 0.3
    address: {node: "s=room_temp_c", offset: 74}
  - name: outdoor_temp_c
    description: Outside air
    unit: "degC"
    low: -50
    high: 60
    noise: 0.1
    uncertainty: 0.3
    address: {node: "s=outdoor_temp_c", offset: 76}
  - name: reactor_trip
    description: 1 from a protection trip until it is reset at the plant
    unit: "1"
    low: 0
    high: 1
    discrete: true
    address: {node: "s=reactor_trip", offset: 78, type: uint16}

setpoints:
  - name: power_demand_pct
    description: Neutron power to hold while critical; the plant keeps at least 1 %
    unit: "%"
    low: 0
    high: 100
    rate_per_s: 0.2
    address: {node: "s=power_demand_pct", offset: 79}
  - name: temp_demand_c
    description: Average coolant temperature
    unit: "degC"
    low: 70
    high: 290
    rate_per_s: 0.014
    address: {node: "s=temp_demand_c", offset: 81}
  - name: pressure_demand_mpa
    description: Primary pressure
    unit: "MPa"
    low: 1.5
    high: 13
    rate_per_s: 0.005
    address: {node: "s=pressure_demand_mpa", offset: 83}
  - name: reactor_mode
    description: 0 shut down, 1 critical
    unit: "1"
    low: 0
    high: 1
    discrete: true
    address: {node: "s=reactor_mode", offset: 85, type: uint16}
  - name: turbine_mode
    description: 0 off, 1 house load, 2 on the grid
    unit: "1"
    low: 0
    high: 2
    discrete: true
    address: {node: "s=turbine_mode", offset: 86, type: uint16}
