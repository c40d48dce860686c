# What the plant shows and accepts. `smr import-tags` adds the points, and keeps what you write here.
version: 2
name: My plant
identity: $identity  # drawn at random; the PLC's identity point must read the same

devices:
  plc:
    url: modbus://127.0.0.1:502  # or opc.tcp://HOST:PORT, or modbus-rtu:///dev/PORT
    order: ABCD  # Modbus: CDAB if the low word comes first
    # namespace: urn:example:plc  # OPC UA: the URI of the nodes' namespace
    life_period_s: 0.1  # how often the PLC's life counter changes
