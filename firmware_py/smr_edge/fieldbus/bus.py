"""All the plant's devices as one source of frames and one sink for commands."""

import asyncio
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np

from smr_edge.config.plant import PlantConfig
from smr_edge.core.findings import Fact
from smr_edge.core.frame import Command, Floats, Frame, Handshake, Quality
from smr_edge.fieldbus.clocks import OUTAGE_SPEED, FrameClock
from smr_edge.fieldbus.link import links_for
from smr_edge.fieldbus.scanner import Scanner

_DEADLINE_SHARE = 0.8  # of the period; the rest is for deciding and writing
_SHORTEST_DEADLINE_S = 0.05
_SPED_UP_DEADLINE_S = 10.0  # the plant waits for the scan, so a busy machine is no fault
_FIRST_ATTEMPT_S = 3.0
_FIRST_LIFE_S = 3.0
_WRITE_FAULT_SCANS = 50  # how long a failed write is reported once nothing more is written


def deadline_s(period_s: float) -> float:
    """How long a scan waits for its replies."""
    return max(_DEADLINE_SHARE * period_s, _SHORTEST_DEADLINE_S)


class Fieldbus:
    """With `speed` above 1 the plant is a simulator that advances one period for each scan."""

    def __init__(self, plant: PlantConfig, period_s: float, speed: float = 1.0) -> None:
        self._period_s, self._speed = period_s, speed
        self._outage_speed = min(speed, OUTAGE_SPEED)
        links = links_for(_patient(plant) if speed > 1 else plant, speed=max(self._outage_speed, 1.0))
        self.scanners = [Scanner(link, period_s) for link in links]
        self._deadline_s = _SPED_UP_DEADLINE_S if speed > 1 else deadline_s(period_s / speed)
        self._clock = FrameClock(plant.handshake.clock_tick_s if plant.handshake else period_s, period_s)
        self._scanned_s: float | None = None
        self._scans_since_write = 0

        # One array holds the links' numbers end to end, then a NaN for points that are not configured.
        tags = [tag for link in links for tag in link.tags]
        self._gain = np.array([tag.gain for tag in tags] + [1.0])
        self._bias = np.array([tag.bias for tag in tags] + [0.0])
        at = {(tag.role, tag.name): index for index, tag in enumerate(tags)}
        self._channels = np.array([at["channel", channel.name] for channel in plant.channels])
        self._channel_links = np.array(
            [[link.name for link in links].index(tags[i].device) for i in self._channels]
        )
        self._readbacks = [at.get(("readback", s.name), at["setpoint", s.name]) for s in plant.setpoints]
        self._identities = [index for index, tag in enumerate(tags) if tag.role == "identity"]
        self._identity = plant.identity
        owner = plant.device_of(plant.handshake.identity) if plant.handshake else ""
        self._own_identity = at.get(("identity", owner), -1)
        self._handshake = [
            at.get(("handshake", name), -1) for name in ("remote", "controller_id", "heartbeat")
        ]
        self._ticks = at.get(("handshake", "clock"), -1)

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
            await self._settle()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(scanner.stop() for scanner in self.scanners))

    async def read(self) -> Frame:
        """One scan. It never raises, and returns by its deadline with whatever has arrived."""
        numbers, step_s, elapsed_s = await self._scan()
        numbers *= self._gain
        numbers += self._bias
        finite = np.isfinite(numbers)
        if finite[:-1].all():
            quality = np.zeros(len(self._channels), np.uint8)
        else:
            numbers[~finite] = math.nan
            causes = np.array([scanner.quality or Quality.BAD for scanner in self.scanners], np.uint8)
            quality = causes[self._channel_links] * ~finite[self._channels]
        listed = numbers.tolist()
        time_s = self._clock.advance(listed[self._ticks], step_s, elapsed_s * self._speed)
        readbacks = tuple([listed[index] for index in self._readbacks])
        self._scans_since_write += 1
        return Frame(time_s, numbers[self._channels], quality, readbacks, self._handshake_in(listed))

    async def write(self, command: Command) -> None:
        """Write to each device whose identity has matched since it connected. A failure becomes a fact."""
        setpoints = command.setpoints or [math.nan] * len(self._readbacks)
        numbers = [*setpoints, command.controller_id, command.heartbeat]
        self._scans_since_write = 0
        writes = []
        for scanner, outputs in zip(self.scanners, self._outputs, strict=True):
            values = {slot: number for slot, index in outputs if not math.isnan(number := numbers[index])}
            if values:
                writes.append(scanner.start_write(values))
            else:
                scanner.write_trouble = None
        await self._until_deadline(writes)

    def facts(self) -> tuple[Fact, ...]:
        facts = []
        for scanner in self.scanners:
            link = scanner.link
            if scanner.trouble:
                facts.append(Fact("link_lost", link.name, f"{link.device.url}: {scanner.trouble}"))
            elif scanner.write_trouble and self._scans_since_write < _WRITE_FAULT_SCANS:
                facts.append(Fact("write_failed", link.name, scanner.write_trouble))
            if link.credentials and (warning := link.credentials.expiry_warning()):
                facts.append(Fact("certificate_expiring", link.name, warning))
        return tuple(facts)

    def links(self) -> dict[str, bool]:
        """Whether each device gave fresh readings in the latest scan."""
        return {scanner.link.name: scanner.trouble is None for scanner in self.scanners}

    @property
    def reconnects(self) -> int:
        return sum(max(scanner.link.connects - 1, 0) for scanner in self.scanners)

    async def _settle(self) -> None:
        """Wait until the devices that are there have shown life, so that the first frame is good."""
        links = [scanner.link for scanner in self.scanners]
        pause_s = max(link.device.connect_pause_s for link in links)
        with suppress(TimeoutError):
            async with asyncio.timeout(max(_FIRST_ATTEMPT_S, self._deadline_s) + pause_s):
                for link in links:
                    await link.tried.wait()
        longest_s = max(link.life_limit_s(self._period_s) for link in links)
        give_up_s = time.monotonic() + (min(longest_s, _FIRST_LIFE_S) if self._speed <= 1 else _FIRST_LIFE_S)
        while any(scanner.trouble and scanner.link.session for scanner in self.scanners):
            await self._scan()
            if time.monotonic() > give_up_s:
                break
            await asyncio.sleep(min(self._period_s / self._speed, 0.1) / 4)

    async def _scan(self) -> tuple[Floats, float, float]:
        """The raw numbers, the plant seconds since the last scan, and the wall seconds."""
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
            numbers += sample if sample and not scanner.trouble else [math.nan] * len(scanner.link.tags)
        numbers.append(math.nan)
        return np.array(numbers, np.float64), step_s, time.monotonic() - now_s + elapsed_s

    async def _until_deadline(self, tasks: Sequence["asyncio.Task[Any] | None"]) -> None:
        if started := [task for task in tasks if task]:
            await asyncio.wait(started, timeout=self._deadline_s)
        else:
            await asyncio.sleep(0)  # a caller that never pauses must not starve the reconnects

    def _handshake_in(self, numbers: list[float]) -> Handshake:
        remote, controller_id, heartbeat = [_whole(numbers[index]) for index in self._handshake]
        identity = _whole(numbers[self._own_identity])
        for index in self._identities:
            # One wrong device makes it the wrong plant. An absent one is only a lost link.
            if (other := _whole(numbers[index])) not in (self._identity, None):
                identity = other
        remote_flag = None if remote is None else bool(remote)
        return Handshake(identity, remote_flag, controller_id, heartbeat, self._clock.stalled)


def _patient(plant: PlantConfig) -> PlantConfig:
    devices = {
        name: device.model_copy(update={"timeout_s": device.timeout_s or _SPED_UP_DEADLINE_S})
        for name, device in plant.devices.items()
    }
    return plant.model_copy(update={"devices": devices})


def _whole(number: float) -> int | None:
    return None if math.isnan(number) else round(number)
