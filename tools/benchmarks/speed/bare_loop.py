"""The least that a controller could do: one batched read and one inference in each period.

`python -m benchmarks.speed.bare_loop SETTINGS` takes a JSON object from `peers.bare_loop`.
"""

import asyncio
import json
import struct
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from smr_edge.bundles.network import Network

Reader = Callable[[], Awaitable[Sequence[float]]]


async def _modbus(settings: dict[str, Any]) -> Reader:
    from pymodbus.client import AsyncModbusTcpClient

    client = AsyncModbusTcpClient("127.0.0.1", port=urlsplit(settings["url"]).port or 0)
    await client.connect()
    count = len(settings["nodes"])

    async def read() -> Sequence[float]:
        reply = await client.read_holding_registers(settings["offset"], count=2 * count)
        return struct.unpack(f">{count}f", struct.pack(f">{2 * count}H", *reply.registers))

    return read


async def _opcua(settings: dict[str, Any]) -> Reader:
    from asyncua import Client

    client = Client(settings["url"])
    await client.connect()
    index = await client.get_namespace_index(settings["namespace"])
    nodes = [client.get_node(f"ns={index};{node}") for node in settings["nodes"]]
    return lambda: client.read_values(nodes)


async def _scan(settings: dict[str, Any]) -> None:
    network = Network(Path(settings["network"]).read_bytes())
    row = np.zeros((1, settings["features"]), np.float32)
    read = await (_opcua if settings["url"].startswith("opc") else _modbus)(settings)
    due_s = time.monotonic()
    while True:
        values = await read()
        row[0, : len(values)] = values
        network(row)
        due_s += settings["period_s"]
        await asyncio.sleep(due_s - time.monotonic())


if __name__ == "__main__":
    asyncio.run(_scan(json.loads(sys.argv[1])))
