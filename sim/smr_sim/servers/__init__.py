"""A simulated plant behind OPC UA and Modbus, as its PLC would show it."""
