"""Modbus connections that pair each reply with its own request, over TCP or a serial line.

pymodbus frames the messages. Its client is not used: after one late reply it hands each later request the
previous one's data, and it accepts replies that are too short.
"""

import asyncio
import logging
import time
from typing import cast

from pymodbus.framer.base import FramerBase, FramerRTU, FramerSocket

from smr_edge.fieldbus.modbus_messages import (
    GATEWAY_EXCEPTIONS,
    ModbusExceptionError,
    ModbusRequest,
    describe_exception,
    exception_code,
)
from smr_edge.fieldbus.session import TIMEOUT_S, LinkError, reset

_QUIET_S = 0.02  # longer than the 16 ms for which USB adapters hold bytes back
_LONGEST_FRAME_BYTES = 260
_SHORTEST_SLEEP_S = 0.001  # uvloop rounds a sleep to milliseconds, so a shorter one would spin

# A unit that does not answer keeps the others on its line waiting. It is tried again after seven times
# that wait, within these limits, so that it takes about an eighth of the line's time.
_RETRY_PER_WAIT = 7
_SHORTEST_RETRY_S = 0.4
_LONGEST_RETRY_S = 10.0

# The link reports an outage once; the library would log each garbled byte.
logging.getLogger("pymodbus").setLevel(logging.CRITICAL)


class Line(asyncio.Protocol):
    """A TCP connection or a serial port, with one request at a time for all the units on it."""

    def __init__(self, framer: FramerBase, pause_s: float, serial: bool) -> None:
        self.broken: str | None = None  # why the line can no longer be used
        self.transport: asyncio.Transport
        self._framer = framer
        self._pause_s = pause_s  # the least silence before a request
        self._serial = serial
        self._loop = asyncio.get_running_loop()
        self._turn = asyncio.Lock()
        self._units: list[int] = []  # the unit of each session on the line
        self._silent_units: set[int] = set()  # those that have timed out since the last reply from any
        self._buffer = b""
        self._heard_s = time.monotonic()
        self._transaction = 0
        self._awaited: tuple[ModbusRequest, asyncio.Future[bytes]] | None = None

    def join(self, unit_id: int) -> None:
        """A session begins to use the line."""
        self._units.append(unit_id)

    def leave(self, unit_id: int) -> None:
        """A session has finished with the line. The last one closes it."""
        self._units.remove(unit_id)
        if not self._units:
            self.close("the connection was closed")

    def close(self, cause: str) -> None:
        """Close the line for all its units. Their requests then fail with `cause`."""
        if self.broken:
            return
        self._mark_broken(cause)
        if self._serial:
            cast(asyncio.BaseTransport, self.transport).close()
        else:
            reset(self.transport)

    async def ask(self, request: ModbusRequest, time_limit_s: float) -> bytes:
        """Send a request and return its normal reply, or raise a ModbusExceptionError or a LinkError."""
        async with self._turn:
            await self._wait_for_silence()
            if self.broken:
                raise LinkError(self.broken)
            sent_s = time.monotonic()
            reply = await self._exchange(request, time_limit_s)
        code = exception_code(reply)
        if code is None:
            return reply
        if code in GATEWAY_EXCEPTIONS:
            cause = f"unit {reply[0]} does not answer behind the gateway: {describe_exception(code)}"
            shared = self._has_answering_neighbour(reply[0])
            raise LinkError(cause, _retry_s(time.monotonic() - sent_s if shared else 0.0))
        raise ModbusExceptionError(code)

    def connection_lost(self, exc: Exception | None) -> None:
        self._mark_broken("the connection was closed")

    def data_received(self, data: bytes) -> None:
        self._heard_s = time.monotonic()
        self._buffer = (self._buffer + data)[-2 * _LONGEST_FRAME_BYTES :]
        self._take_frames()

    async def _exchange(self, request: ModbusRequest, time_limit_s: float) -> bytes:
        reply: asyncio.Future[bytes] = self._loop.create_future()
        self._awaited = request, reply
        self._transaction = self._framer.next_transaction_id(self._transaction)
        self._send(self._framer.intern_encode(request.message, self._transaction), request)
        timer = self._loop.call_later(time_limit_s, self._time_out, request, reply, time_limit_s)
        try:
            return await reply
        finally:
            timer.cancel()
            self._awaited = None

    def _send(self, frame: bytes, request: ModbusRequest) -> None:
        self.transport.write(frame)

    def _take_frames(self) -> None:
        while self._buffer:
            used, _, transaction, message = self._framer.intern_decode(self._buffer)
            if not used:
                return
            self._buffer = self._buffer[used:]
            self._frame_received(transaction, message)

    def _deliver(self, message: bytes) -> bool:
        """Hand a message to the request that waits for it. False if there is none that it fits."""
        if self._awaited is None:
            return False
        request, reply = self._awaited
        if reply.done() or not request.fits(message):
            return False
        reply.set_result(message)
        self._silent_units.clear()
        return True

    def _time_out(self, request: ModbusRequest, reply: "asyncio.Future[bytes]", time_limit_s: float) -> None:
        if reply.done():
            return
        unit_id = request.message[0]
        self._silent_units.add(unit_id)
        shared = self._has_answering_neighbour(unit_id)
        cause = f"no fitting reply within {time_limit_s:.2g} s"
        reply.set_exception(LinkError(cause, _retry_s(time_limit_s) if shared else None))
        # A TCP connection stays open only for the sake of other units. An unanswered write always
        # resets it, because the write may still be on its way.
        keep_open = shared and not request.writes and self._recognises_late_replies()
        if not (self._serial or keep_open):
            self.close(f"the connection was reset, as unit {unit_id} gave {cause}")

    def _has_answering_neighbour(self, unit_id: int) -> bool:
        return bool(set(self._units) - self._silent_units - {unit_id})

    def _mark_broken(self, cause: str) -> None:
        self.broken = self.broken or cause
        if self._awaited and not self._awaited[1].done():
            self._awaited[1].set_exception(LinkError(cause))

    async def _wait_for_silence(self) -> None:
        if self._pause_s:
            await self._wait_until_silent_for(self._pause_s)

    async def _wait_until_silent_for(self, silence_s: float) -> None:
        give_up_s = time.monotonic() + silence_s + TIMEOUT_S
        while (wait_s := self._heard_s + silence_s - time.monotonic()) > 0:
            if time.monotonic() > give_up_s:
                raise LinkError("the line never falls silent")
            await asyncio.sleep(max(wait_s, _SHORTEST_SLEEP_S))

    def _frame_received(self, transaction: int, message: bytes) -> None:
        raise NotImplementedError

    def _recognises_late_replies(self) -> bool:
        """Whether a reply that comes after its timeout cannot be taken for another request's."""
        raise NotImplementedError


class TcpLine(Line):
    """Modbus TCP, in which a reply carries its request's transaction id."""

    def __init__(self, pause_s: float) -> None:
        super().__init__(FramerSocket(False, None), pause_s, serial=False)
        self._returns_ids = False  # some gateways answer every request with transaction 0

    def _frame_received(self, transaction: int, message: bytes) -> None:
        if self._returns_ids and transaction != self._transaction:
            return  # a late reply
        if transaction not in (self._transaction, 0):
            self.close("a reply did not fit its request")
        elif self._deliver(message):
            self._returns_ids = transaction != 0
        elif not self._returns_ids or (self._awaited and not self._awaited[1].done()):
            self.close("a reply did not fit its request")

    def _recognises_late_replies(self) -> bool:
        return self._returns_ids


class RtuLine(Line):
    """RTU frames, on a serial port or through a serial server. Frames that fit no request are skipped.

    Some RS-485 adapters hear what they send. The line learns that from its reads, whose replies differ
    from their requests. It could not from a function 6 write, whose echo looks exactly like its reply.
    """

    def __init__(self, pause_s: float, serial: bool) -> None:
        super().__init__(FramerRTU(False, None), pause_s, serial)
        self._disturbed = True  # the rest of an unwanted frame may still be arriving
        self._echoes: bool | None = None  # None until a read has shown it
        self._possible_echo = b""  # the frame just sent, until it has been heard or ruled out
        self._learning = False  # the request under way is a read

    def leave(self, unit_id: int) -> None:
        self._disturbed = True
        super().leave(unit_id)

    async def _wait_for_silence(self) -> None:
        await self._wait_until_silent_for(max(_QUIET_S, self._pause_s) if self._disturbed else self._pause_s)
        self._buffer, self._disturbed = b"", False

    def _send(self, frame: bytes, request: ModbusRequest) -> None:
        self._learning = not request.writes
        self._possible_echo = frame if self._learning or self._echoes else b""
        self.transport.write(frame)

    def _take_frames(self) -> None:
        if echo := self._possible_echo:
            # An adapter may add a stray byte as it switches direction, so the echo is searched for. On a
            # line that is known not to echo, the same bytes inside a reply are data.
            start = self._buffer.find(echo, 0, len(echo) if self._echoes is False else None)
            if start >= 0:
                self._buffer = self._buffer[start + len(echo) :]
                self._possible_echo, self._echoes = b"", True
            elif self._echoes is not False and echo.startswith(self._buffer):
                return  # the rest of the echo is still to come
        super()._take_frames()

    def _frame_received(self, transaction: int, message: bytes) -> None:
        if not self._deliver(message):
            self._disturbed = True
        elif self._learning and self._possible_echo and self._echoes is None:
            self._echoes = False

    def _recognises_late_replies(self) -> bool:
        # A reply names its unit, and that unit's next session begins by flushing late replies.
        return True


def _retry_s(waited_s: float) -> float:
    return min(max(_RETRY_PER_WAIT * waited_s, _SHORTEST_RETRY_S), _LONGEST_RETRY_S)
