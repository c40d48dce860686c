"""One device: its connection, the retries, and the identity that permits writes to it."""

import asyncio
import errno
import math
import os
import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from smr_edge.config.plant import PlantConfig, Tag
from smr_edge.core.errors import InputError
from smr_edge.fieldbus.clocks import stale_after_s
from smr_edge.fieldbus.session import Opener, Session

if TYPE_CHECKING:
    from smr_edge.fieldbus.security import Credentials

FIRST_RETRY_S = 0.05
LONGEST_RETRY_S = 1.5  # with a connect and two scans, readings are back within 3 s of the peer
_PROVEN_READS = 10  # a connection that dies sooner does not reset the back-off


def links_for(plant: PlantConfig, tags: Sequence[Tag] | None = None, haste: float = 1.0) -> list["Link"]:
    """A link for each device that has any of the tags, which by default are all the plant's."""
    try:
        tags = plant.tags() if tags is None else tags
    except ValueError as error:
        raise InputError(f"plant {plant.name}: {error}") from None
    serial_ports: dict[str, Any] = {}
    # Sessions read in this order, and a simulator knows the start of a scan by its read of the identity.
    tags = sorted(tags, key=lambda tag: tag.role != "identity")
    groups = {name: [tag for tag in tags if tag.device == name] for name in plant.devices}
    return [Link(plant, name, group, serial_ports, haste) for name, group in groups.items() if group]


class Link:
    """Keeps a session open for ever. `haste` shortens the waits between attempts."""

    def __init__(
        self, plant: PlantConfig, name: str, tags: Sequence[Tag], serial_ports: dict[str, Any], haste: float
    ) -> None:
        self.name, self.device, self.tags = name, plant.devices[name], tags
        self.session: Session | None = None
        self.credentials: Credentials | None = None
        self.problem = "not connected yet"  # why there is no session
        self.connects = 0  # that gave a reading
        self.life_slot = next((slot for slot, tag in enumerate(tags) if tag.role == "life_counter"), None)
        self.tried = asyncio.Event()  # the first attempt has ended
        self._identity = plant.identity
        self._identity_slot = next((slot for slot, tag in enumerate(tags) if tag.role == "identity"), None)
        self._identified: Session | None = None  # the session in which the identity last matched
        self._open = self._opener(serial_ports)
        self._haste = haste
        self._reads = 0
        self._dropped = asyncio.Event()
        self._keeper: asyncio.Task[None] | None = None

    def life_limit_s(self, period_s: float) -> float:
        """How long the life counter may stand still."""
        return stale_after_s(max(self.device.life_period_s, self.device.poll_s or 0), period_s)

    def start(self) -> None:
        self._keeper = asyncio.create_task(self._keep_open(), name=f"link {self.name}")

    async def stop(self) -> None:
        # A library that swallows one cancellation must not keep the link alive.
        while self._keeper and not self._keeper.done():
            self._keeper.cancel()
            await asyncio.wait([self._keeper], timeout=3.0)

    async def read(self) -> list[float] | None:
        """Raw numbers in the order of the tags, or None if the device did not answer."""
        if (session := self.session) is None:
            return None
        try:
            values = await session.read()
        except Exception as error:
            self._drop(session, error)
            return None
        self._reads += 1
        self.connects += self._reads == 1
        if self._identity_slot is not None:
            tag = self.tags[self._identity_slot]
            matches = tag.gain * values[self._identity_slot] + tag.bias == self._identity
            self._identified = session if matches else None
        return values

    async def write(self, values: Mapping[int, float]) -> str | None:
        """Write values, in their points' units, to the slots given. Returns what went wrong, if anything."""
        if (session := self.session) is None:
            return "not written: there is no connection"
        if self._identified is not session:
            return f"not written: the identity has not been read as {self._identity} on this connection"
        raw = {slot: (value - self.tags[slot].bias) / self.tags[slot].gain for slot, value in values.items()}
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

    def _opener(self, serial_ports: dict[str, Any]) -> Opener:
        # Imported here because a protocol that is not used should cost no memory.
        addresses = [tag.address for tag in self.tags]
        if self.device.endpoint.protocol != "opcua":
            from smr_edge.fieldbus.modbus import ModbusSession

            return partial(ModbusSession.open, self.device, addresses, serial_ports)
        from smr_edge.fieldbus import opcua, security

        self.credentials = security.Credentials(self.device.security) if self.device.security else None
        written = [slot for slot, tag in enumerate(self.tags) if tag.written]
        return partial(opcua.OpcUaSession.open, self.device, addresses, written, self.credentials)

    def _drop(self, session: Session, error: Exception) -> None:
        if session is self.session:
            self.session, self.problem = None, _describe(error)
            self._dropped.set()

    async def _keep_open(self) -> None:
        retry_s = FIRST_RETRY_S
        while True:
            self._reads, began_s = 0, time.monotonic()
            await self._serve_session()
            self.tried.set()
            retry_s = FIRST_RETRY_S if self._reads >= _PROVEN_READS else min(2 * retry_s, LONGEST_RETRY_S)
            # An attempt that hung until its timeout has waited long enough.
            await asyncio.sleep(max(retry_s - (time.monotonic() - began_s), FIRST_RETRY_S) / self._haste)

    async def _serve_session(self) -> None:
        try:
            session = await self._open()
        except Exception as error:
            self.problem = _describe(error)
            return
        self.session = session
        self._dropped.clear()
        self.tried.set()
        try:
            await self._dropped.wait()
        finally:
            healthy, self.session, self._identified = self.session is session, None, None
            await session.close(healthy)


def _describe(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "no answer in time"
    if isinstance(error, OSError) and error.errno == errno.EWOULDBLOCK:
        return "another program is using the port"
    if isinstance(error, OSError) and error.errno and error.errno > 0:
        return os.strerror(error.errno).lower()
    return str(error) or type(error).__name__
