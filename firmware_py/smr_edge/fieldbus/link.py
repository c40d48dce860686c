"""One device: its connection, the retries, and the identity that permits writes to it."""

import asyncio
import errno
import math
import os
import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from smr_edge.config.plant import PlantConfig, Tag
from smr_edge.core.errors import InputError
from smr_edge.fieldbus.clocks import stale_after_s
from smr_edge.fieldbus.session import DeviceSession, LinkError, Opener, RequestRefusedError
from smr_edge.fieldbus.write_checks import range_problem

if TYPE_CHECKING:
    from smr_edge.fieldbus.modbus_ports import LinePool
    from smr_edge.fieldbus.security import Credentials

FIRST_RETRY_S = 0.05
LONGEST_RETRY_S = 1.5  # with a connect and two scans, readings are back within 3 s of the peer
_PROVEN_READS = 10  # a connection that dies sooner does not reset the back-off


def links_for(plant: PlantConfig, tags: Sequence[Tag] | None = None, speed: float = 1.0) -> list["Link"]:
    """A link for each device that has any of the tags, which by default are all the plant's."""
    try:
        tags = plant.tags() if tags is None else tags
    except ValueError as error:
        raise InputError(f"plant {plant.name}: {error}") from None
    # Sessions read in this order, and a simulator knows the start of a scan by its read of the identity.
    tags = sorted(tags, key=lambda tag: tag.role != "identity")
    groups = {name: [tag for tag in tags if tag.device == name] for name in plant.devices}
    lines = _modbus_lines(plant)
    return [Link(plant, name, group, lines, speed) for name, group in groups.items() if group]


def _modbus_lines(plant: PlantConfig) -> "LinePool | None":
    if all(device.endpoint.protocol == "opcua" for device in plant.devices.values()):
        return None
    # Each protocol is imported where it is needed, because one that is not used should cost no memory.
    from smr_edge.fieldbus.modbus_ports import LinePool

    return LinePool(plant.devices.values())


class Link:
    """Keeps a session with one device open, and opens a new one whenever it fails.

    The waits between attempts are divided by `speed`, for a simulated plant that runs faster than real time.
    """

    def __init__(
        self, plant: PlantConfig, name: str, tags: Sequence[Tag], lines: "LinePool | None", speed: float
    ) -> None:
        self.name, self.device, self.tags = name, plant.devices[name], tags
        self.session: DeviceSession | None = None
        self.credentials: Credentials | None = None
        self.problem = "not connected yet"  # why the latest attempt to connect or to read failed
        self.read_refused = False  # the device refused the latest read, but the session is still open
        self.connects = 0  # the sessions that gave a reading
        self.life_slot = self._slot_of("life_counter", name)
        self.tried = asyncio.Event()  # the first attempt has ended
        self._plant = plant
        self._identity_slot = self._slot_of("identity", name)
        self._heartbeat_slot = self._slot_of("handshake", "heartbeat")
        self._identified: DeviceSession | None = None  # the session in which the identity last matched
        self._heartbeat_problem: str | None = None
        self._open = self._opener(lines)
        self._speed = speed
        self._reads = 0  # in this session
        self._asked_retry_s: float | None = None  # the wait that the latest failure asked for
        self._dropped = asyncio.Event()
        self._connection_task: asyncio.Task[None] | None = None

    def life_limit_s(self, period_s: float) -> float:
        """How long the life counter may stand still."""
        return stale_after_s(max(self.device.life_period_s, self.device.poll_s or 0), period_s)

    def start(self) -> None:
        self._connection_task = asyncio.create_task(self._keep_open(), name=f"link {self.name}")

    async def stop(self) -> None:
        # A library that swallows one cancellation must not keep the link alive.
        while self._connection_task and not self._connection_task.done():
            self._connection_task.cancel()
            await asyncio.wait([self._connection_task], timeout=3.0)

    async def read(self) -> list[float] | None:
        """Raw numbers in the order of the tags, or None if the device gave none. `problem` says why."""
        if (session := self.session) is None:
            return None
        self.read_refused = False
        try:
            values = await session.read()
        except RequestRefusedError as error:
            self.problem, self.read_refused = f"the read was refused: {error}", True
            return None
        except Exception as error:
            self._drop(session, error)
            return None
        self._reads += 1
        if self._reads == 1:
            self.connects += 1
        if self._identity_slot is not None:
            identity = self.tags[self._identity_slot].value(values[self._identity_slot])
            self._identified = session if identity == self._plant.identity else None
        return values

    async def write(self, values: Mapping[int, float]) -> str | None:
        """Write values, in their points' units, to the slots given. Returns what went wrong, if anything."""
        if (session := self.session) is None:
            return "not written: there is no connection"
        if self._identified is not session:
            return f"not written: the identity has not been read as {self._plant.identity} on this connection"
        if self._heartbeat_problem:
            return f"not written: {self._heartbeat_problem}"
        raw = {slot: self.tags[slot].raw(value) for slot, value in values.items()}
        if not all(map(math.isfinite, raw.values())):
            return "not written: a value is not finite"
        try:
            refusals = await session.write(raw)
        except Exception as error:
            self._drop(session, error)
            return f"outcome unknown until it is read back: {_describe(error)}"
        if not refusals:
            return None
        cause = next(iter(refusals.values()))
        return f"refused {', '.join(self.tags[slot].name for slot in refusals)}: {cause}"

    def _slot_of(self, role: str, name: str) -> int | None:
        return next(
            (slot for slot, tag in enumerate(self.tags) if (tag.role, tag.name) == (role, name)), None
        )

    def _opener(self, lines: "LinePool | None") -> Opener:
        addresses = [tag.address for tag in self.tags]
        if lines and self.device.endpoint.protocol != "opcua":
            from smr_edge.fieldbus.modbus import ModbusSession

            return partial(ModbusSession.open, self.device, addresses, lines)
        from smr_edge.fieldbus import opcua, security

        self.credentials = security.Credentials(self.device.security) if self.device.security else None
        written = [slot for slot, tag in enumerate(self.tags) if tag.written]
        return partial(opcua.OpcUaSession.open, self.device, addresses, written, self.credentials)

    def _note_failure(self, error: Exception) -> None:
        self.problem = _describe(error)
        self._asked_retry_s = error.retry_s if isinstance(error, LinkError) else None

    def _drop(self, session: DeviceSession, error: Exception) -> None:
        if session is self.session:
            self.session = None
            self._note_failure(error)
            self._dropped.set()

    async def _keep_open(self) -> None:
        """Open one session after another, waiting longer each time that one fails early."""
        back_off_s = FIRST_RETRY_S
        while True:
            self._reads, began_s = 0, time.monotonic()
            await self._run_session()
            self.tried.set()
            if self._reads >= _PROVEN_READS:
                wait_s = back_off_s = FIRST_RETRY_S
            else:
                back_off_s = min(2 * back_off_s, LONGEST_RETRY_S)
                # An attempt that hung until its timeout has done part of the waiting.
                wait_s = max(back_off_s - (time.monotonic() - began_s), FIRST_RETRY_S)
                if self._asked_retry_s and not self._reads:
                    wait_s = self._asked_retry_s
            await asyncio.sleep(wait_s / self._speed)

    async def _run_session(self) -> None:
        """Open a session, and close it when a read or a write has failed."""
        try:
            session = await self._open()
        except Exception as error:
            self._note_failure(error)
            return
        self._heartbeat_problem = self._check_heartbeat(session)
        self.session = session
        self._dropped.clear()
        self.tried.set()
        try:
            await self._dropped.wait()
        finally:
            self.session = self._identified = None
            await session.close()

    def _check_heartbeat(self, session: DeviceSession) -> str | None:
        """Why the heartbeat's node is too narrow for its highest count, or None if it is not.

        Writes are then refused from the start, while someone is still on site, and not when the count
        overflows.
        """
        slot = self._heartbeat_slot
        if slot is None or slot not in session.write_targets:
            return None
        problem = range_problem(self._plant, self.tags[slot], session.write_targets[slot])
        return problem and f"{self.tags[slot]}: {problem}"


def _describe(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "no answer in time"
    if isinstance(error, OSError) and error.errno == errno.EWOULDBLOCK:
        return "another program is using the port"
    if isinstance(error, OSError) and error.errno and error.errno > 0:
        return os.strerror(error.errno).lower()
    return str(error) or type(error).__name__
