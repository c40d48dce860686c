"""What a link needs of a protocol: the reads and writes of one connection."""

import asyncio
import socket
import struct
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple, Protocol

TIMEOUT_S = 1.0


class LinkError(Exception):
    """The session can no longer be trusted and must be opened again.

    `retry_s`, if given, replaces the usual back-off when the next session fails in the same way.
    """

    def __init__(self, cause: str, retry_s: float | None = None) -> None:
        super().__init__(cause)
        self.retry_s = retry_s


class RequestRefusedError(Exception):
    """The device refused a whole request. The session is still good."""


class WriteTarget(NamedTuple):
    """What a device says about a point that is to be written."""

    type_name: str
    lowest: float  # the raw numbers that its type holds
    highest: float
    whole: bool  # it holds whole numbers only
    refusal: str | None  # why the device would refuse every write


class DeviceSession(Protocol):
    """One connection. Numbers are raw, and a point is known by its slot: its position in the link's tags."""

    refusals: dict[int, str]  # why a point was NaN in the latest read
    write_targets: dict[int, WriteTarget]  # empty where the protocol does not describe its points

    async def read(self) -> list[float]:
        """Read every point. One that the device refused or flagged is NaN."""

    async def write(self, values: Mapping[int, float]) -> dict[int, str]:
        """Write in the order given, and return why each refused point was refused."""

    async def close(self) -> None:
        """End the session. This returns soon even if the peer is silent."""


Opener = Callable[[], Awaitable[DeviceSession]]


def reset(transport: asyncio.Transport) -> None:
    """Drop a TCP connection with whatever it has not delivered, so that no old write arrives later."""
    if not transport.is_closing():
        linger = struct.pack("ii", 1, 0)
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        transport.abort()
