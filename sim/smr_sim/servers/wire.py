"""The connections between a server and its clients, which is where link faults act."""

import asyncio
import math
import random
import socket
from collections import deque
from collections.abc import Callable
from typing import Any, cast

from smr_edge.core.errors import InputError

_MOST_CONNECTIONS = 64
_MOST_DELAYED = 256  # replies held back on one connection


class Wire:
    """The link faults in force, which act on all connections: delay, loss, or a cut."""

    def __init__(self, seed: int = 0) -> None:
        self.delay_s = 0.0
        self.loss = 0.0
        self.cut = False
        # In sped-up time a client cannot wait for its deadline to pass, so a reply
        # that would miss the deadline breaks the connection instead.
        self.deadline_s = math.inf
        self.random = random.Random(seed)
        self.connections: set[WireConnection] = set()

    def disconnect(self) -> None:
        for connection in list(self.connections):
            connection.abort()


class WireConnection(asyncio.Protocol):
    """Applies the wire's faults to one connection.

    It is the protocol of a socket or serial port, and the transport of the server library's protocol.
    """

    def __init__(self, wire: Wire, make_protocol: Callable[[], Any], serial: bool = False) -> None:
        self._wire, self._make_protocol, self._serial = wire, make_protocol, serial
        self._protocol: Any = None
        self._transport: asyncio.Transport
        self._delayed: deque[tuple[float, bytes]] = deque()
        self._timer: asyncio.TimerHandle | None = None

    def __getattr__(self, name: str) -> Any:
        if name == "_transport":  # uvloop looks for optional methods before there is a connection
            raise AttributeError(name)
        return getattr(self._transport, name)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        """Start the server library's protocol, unless the wire is cut or there are too many connections."""
        self._transport = cast(asyncio.Transport, transport)
        if not self._serial and (self._wire.cut or len(self._wire.connections) >= _MOST_CONNECTIONS):
            self._transport.abort()
            return
        self._wire.connections.add(self)
        self._protocol = self._make_protocol()
        self._protocol.connection_made(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._wire.connections.discard(self)
        if self._timer:
            self._timer.cancel()
        if self._protocol:
            self._protocol.connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if not self._wire.cut:
            self._protocol.data_received(data)

    def pause_writing(self) -> None:
        self.abort()  # a client that asks and never listens would fill the memory

    def abort(self) -> None:
        if not self._serial:
            self._transport.abort()

    def write(self, data: bytes) -> None:
        """Send a reply now, later or not at all, as the wire's faults demand."""
        wire = self._wire
        lost = wire.cut or (wire.loss and wire.random.random() < wire.loss)
        if (lost and wire.deadline_s < math.inf) or wire.delay_s > wire.deadline_s:
            self.abort()
        elif lost or len(self._delayed) >= _MOST_DELAYED or self._transport.is_closing():
            return
        elif wire.delay_s or self._delayed:
            self._delayed.append((asyncio.get_running_loop().time() + wire.delay_s, data))
            if not self._timer:
                self._deliver()
        else:
            self._transport.write(data)

    def _deliver(self) -> None:
        loop = asyncio.get_running_loop()
        while self._delayed and self._delayed[0][0] <= loop.time():
            self._transport.write(self._delayed.popleft()[1])
        self._timer = loop.call_at(self._delayed[0][0], self._deliver) if self._delayed else None


def bind(host: str, port: int) -> socket.socket:
    """A listening socket, or an InputError that says why there is none."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        cause = str(error.args[-1]).partition(" (while")[0].lower()
        raise InputError(f"cannot listen on {host}, port {port}: {cause}") from None


async def accept(listener: socket.socket, wire: Wire, make_protocol: Callable[[], Any]) -> asyncio.Server:
    """Serve each connection on `listener` with a new protocol, subject to the wire's faults."""
    # Accepted sockets inherit this; without it a second small reply waits for the first one's ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return await asyncio.get_running_loop().create_server(
        lambda: WireConnection(wire, make_protocol), sock=listener
    )
