"""The controller's side of all three links, scanned at 10 Hz while a server in another process fails.

The server shows a test pattern, so each reading marked good can be checked for its channel and its age.
"""

import asyncio
import math
import multiprocessing
import os
import random
import time
import tty
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import NamedTuple

from smr_edge.config.plant import with_url
from smr_edge.core.frame import Command, Quality
from smr_edge.fieldbus.bus import Fieldbus
from smr_sim.faults import Fault
from smr_sim.pwr.reference import reference_plant
from smr_sim.servers.pattern import PatternPlant
from smr_sim.servers.server import PlantServer
from smr_tools.board.process import resident_mib

PERIOD_S = 0.1
MOST_SCANS = 3  # to flag silence, and the greatest age of a good reading
MOST_RETURN_S = 3.0
MOST_GROWTH_MIB = 2.0
_GIVE_UP_S = 20.0
_CALM_SCANS = 11


class Episode(NamedTuple):
    """One fault of the link: its kind, its size and how long it lasts."""

    kind: str
    severity: float
    duration_s: float
    silences: bool  # no fresh reading gets through


FAULTS = (
    Episode("link_delay", 0.03, 1.0, False),
    Episode("link_delay", 0.15, 1.5, True),
    Episode("link_delay", 0.45, 2.0, True),
    Episode("link_delay", 1.5, 4.0, True),
    Episode("link_loss", 0.3, 3.0, False),
    Episode("link_loss", 1.0, 1.5, True),
    Episode("link_frozen", 1.0, 1.5, True),
)


@dataclass
class LinkFigures:
    """Of one protocol."""

    good_frames: int = 0
    wrong_frames: int = 0  # with a value marked good that is wrong or older than three scans
    oldest_scans: float = 0
    flagged_scans: float = 0  # the most that it took, counting the scan that flagged
    returns_s: list[float] = field(default_factory=list)
    reconnects: int = 0


@dataclass
class LinkResults:
    """The figures of each link, and the client's memory and tasks early on and at the end."""

    figures: dict[str, LinkFigures]
    memory_mib: list[float]  # after a tenth of the outages, and at the end
    tasks: list[int]

    def misses(self) -> list[str]:
        """Each target that was missed, in words."""
        checks = {"memory grew": self.memory_mib[1] - self.memory_mib[0] > MOST_GROWTH_MIB}
        checks["tasks were left behind"] = self.tasks[1] > self.tasks[0]
        for name, figures in self.figures.items():
            checks[f"{name}: a wrong or stale value was marked good"] = figures.wrong_frames > 0
            checks[f"{name}: silence was flagged late"] = figures.flagged_scans > MOST_SCANS
            checks[f"{name}: readings came back late"] = max(figures.returns_s) > MOST_RETURN_S
        return [miss for miss, missed in checks.items() if missed]


def episodes(reconnects: int, seed: int = 0) -> list[Episode]:
    """Disconnects, with one of the other faults after every tenth. Some last until the back-off's cap."""
    draw, plan = random.Random(seed), []
    for index in range(reconnects):
        long = index % 10 == 5
        plan.append(
            Episode("link_disconnect", 1.0, draw.uniform(4, 6) if long else draw.uniform(0.5, 0.8), True)
        )
        if index % 10 == 9:
            plan.append(FAULTS[index // 10 % len(FAULTS)])
            plan.append(Episode("link_loss", 1.0, draw.uniform(1.5, 8), True))
    return plan


def measure(plan: list[Episode], progress: Callable[[int], None]) -> LinkResults:
    """Play the episodes against a server in another process, and measure how the links recover."""
    context = multiprocessing.get_context("spawn")
    near, far = context.Pipe()
    server = context.Process(target=_server_main, args=(far,), daemon=True)
    server.start()
    far.close()
    try:
        return asyncio.run(_Trial(near, *near.recv()).run(plan, progress))
    finally:
        server.terminate()
        server.join()


class _Trial:
    def __init__(self, pipe: Connection, urls: dict[str, str], started_s: float) -> None:
        self._pipe, self._started_s = pipe, started_s
        self._truth = PatternPlant(reference_plant())
        self._buses = {
            name: Fieldbus(with_url(reference_plant(), url), PERIOD_S) for name, url in urls.items()
        }
        self._figures = {name: LinkFigures() for name in urls}
        self._due_s = 0.0

    async def run(self, plan: list[Episode], progress: Callable[[int], None]) -> LinkResults:
        result = LinkResults(self._figures, [], [])
        async with AsyncExitStack() as stack:
            for bus in self._buses.values():
                await stack.enter_async_context(bus)
            for index, episode in enumerate(plan):
                await self._suffer(episode)
                await self._recover()
                for _ in range((index == len(plan) // 10) + (index == len(plan) - 1)):
                    await asyncio.sleep(PERIOD_S)
                    result.memory_mib.append(resident_mib())
                    result.tasks.append(len(asyncio.all_tasks()))
                progress(index + 1)
        for name, bus in self._buses.items():
            self._figures[name].reconnects = bus.reconnects
        return result

    async def _suffer(self, episode: Episode) -> None:
        began_s = await self._switch([Fault(kind=episode.kind, severity=episode.severity)])
        scans, last_good = 0, dict.fromkeys(self._buses, 0)
        while time.monotonic() < began_s + episode.duration_s:
            scans += 1
            last_good |= dict.fromkeys(await self._scan(), scans)
        for name, scan in last_good.items() if episode.silences else ():
            self._figures[name].flagged_scans = max(self._figures[name].flagged_scans, scan + 1)

    async def _recover(self) -> None:
        returned_s = await self._switch([])
        away = set(self._buses)
        while away and time.monotonic() < returned_s + _GIVE_UP_S:
            for name in away & await self._scan():
                self._figures[name].returns_s.append(time.monotonic() - returned_s)
                away.remove(name)
        for name in away:
            self._figures[name].returns_s.append(math.inf)
        for _ in range(_CALM_SCANS):
            await self._scan()

    async def _switch(self, faults: list[Fault]) -> float:
        """Returns when the server began to act on these faults, before the first scan after that."""
        self._pipe.send(faults)
        while True:
            await asyncio.sleep(self._due_s - time.monotonic())
            if self._pipe.poll():
                return self._pipe.recv()
            await self._scan()

    async def _scan(self) -> set[str]:
        """The links whose readings were good."""
        await asyncio.sleep(self._due_s - time.monotonic())
        self._due_s = time.monotonic() + PERIOD_S
        good = await asyncio.gather(*map(self._cycle, self._buses))
        return {name for name, is_good in zip(self._buses, good, strict=True) if is_good}

    async def _cycle(self, name: str) -> bool:
        bus, figures, asked_step = self._buses[name], self._figures[name], self._step()
        frame = await bus.read()
        if not (frame.quality == Quality.GOOD).any():
            return False
        now_step = self._step()
        self._truth.time_s = now_step * PERIOD_S
        age = self._truth.age_steps(frame.values) - (now_step - asked_step)
        figures.good_frames += 1
        figures.wrong_frames += age > MOST_SCANS
        figures.oldest_scans = max(figures.oldest_scans, age)
        await bus.write(Command(frame.readbacks, 1, figures.good_frames % 2**16))
        return True

    def _step(self) -> int:
        return math.floor((time.monotonic() - self._started_s) / PERIOD_S)


def _server_main(pipe: Connection) -> None:
    asyncio.run(_serve(pipe))


async def _serve(pipe: Connection) -> None:
    plant = PatternPlant(reference_plant())

    def switch_faults() -> None:
        if pipe.poll():
            plant.faults = pipe.recv()
            pipe.send(time.monotonic())

    near, far = _null_modem()
    server = PlantServer(
        plant, reference_plant(), opcua_port=0, modbus_port=0, serial_port=far, on_step=switch_faults
    )
    async with server:
        pipe.send((server.urls | {"rtu": f"modbus-rtu://{near}"}, time.monotonic()))
        await server.run()


def _null_modem() -> tuple[str, str]:
    """Two pseudo-terminals joined by the running loop."""
    (first, first_end), (second, second_end) = os.openpty(), os.openpty()
    for source, sink, end in ((first, second, first_end), (second, first, second_end)):
        tty.setraw(end)
        asyncio.get_running_loop().add_reader(source, lambda a, b: os.write(b, os.read(a, 512)), source, sink)
    return os.ttyname(first_end), os.ttyname(second_end)
