"""The plant's side of a cycle: frames in and commands out, over OPC UA and Modbus."""
