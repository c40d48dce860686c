"""All the plant's devices as one source of frames and one sink for commands."""

import asyncio
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

import numpy as np

from smr_edge.config.plant import PlantConfig
from smr_edge.core.findings import Fact
from smr_edge.core.frame import Command, Floats, Frame, Handshake, Quality
from smr_edge.fieldbus.clocks import OUTAGE_SPEED, FrameClock
from smr_edge.fieldbus.link import links_for
from smr_edge.fieldbus.scanner import Scanner, end_waits

_DEADLINE_SHARE = 0.8  # of the period; the rest is for deciding and writing
_SHORTEST_DEADLINE_S = 0.05
_SPED_UP_DEADLINE_S = 10.0  # the plant waits for the scan, so a busy machine is no fault
_FIRST_ATTEMPT_S = 3.0  # the longest wait at the start for the first connections
_FIRST_LIFE_S = 3.0  # and then for the life counters to change
_WRITE_FAULT_SCANS = 50  # how long a failed write is reported once nothing more is written


def deadline_s(period_s: float) -> float:
    """How long a scan waits for its replies."""
    return max(_DEADLINE_SHARE * period_s, _SHORTEST_DEADLINE_S)


class Fieldbus:
    """Reads frames from all the plant's devices, and writes commands to them. Use it with `async with`.

    With `speed` above 1 the plant is a simulator that advances one period for each scan.
    """

    def __init__(self, plant: PlantConfig, period_s: float, speed: float = 1.0) -> None:
        self._period_s, self._speed = period_s, speed
        self._outage_speed = min(speed, OUTAGE_SPEED)
        links = links_for(
            _with_long_timeouts(plant) if speed > 1 else plant, speed=max(self._outage_speed, 1.0)
        )
        self.scanners = [Scanner(link, period_s) for link in links]
        self._deadline_s = _SPED_UP_DEADLINE_S if speed > 1 else deadline_s(period_s / speed)
        self._clock = FrameClock(plant.handshake.clock_tick_s if plant.handshake else period_s, period_s)
        self._scanned_s: float | None = None
        self._scans_since_write = 0

        # One array holds the links' numbers end to end, then a NaN. A point that is not configured has
        # position -1, and so reads as that NaN.
        tags = [tag for link in links for tag in link.tags]
        self._gain = np.array([tag.gain for tag in tags] + [1.0])
        self._bias = np.array([tag.bias for tag in tags] + [0.0])
        self._is_scaled = any((tag.gain, tag.bias) != (1, 0) for tag in tags)
        position = {(tag.role, tag.name): index for index, tag in enumerate(tags)}
        self._channels = np.array([position["channel", channel.name] for channel in plant.channels])
        link_names = [link.name for link in links]
        self._channel_links = np.array([link_names.index(tags[index].device) for index in self._channels])
        self._readbacks = [
            position.get(("readback", s.name), position["setpoint", s.name]) for s in plant.setpoints
        ]
        self._identities = [index for index, tag in enumerate(tags) if tag.role == "identity"]
        self._identity = plant.identity
        handshake_device = plant.device_of(plant.handshake.identity) if plant.handshake else ""
        self._own_identity = position.get(("identity", handshake_device), -1)
        self._handshake = [
            position.get(("handshake", name), -1) for name in ("remote", "controller_id", "heartbeat")
        ]
        self._clock_position = position.get(("handshake", "clock"), -1)

        # For each device, its slots with their places in a command: the set points, the id, the heartbeat.
        written = [("setpoint", setpoint.name) for setpoint in plant.setpoints]
        written += [("handshake", "controller_id"), ("handshake", "heartbeat")]
        self._outputs = [
            [(slot, written.index((tag.role, tag.name))) for slot, tag in enumerate(link.tags) if tag.written]
            for link in links
        ]

    async def __aenter__(self) -> Self:
        for scanner in self.scanners:
            scanner.link.start()
        try:
            await self._wait_for_first_readings()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(scanner.stop() for scanner in self.scanners))

    async def read(self) -> Frame:
        """One scan. It never raises, and returns by its deadline with whatever has arrived."""
        numbers, step_s, elapsed_s = await self._scan()
        if self._is_scaled:
            numbers *= self._gain
            numbers += self._bias
        values = numbers.tolist()
        if math.isfinite(sum(values[:-1])):  # so all are finite
            quality = np.zeros(len(self._channels), np.uint8)
        else:
            finite = np.isfinite(numbers)
            numbers[~finite] = math.nan
            values = numbers.tolist()
            # A NaN takes its device's quality, or is bad if the device as a whole is good.
            causes = np.array([scanner.quality or Quality.BAD for scanner in self.scanners], np.uint8)
            quality = causes[self._channel_links] * ~finite[self._channels]
        time_s = self._clock.advance(values[self._clock_position], step_s, elapsed_s * self._speed)
        readbacks = tuple([values[index] for index in self._readbacks])
        self._scans_since_write += 1
        return Frame(time_s, numbers[self._channels], quality, readbacks, self._handshake_in(values))

    async def write(self, command: Command) -> None:
        """Write to each device whose identity has matched since it connected. A failure becomes a fact."""
        setpoints = command.setpoints or [math.nan] * len(self._readbacks)
        numbers = [*setpoints, command.controller_id, command.heartbeat]
        self._scans_since_write = 0
        writes = []
        for scanner, outputs in zip(self.scanners, self._outputs, strict=True):
            values = {slot: numbers[index] for slot, index in outputs if not math.isnan(numbers[index])}
            if values:
                writes.append(scanner.start_write(values))
            else:
                scanner.write_problem = None
        await self._until_deadline(writes)

    def facts(self) -> tuple[Fact, ...]:
        """What is wrong with the links now: lost links, failed writes and expiring certificates."""
        facts = []
        for scanner in self.scanners:
            link = scanner.link
            if scanner.read_problem:
                facts.append(Fact("link_lost", link.name, f"{link.device.url}: {scanner.read_problem}"))
            elif scanner.write_problem and self._scans_since_write < _WRITE_FAULT_SCANS:
                facts.append(Fact("write_failed", link.name, scanner.write_problem))
            if link.credentials and (warning := link.credentials.expiry_warning()):
                facts.append(Fact("certificate_expiring", link.name, warning))
        return tuple(facts)

    def links(self) -> dict[str, bool]:
        """Whether each device gave fresh readings in the latest scan."""
        return {scanner.link.name: scanner.read_problem is None for scanner in self.scanners}

    @property
    def reconnects(self) -> int:
        return sum(max(scanner.link.connects - 1, 0) for scanner in self.scanners)

    async def _wait_for_first_readings(self) -> None:
        """Wait until each connected device's life counter has changed, so that the first frame is good."""
        links = [scanner.link for scanner in self.scanners]
        pause_s = max(link.device.connect_pause_s for link in links)
        with suppress(TimeoutError):
            async with asyncio.timeout(max(_FIRST_ATTEMPT_S, self._deadline_s) + pause_s):
                for link in links:
                    await link.tried.wait()
        longest_s = max(link.life_limit_s(self._period_s) for link in links)
        wait_s = min(longest_s, _FIRST_LIFE_S) if self._speed <= 1 else _FIRST_LIFE_S
        give_up_s = time.monotonic() + wait_s
        while any(scanner.read_problem and scanner.link.session for scanner in self.scanners):
            await self._scan()
            if time.monotonic() > give_up_s:
                break
            await asyncio.sleep(min(self._period_s / self._speed, 0.1) / 4)

    async def _scan(self) -> tuple[Floats, float, float]:
        """Read every device. Returns the raw numbers and two times since the last scan.

        The first time is the estimated plant time. The second is the wall time, up to the end of this scan.
        """
        outage = self._speed > 1 and not any(scanner.link.session for scanner in self.scanners)
        if outage:
            await asyncio.sleep(self._period_s / self._outage_speed)
        now_s = time.monotonic()
        elapsed_s = self._period_s / self._speed if self._scanned_s is None else now_s - self._scanned_s
        self._scanned_s = now_s
        step_s = elapsed_s * self._outage_speed if outage or self._speed <= 1 else self._period_s
        await self._until_deadline([scanner.start_read(step_s) for scanner in self.scanners])
        numbers: list[float] = []
        for scanner in self.scanners:
            sample = scanner.finish_read(step_s)
            numbers += sample if sample and not scanner.read_problem else [math.nan] * len(scanner.link.tags)
        numbers.append(math.nan)
        return np.array(numbers, np.float64), step_s, time.monotonic() - now_s + elapsed_s

    async def _until_deadline(self, requests: Sequence[asyncio.Future[None] | None]) -> None:
        """Wait until these requests have ended, or for the deadline. Those that are late carry on."""
        waits = list(filter(None, requests))
        if not waits:
            await asyncio.sleep(0)  # a caller that never pauses must not starve the reconnects
            return
        deadline = asyncio.get_running_loop().call_later(self._deadline_s, end_waits, *waits)
        try:
            for wait in waits:
                await wait
        finally:
            deadline.cancel()

    def _handshake_in(self, numbers: list[float]) -> Handshake:
        remote, controller_id, heartbeat = [_integer_or_none(numbers[index]) for index in self._handshake]
        identity = _integer_or_none(numbers[self._own_identity])
        for index in self._identities:
            # If any device shows another identity, report that one. An unread identity is only a lost link.
            if (other := _integer_or_none(numbers[index])) not in (self._identity, None):
                identity = other
        remote_flag = None if remote is None else bool(remote)
        return Handshake(identity, remote_flag, controller_id, heartbeat, self._clock.stalled)


def _with_long_timeouts(plant: PlantConfig) -> PlantConfig:
    """The same plant, with default timeouts long enough for a sped-up simulator on a busy machine."""
    devices = {
        name: device.model_copy(update={"timeout_s": device.timeout_s or _SPED_UP_DEADLINE_S})
        for name, device in plant.devices.items()
    }
    return plant.model_copy(update={"devices": devices})


def _integer_or_none(number: float) -> int | None:
    return None if math.isnan(number) else round(number)
