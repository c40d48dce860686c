version: 2
name: Heat-pipe microreactor
identity: 730211

devices:
  plc:
    url: modbus://127.0.0.1:5021
    order: CDAB       # this PLC sends the low word first
    life_period_s: 1  # and scans once a second
    life_counter: {table: input, offset: 2, type: uint16}

handshake:
  identity: {table: input, offset: 0, type: uint32}
  remote: {table: input, offset: 3, bit: 0, type: bool}
  controller_id: {offset: 5, type: uint16}
  heartbeat: {offset: 6, type: uint16}

channels:
  - name: breaker
    description: Generator breaker closed
    unit: '1'
    low: 0
    high: 1
    discrete: true
    address: {table: input, offset: 3, bit: 1, type: bool}
  - name: tripped
    description: Reactor tripped
    unit: '1'
    low: 0
    high: 1
    discrete: true
    address: {table: input, offset: 3, bit: 2, type: bool}
  - name: power
    description: Reactor power
    unit: kW
    low: -10
    high: 500
    noise: 1
    address: {table: input, offset: 4, type: float32}
  - name: drum_angle
    description: Control drum angle
    unit: deg
    low: 0
    high: 180
    noise: 0.1
    address: {table: input, offset: 6, type: float32}
  - name: core_temp
    description: Core block temperature
    unit: degC
    low: 0
    high: 1200
    noise: 0.5
    address: {table: input, offset: 8, type: float32}
  - name: evaporator_temp
    description: Heat-pipe evaporator temperature
    unit: degC
    low: 0
    high: 1200
    noise: 0.5
    address: {table: input, offset: 10, type: float32}
  - name: condenser_temp
    description: Heat-pipe condenser temperature
    unit: degC
    low: 0
    high: 1200
    noise: 0.5
    address: {table: input, offset: 12, type: float32}
  - name: outlet_temp
    description: Air leaving the heat exchanger
    unit: degC
    low: 0
    high: 1200
    noise: 0.8
    address: {table: input, offset: 14, type: float32}
  - name: air_flow
    description: Air flow
    unit: kg/s
    low: 0
    high: 1.5
    noise: 0.004
    address: {table: input, offset: 16, type: float32}
  - name: electric_power
    description: Generator output
    unit: kW
    low: -10
    high: 150
    noise: 0.3
    address: {table: input, offset: 18, type: float32}
  - name: inlet_temp
    description: Air entering the heat exchanger
    unit: degC
    low: 0
    high: 400
    noise: 0.4
    address: {table: input, offset: 20, type: int16, scale: 0.1}
  - name: pressure_drop
    description: Across the heat exchanger
    unit: kPa
    low: 0
    high: 10
    noise: 0.03
    address: {table: input, offset: 21, type: int16, scale: 0.000361689814814815}

setpoints:
  - name: power_demand
    description: Reactor power set point
    unit: kW
    low: 0
    high: 400
    rate_per_s: 40
    increase: up
    address: {offset: 0, type: float32}
  - name: air_demand
    description: Air flow set point
    unit: kg/s
    low: 0.2
    high: 1.2
    rate_per_s: 0.1
    increase: none
    address: {offset: 2, type: float32}
  - name: generator_on
    description: 1 closes the breaker
    unit: '1'
    low: 0
    high: 1
    discrete: true
    increase: up
    address: {offset: 4, type: bool}
