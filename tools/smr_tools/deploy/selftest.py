"""Reads one value over each protocol, from a server of its own on loopback. The installer runs this.

It shows that the installed libraries are complete for this Python. It contacts no device of the plant.
"""

import asyncio
import importlib
import logging
import sys

_LOOPBACK = "127.0.0.1"
_VALUE = 1234
_LIMIT_S = 300  # a small board takes long to build an OPC UA server's address space


async def read_over_modbus() -> int:
    """Start a Modbus server on loopback, and read its one register."""
    from pymodbus.client import AsyncModbusTcpClient
    from pymodbus.server import ModbusTcpServer
    from pymodbus.simulator import DataType, SimData, SimDevice

    device = SimDevice(1, [SimData(0, values=_VALUE, datatype=DataType.REGISTERS)])
    server = ModbusTcpServer(device, address=(_LOOPBACK, 0))
    await server.serve_forever(background=True)
    try:
        port = server.transport.sockets[0].getsockname()[1]  # type: ignore[attr-defined]
        async with AsyncModbusTcpClient(_LOOPBACK, port=port, timeout=_LIMIT_S) as client:
            return (await client.read_holding_registers(0)).registers[0]
    finally:
        await server.shutdown()


async def read_over_opcua() -> int:
    """Start an OPC UA server on loopback, and read its one variable."""
    from asyncua import Client, Server, ua

    server = Server()
    await server.init()
    server.set_endpoint(f"opc.tcp://{_LOOPBACK}:0")
    server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
    variable = await server.nodes.objects.add_variable(1, "value", _VALUE)
    async with server, Client(f"opc.tcp://{_LOOPBACK}:{server.bserver.port}", timeout=_LIMIT_S) as client:
        return await client.get_node(variable.nodeid).read_value()


def main() -> None:
    """Exit with a message if either protocol does not work."""
    logging.disable(logging.WARNING)
    for protocol, driver, read in (
        ("Modbus", "smr_edge.fieldbus.modbus", read_over_modbus),
        ("OPC UA", "smr_edge.fieldbus.opcua", read_over_opcua),
    ):
        try:
            importlib.import_module(driver)
            value = asyncio.run(asyncio.wait_for(read(), _LIMIT_S))
        except Exception as error:
            sys.exit(f"{protocol} does not work on loopback with the new libraries: {error!r}")
        if value != _VALUE:
            sys.exit(f"{protocol} read {value} on loopback, where the server holds {_VALUE}")


if __name__ == "__main__":
    main()
