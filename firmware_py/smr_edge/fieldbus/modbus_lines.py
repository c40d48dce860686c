"""Modbus connections that pair each reply with its own request, over TCP or a serial line.

pymodbus frames the messages. Its client is not used: after one late reply it hands each later request the
previous one's data, and it accepts replies that are too short.
"""

import asyncio
import logging
from collections.abc import Callable
from typing import Self, cast

from pymodbus.framer.base import FramerBase, FramerRTU, FramerSocket
from pymodbus.transport.serialtransport import create_serial_connection

from smr_edge.config.fieldbus import Device
from smr_edge.fieldbus.session import TIMEOUT_S, LinkError, reset

_RTU_TIMEOUT_S = 0.2  # short, because the other devices on the line wait meanwhile
_QUIET_S = 0.02  # longer than the 16 ms for which USB adapters hold bytes back
_BITS_PER_BYTE = 11
_LONGEST_FRAME_BYTES = 260

Fits = Callable[[bytes], bool]

# The link reports an outage once; the library would log each garbled byte.
logging.getLogger("pymodbus").setLevel(logging.CRITICAL)


class Line(asyncio.Protocol):
    """One request at a time. A message is the unit id, the function code and the data."""

    def __init__(self, framer: FramerBase) -> None:
        self._framer = framer
        self._loop = asyncio.get_running_loop()
        self._turn = asyncio.Lock()
        self._buffer = b""
        self._reply: asyncio.Future[bytes] | None = None
        self._transaction = 0
        self._fits: Fits = bool
        self._transport: asyncio.Transport
        self.broken: str | None = None

    def connection_lost(self, exc: Exception | None) -> None:
        self._fail("the connection was closed")

    def data_received(self, data: bytes) -> None:
        self._buffer = (self._buffer + data)[-2 * _LONGEST_FRAME_BYTES :]
        while self._buffer:
            used, _, transaction, message = self._framer.intern_decode(self._buffer)
            if not used:
                return
            self._buffer = self._buffer[used:]
            # Some gateways answer with transaction 0. That is safe, as no connection outlives a timeout.
            ours = transaction in (self._transaction, 0) and self._fits(message)
            if ours and self._reply and not self._reply.done():
                self._reply.set_result(message)
            else:
                self._stray()

    async def ask(self, request: bytes, fits: Fits, timeout_s: float) -> bytes:
        """Send a request and return the reply that fits it."""
        async with self._turn:
            await self._before_request()
            if self.broken:
                raise LinkError(self.broken)
            self._transaction = self._framer.next_transaction_id(self._transaction)
            self._fits, self._reply = fits, self._loop.create_future()
            self._transport.write(self._framer.intern_encode(request, self._transaction))
            timer = self._loop.call_later(
                timeout_s, self._abandon, f"no fitting reply within {timeout_s:.2g} s"
            )
            try:
                return await self._reply
            finally:
                timer.cancel()
                self._reply = None

    def release(self) -> None:
        """A session has finished with the line."""
        raise NotImplementedError

    async def _before_request(self) -> None:
        pass

    def _stray(self) -> None:
        pass

    def _abandon(self, cause: str) -> None:
        if self._reply and not self._reply.done():
            self._reply.set_exception(LinkError(cause))

    def _fail(self, cause: str) -> None:
        self.broken = self.broken or cause
        self._abandon(cause)


class TcpLine(Line):
    @classmethod
    async def open(cls, device: Device) -> Self:
        line = cls(FramerSocket(False, None))
        async with asyncio.timeout(timeout_s(device)):
            _, host, port = device.endpoint
            line._transport, _ = await line._loop.create_connection(lambda: line, host, port)
        return line

    def release(self) -> None:
        self._fail("the connection was closed")
        reset(self._transport)

    def _stray(self) -> None:
        self._fail("a reply did not fit its request")

    def _abandon(self, cause: str) -> None:
        # The late reply must meet no other request, not even one that is already waiting for its turn.
        self.broken = self.broken or cause
        super()._abandon(cause)


class SerialLine(Line):
    """A serial port, shared by the devices on it. Replies that do not fit are skipped."""

    def __init__(self, baud: int) -> None:
        super().__init__(FramerRTU(False, None))
        self._frame_gap_s = max(3.5 * _BITS_PER_BYTE / baud, 0.00175)
        self._heard_s = self._loop.time()
        self._unsettled = True
        self._users = 0

    @classmethod
    async def open(cls, device: Device, ports: dict[str, "SerialLine"]) -> "SerialLine":
        path = device.endpoint.host
        if path not in ports or ports[path].broken:
            line = cls(device.baud)
            transport, _ = await create_serial_connection(
                line._loop, lambda: line, path, device.baud, 8, device.parity[0].upper(), device.stop_bits
            )
            line._transport, ports[path] = transport, line
        ports[path]._users += 1
        await asyncio.sleep(0)  # the transport starts to read on the loop's next turn
        return ports[path]

    def data_received(self, data: bytes) -> None:
        self._heard_s = self._loop.time()
        super().data_received(data)

    def release(self) -> None:
        self._users -= 1
        self._unsettled = True
        if not self._users:
            self._fail("the port was closed")
            cast(asyncio.BaseTransport, self._transport).close()

    async def _before_request(self) -> None:
        quiet_s = max(_QUIET_S, self._frame_gap_s) if self._unsettled else self._frame_gap_s
        give_up_s = self._loop.time() + TIMEOUT_S
        while (wait_s := self._heard_s + quiet_s - self._loop.time()) > 0:
            if self._loop.time() > give_up_s:
                raise LinkError("the serial line never falls silent")
            await asyncio.sleep(wait_s)
        self._buffer, self._unsettled = b"", False

    def _stray(self) -> None:
        self._unsettled = True


def timeout_s(device: Device) -> float:
    """How long a reply may take, not counting its time on a serial line."""
    return device.timeout_s or (_RTU_TIMEOUT_S if device.endpoint.protocol == "rtu" else TIMEOUT_S)


def byte_time_s(device: Device) -> float:
    return _BITS_PER_BYTE / device.baud if device.endpoint.protocol == "rtu" else 0.0
