# A heated tank, as small as a controller in autonomous authority can be.
# Nothing here meets a wire, so the addresses are only labels.
period_s: 1
plant:
  name: Tank
  identity: 7
  devices: {tank: {url: "opc.tcp://127.0.0.1:4840", namespace: "urn:tank"}}
  handshake:
    identity: {node: identity}
    remote: {node: remote}
    controller_id: {node: controller_id}
    heartbeat: {node: heartbeat}
  channels:
    - {name: temperature_c, unit: degC, low: 0, high: 120, address: {node: temperature}}
  setpoints:
    - {name: demand_c, unit: degC, low: 20, high: 90, rate_per_s: 0.5, address: {node: demand}}
graph:
  nodes:
    cold: {setpoints: {demand_c: 20}, arrive: {temperature_c: {min: 19, max: 21}}}
    warm: {setpoints: {demand_c: 50}, arrive: {temperature_c: {min: 49, max: 51}}}
    hot: {setpoints: {demand_c: 80}, arrive: {temperature_c: {min: 79, max: 81}}}
  edges:
    - {from: cold, to: warm, time: 100, energy: 1, overshoot: 0}
    - {from: warm, to: hot, time: 100, energy: 2, overshoot: 0}
    - {from: hot, to: cold, time: 160, energy: 0, overshoot: 0}
guard:
  fresh: [temperature_c]
  run_back: {demand_c: 50}
  shutdown: {demand_c: 20}
