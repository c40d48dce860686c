"""The listening socket. It bounds the connections, so that clients cannot use up the box's descriptors."""

import asyncio
import ipaddress
import os
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress

from smr_edge.config.api import Tls
from smr_edge.core.errors import InputError, OperationError

MOST_CONNECTIONS = 256
IDLE_S = 30.0
_HANDSHAKE_S = 10.0
_ACCEPT_PAUSE_S = 0.002  # at most 500 new connections a second


def encryption(tls: Tls) -> ssl.SSLContext:
    """The server's TLS context, or an InputError if its files cannot be used."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    load_certificate(context, tls, "api.tls")
    return context


def load_certificate(context: ssl.SSLContext, tls: Tls, place: str) -> None:
    """Give a context our certificate and key. `place` is where the configuration names them."""
    try:
        context.load_cert_chain(tls.certificate, tls.key, password=b"")
    except OSError as error:
        raise InputError(
            f"{place}: {tls.certificate} and {tls.key} are not a PEM certificate "
            f"and its unencrypted key: {error.strerror}"
        ) from None


def _local_authority(host: str, port: int) -> str:
    """How a program on the box reaches a server that is bound to `host`."""
    address = ipaddress.ip_address(host)
    if address.version == 6:
        return f"[{'::1' if address.is_unspecified else host}]:{port}"
    return f"{'127.0.0.1' if address.is_unspecified else host}:{port}"


class Listener:
    """A bound socket, and the connections that it has accepted."""

    def __init__(self, host: str, port: int, tls: Tls | None = None, idle_s: float = IDLE_S) -> None:
        self._tls = encryption(tls) if tls else None
        self._idle_s = idle_s
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family)
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            raise OperationError(f"cannot listen on {host} port {port}: {cause}; choose another") from None
        self._socket.setblocking(False)
        self.authority = _local_authority(host, self._socket.getsockname()[1])
        self._open: dict[int, tuple[float, socket.socket]] = {}  # by descriptor, the longest idle first

    def close(self) -> None:
        self._socket.close()

    def touch(self, descriptor: int) -> None:
        """Note that the connection with this file descriptor has just sent a whole request."""
        if entry := self._open.pop(descriptor, None):
            self._open[descriptor] = (time.monotonic(), entry[1])

    def drop_idle(self) -> None:
        """Close connections that have been idle too long, and the longest idle one if there are too many.

        Stalled clients can therefore not lock an operator out.
        """
        self._open = {key: entry for key, entry in self._open.items() if entry[1].fileno() >= 0}
        for descriptor, (active_s, connection) in list(self._open.items()):
            if len(self._open) < MOST_CONNECTIONS and time.monotonic() - active_s < self._idle_s:
                break
            del self._open[descriptor]
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def hang_up(self) -> None:
        """Close every connection."""
        self._idle_s = 0.0
        self.drop_idle()

    async def accept(self, protocol: Callable[[], asyncio.Protocol]) -> None:
        """Accept connections until cancelled, and serve each with a new `protocol`."""
        loop = asyncio.get_running_loop()
        async with asyncio.TaskGroup() as handshakes:
            while True:
                with suppress(OSError):
                    connection, _ = await loop.sock_accept(self._socket)
                    self.drop_idle()
                    self._open[connection.fileno()] = (time.monotonic(), connection)
                    handshakes.create_task(self._adopt(connection, protocol))
                await asyncio.sleep(_ACCEPT_PAUSE_S)

    async def _adopt(self, connection: socket.socket, protocol: Callable[[], asyncio.Protocol]) -> None:
        with suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await asyncio.get_running_loop().connect_accepted_socket(
                protocol, connection, ssl=self._tls, ssl_handshake_timeout=_HANDSHAKE_S if self._tls else None
            )
