# The Tennessee Eastman process's 41 measurements, its nine moving valves and three set points, on OPC UA and Modbus.
# The names are tep-studio's. Each noise is that of its own instruments.
version: 2
name: Tennessee Eastman process
identity: 199317

devices:
  plc:
    url: modbus://127.0.0.1:5020
    namespace: urn:smr-edge:tennessee-eastman
    life_counter: {node: "s=life_counter", offset: 3, type: uint16}

handshake:
  identity: {node: "s=identity", offset: 0, type: uint32}
  remote: {node: "s=remote", offset: 2, type: uint16}
  clock: {node: "s=clock", offset: 4, type: uint32}
  clock_tick_s: 0.1
  controller_id: {node: "s=controller_id", offset: 113, type: uint16}
  heartbeat: {node: "s=heartbeat", offset: 114, type: uint16}

channels:
  - {name: running, description: The process is running, unit: "1", low: 0, high: 1,
     discrete: true, address: {node: "s=running", offset: 6, type: uint16}}
  - {name: tripped, description: Its own protection has stopped it, unit: "1", low: 0, high: 1,
     discrete: true, address: {node: "s=tripped", offset: 7, type: uint16}}
  - {name: feed_A_flow, description: XMEAS1, unit: kscmh, low: 0, high: 1.2,
     noise: 0.0012, address: {node: "s=XMEAS1", offset: 8}}
  - {name: feed_D_flow, description: XMEAS2, unit: kg/h, low: 0, high: 6000,
     noise: 18, address: {node: "s=XMEAS2", offset: 10}}
  - {name: feed_E_flow, description: XMEAS3, unit: kg/h, low: 0, high: 9000,
     noise: 22, address: {node: "s=XMEAS3", offset: 12}}
  - {name: feed_AC_flow, description: XMEAS4, unit: kscmh, low: 0, high: 16,
     noise: 0.05, address: {node: "s=XMEAS4", offset: 14}}
  - {name: recycle_flow, description: XMEAS5, unit: kscmh, low: 0, high: 50,
     noise: 0.2, address: {node: "s=XMEAS5", offset: 16}}
  - {name: reactor_feed_flow, description: XMEAS6, unit: kscmh, low: 0, high: 70,
     noise: 0.21, address: {node: "s=XMEAS6", offset: 18}}
  - {name: reactor_pressure, description: XMEAS7, unit: kPa, low: 2000, high: 3600,
     noise: 0.3, address: {node: "s=XMEAS7", offset: 20}}
  - {name: reactor_level, description: XMEAS8, unit: "%", low: -50, high: 150,
     noise: 0.5, address: {node: "s=XMEAS8", offset: 22}}
  - {name: reactor_temperature, description: XMEAS9, unit: degC, low: 0, high: 200,
     noise: 0.01, address: {node: "s=XMEAS9", offset: 24}}
  - {name: purge_flow, description: XMEAS10, unit: kscmh, low: 0, high: 1.2,
     noise: 0.0017, address: {node: "s=XMEAS10", offset: 26}}
  - {name: separator_temperature, description: XMEAS11, unit: degC, low: 0, high: 200,
     noise: 0.01, address: {node: "s=XMEAS11", offset: 28}}
  - {name: separator_level, description: XMEAS12, unit: "%", low: -50, high: 150,
     noise: 1, address: {node: "s=XMEAS12", offset: 30}}
  - {name: separator_pressure, description: XMEAS13, unit: kPa, low: 2000, high: 3600,
     noise: 0.3, address: {node: "s=XMEAS13", offset: 32}}
  - {name: separator_underflow, description: XMEAS14, unit: m3/h, low: 0, high: 70,
     noise: 0.125, address: {node: "s=XMEAS14", offset: 34}}
  - {name: stripper_level, description: XMEAS15, unit: "%", low: -50, high: 150,
     noise: 1, address: {node: "s=XMEAS15", offset: 36}}
  - {name: stripper_pressure, description: XMEAS16, unit: kPa, low: 2000, high: 3600,
     noise: 0.3, address: {node: "s=XMEAS16", offset: 38}}
  - {name: stripper_underflow, description: XMEAS17, unit: m3/h, low: 0, high: 55,
     noise: 0.115, address: {node: "s=XMEAS17", offset: 40}}
  - {name: stripper_temperature, description: XMEAS18, unit: degC, low: 0, high: 200,
     noise: 0.01, address: {node: "s=XMEAS18", offset: 42}}
  - {name: stripper_steam_flow, description: XMEAS19, unit: kg/h, low: 0, high: 600,
     noise: 1.15, address: {node: "s=XMEAS19", offset: 44}}
  - {name: compressor_work, description: XMEAS20, unit: kW, low: 0, high: 600,
     noise: 0.2, address: {node: "s=XMEAS20", offset: 46}}
  - {name: reactor_cooling_water_outlet_temperature_meas, description: XMEAS21, unit: degC, low: 0, high: 200,
     noise: 0.01, address: {node: "s=XMEAS21", offset: 48}}
  - {name: condenser_cooling_water_outlet_temperature, description: XMEAS22, unit: degC, low: 0, high: 200,
     noise: 0.01, address: {node: "s=XMEAS22", offset: 50}}
  - {name: reactor_feed_A_concentration, description: XMEAS23, unit: mol%, low: -1, high: 100,
     noise: 0.25, address: {node: "s=XMEAS23", offset: 52}}
  - {name: reactor_feed_B_concentration, description: XMEAS24, unit: mol%, low: -1, high: 100,
     noise: 0.1, address: {node: "s=XMEAS24", offset: 54}}
  - {name: reactor_feed_C_concentration, description: XMEAS25, unit: mol%, low: -1, high: 100,
     noise: 0.25, address: {node: "s=XMEAS25", offset: 56}}
  - {name: reactor_feed_D_concentration, description: XMEAS26, unit: mol%, low: -1, high: 100,
     noise: 0.1, address: {node: "s=XMEAS26", offset: 58}}
  - {name: reactor_feed_E_concentration, description: XMEAS27, unit: mol%, low: -1, high: 100,
     noise: 0.25, address: {node: "s=XMEAS27", offset: 60}}
  - {name: reactor_feed_F_concentration, description: XMEAS28, unit: mol%, low: -1, high: 100,
     noise: 0.025, address: {node: "s=XMEAS28", offset: 62}}
  - {name: purge_A_concentration, description: XMEAS29, unit: mol%, low: -1, high: 100,
     noise: 0.25, address: {node: "s=XMEAS29", offset: 64}}
  - {name: purge_B_concentration, description: XMEAS30, unit: mol%, low: -1, high: 100,
     noise: 0.1, address: {node: "s=XMEAS30", offset: 66}}
  - {name: purge_C_concentration, description: XMEAS31, unit: mol%, low: -1, high: 100,
     noise: 0.25, address: {node: "s=XMEAS31", offset: 68}}
  - {name: purge_D_concentration, description: XMEAS32, unit: mol%, low: -1, high: 100,
     noise: 0.1, address: {node: "s=XMEAS32", offset: 70}}
  - {name: purge_E_concentration, description: XMEAS33, unit: mol%, low: -1, high: 100,
     noise: 0.25, address: {node: "s=XMEAS33", offset: 72}}
  - {name: purge_F_concentration, description: XMEAS34, unit: mol%, low: -1, high: 100,
     noise: 0.025, address: {node: "s=XMEAS34", offset: 74}}
  - {name: purge_G_concentration, description: XMEAS35, unit: mol%, low: -1, high: 100,
     noise: 0.05, address: {node: "s=XMEAS35", offset: 76}}
  - {name: purge_H_concentration, description: XMEAS36, unit: mol%, low: -1, high: 100,
     noise: 0.05, address: {node: "s=XMEAS36", offset: 78}}
  - {name: stripper_underflow_D_concentration, description: XMEAS37, unit: mol%, low: -1, high: 100,
     noise: 0.01, address: {node: "s=XMEAS37", offset: 80}}
  - {name: stripper_underflow_E_concentration, description: XMEAS38, unit: mol%, low: -1, high: 100,
     noise: 0.01, address: {node: "s=XMEAS38", offset: 82}}
  - {name: stripper_underflow_F_concentration, description: XMEAS39, unit: mol%, low: -1, high: 100,
     noise: 0.01, address: {node: "s=XMEAS39", offset: 84}}
  - {name: stripper_underflow_G_concentration, description: XMEAS40, unit: mol%, low: -1, high: 100,
     noise: 0.5, address: {node: "s=XMEAS40", offset: 86}}
  - {name: stripper_underflow_H_concentration, description: XMEAS41, unit: mol%, low: -1, high: 100,
     noise: 0.5, address: {node: "s=XMEAS41", offset: 88}}
  - {name: d_feed_valve, description: XMV1, unit: "%", low: 0, high: 100,
     noise: 0.05, address: {node: "s=XMV1", offset: 90}}
  - {name: e_feed_valve, description: XMV2, unit: "%", low: 0, high: 100,
     noise: 0.05, address: {node: "s=XMV2", offset: 92}}
  - {name: a_feed_valve, description: XMV3, unit: "%", low: 0, high: 100,
     noise: 0.05, address: {node: "s=XMV3", offset: 94}}
  - {name: ac_feed_valve, description: XMV4, unit: "%", low: 0, high: 100,
     noise: 0.05, address: {node: "s=XMV4", offset: 96}}
  - {name: purge_valve, description: XMV6, unit: "%", low: 0, high: 100,
     noise: 0.05, address: {node: "s=XMV6", offset: 98}}
  - {name: separator_underflow_valve, description: XMV7, unit: "%", low: 0, high: 100,
     noise: 0.05, address: {node: "s=XMV7", offset: 100}}
  - {name: stripper_underflow_valve, description: XMV8, unit: "%", low: 0, high: 100,
     noise: 0.05, address: {node: "s=XMV8", offset: 102}}
  - {name: reactor_cooling_water_valve, description: XMV10, unit: "%", low: 0, high: 100,
     noise: 0.05, address: {node: "s=XMV10", offset: 104}}
  - {name: separator_cooling_water_valve, description: XMV11, unit: "%", low: 0, high: 100,
     noise: 0.05, address: {node: "s=XMV11", offset: 106}}

setpoints:
  # The loops themselves ramp production at no more than 0.00008 m3/h a second.
  - {name: rate_demand, description: Production rate, unit: m3/h, low: 18, high: 25,
     rate_per_s: 0.00008, address: {node: "s=rate_demand", offset: 108}}
  - {name: pressure_demand, description: Reactor pressure, unit: kPa, low: 2600, high: 2850,
     rate_per_s: 0.01, address: {node: "s=pressure_demand", offset: 110}}
  - {name: run_demand, description: 0 stops the process, unit: "1", low: 0, high: 1,
     discrete: true, address: {node: "s=run_demand", offset: 112, type: uint16}}
