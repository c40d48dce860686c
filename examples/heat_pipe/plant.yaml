# The heat-pipe microreactor's instruments and set points, with addresses for both OPC UA and Modbus.
version: 2
name: Heat-pipe microreactor
identity: 730211

devices:
  plc:
    url: modbus://127.0.0.1:5020
    namespace: urn:smr-edge:heat-pipe
    life_counter: {node: "s=life_counter", offset: 3, type: uint16}

handshake:
  identity: {node: "s=identity", offset: 0, type: uint32}
  remote: {node: "s=remote", offset: 2, type: uint16}
  clock: {node: "s=clock", offset: 4, type: uint32}
  clock_tick_s: 0.1
  controller_id: {node: "s=controller_id", offset: 33, type: uint16}
  heartbeat: {node: "s=heartbeat", offset: 34, type: uint16}

channels:
  - {name: breaker, description: Generator breaker closed, unit: "1", low: 0, high: 1,
     discrete: true, address: {node: "s=breaker", offset: 6, type: uint16}}
  - {name: tripped, description: Reactor tripped, unit: "1", low: 0, high: 1,
     discrete: true, address: {node: "s=tripped", offset: 7, type: uint16}}
  - {name: power, description: Reactor power, unit: kW, low: -10, high: 500,
     noise: 1, uncertainty: 2, address: {node: "s=power", offset: 8}}
  - {name: drum_angle, description: Control drum angle, unit: deg, low: 0, high: 180,
     noise: 0.1, uncertainty: 0.2, address: {node: "s=drum_angle", offset: 10}}
  - {name: core_temp, description: Core block temperature, unit: degC, low: 0, high: 1200,
     noise: 0.5, uncertainty: 1, address: {node: "s=core_temp", offset: 12}}
  - {name: evaporator_temp, description: Heat-pipe evaporator temperature, unit: degC, low: 0, high: 1200,
     noise: 0.5, uncertainty: 1, address: {node: "s=evaporator_temp", offset: 14}}
  - {name: condenser_temp, description: Heat-pipe condenser temperature, unit: degC, low: 0, high: 1200,
     noise: 0.5, uncertainty: 1, address: {node: "s=condenser_temp", offset: 16}}
  - {name: outlet_temp, description: Air leaving the heat exchanger, unit: degC, low: 0, high: 1200,
     noise: 0.8, uncertainty: 1, address: {node: "s=outlet_temp", offset: 18}}
  - {name: air_flow, description: Air flow, unit: kg/s, low: 0, high: 1.5,
     noise: 0.004, uncertainty: 0.004, address: {node: "s=air_flow", offset: 20}}
  - {name: electric_power, description: Generator output, unit: kW, low: -10, high: 150,
     noise: 0.3, uncertainty: 0.3, address: {node: "s=electric_power", offset: 22}}
  - {name: inlet_temp, description: Air entering the heat exchanger, unit: degC, low: 0, high: 400,
     noise: 0.4, uncertainty: 0.5, address: {node: "s=inlet_temp", offset: 24}}
  - {name: pressure_drop, description: Across the heat exchanger, unit: kPa, low: 0, high: 10,
     noise: 0.03, uncertainty: 0.03, address: {node: "s=pressure_drop", offset: 26}}

setpoints:
  - {name: power_demand, description: Reactor power, unit: kW, low: 0, high: 400,
     rate_per_s: 1, address: {node: "s=power_demand", offset: 28}}
  - {name: air_demand, description: Air flow, unit: kg/s, low: 0.2, high: 1.2,
     rate_per_s: 0.0025, increase: none, address: {node: "s=air_demand", offset: 30}}
  - {name: generator_on, description: 1 closes the breaker, unit: "1", low: 0, high: 1,
     discrete: true, address: {node: "s=generator_on", offset: 32, type: uint16}}
