"""What a link needs of a protocol: one connection's worth of reads and writes."""

import asyncio
import socket
import struct
from collections.abc import Awaitable, Callable, Mapping
from typing import Protocol

TIMEOUT_S = 1.0


class LinkError(Exception):
    """The connection can no longer be trusted and must be opened again."""


class Session(Protocol):
    """One connection. Points are known by their position in the link's list, and numbers are raw."""

    refusals: dict[int, str]  # why a point was NaN in the latest read

    async def read(self) -> list[float]:
        """Every point; NaN where the device refused or flagged it."""

    async def write(self, values: Mapping[int, float]) -> dict[int, str]:
        """Write in the order given, and return why each refused point was refused."""

    async def close(self, healthy: bool) -> None:
        """Take leave of a healthy peer; otherwise drop the connection at once."""


Opener = Callable[[], Awaitable[Session]]


def reset(transport: asyncio.Transport) -> None:
    """Drop a TCP connection with whatever it has not delivered, so that no old write arrives later."""
    if not transport.is_closing():
        linger = struct.pack("ii", 1, 0)
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        transport.abort()
