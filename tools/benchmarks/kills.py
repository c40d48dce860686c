"""Kill a running controller at random moments, and watch from the plant's side how it returns."""

import asyncio
import random
import sys
import time
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from smr_edge.api.client import Client
from smr_edge.core.errors import OperationError
from smr_edge.guard.handover import BEAT_WRAP
from smr_edge.journal.reader import read_journal
from smr_edge.runtime.replay import Comparer, replay
from smr_sim.plant import Plant
from smr_sim.servers.server import PlantServer

_PERIOD_S = 0.1
_GIVE_UP_S = 60.0
_TARGETS = ("power_90", "full_power")
_EARLY_SHARE = 0.15  # of the kills are followed by another while the controller is still starting


@dataclass
class Tally:
    """What all the kills together have cost."""

    resumed_s: list[float] = field(default_factory=list)
    lost_s: list[float] = field(default_factory=list)
    early_kills: int = 0
    requests: int = 0
    requests_lost: int = 0
    holds: int = 0
    damaged: int = 0
    replayed: int = 0
    differing: int = 0
    tripped: bool = False


class _Trial:
    def __init__(self, plant: Plant, url: str, folder: Path, seed: int) -> None:
        self.tally = Tally()
        self._plant, self._folder, self._random = plant, folder, random.Random(seed)
        self._arguments = ["run", "--plant", url, "--authority", "autonomous", "--http-port", "0"]
        self._target: str | None = None

    def _beat(self) -> int:
        return self._plant.frame().handshake.heartbeat or 0

    async def _start(self) -> asyncio.subprocess.Process:
        command = [sys.executable, "-m", "smr_tools", *self._arguments, "--state-dir", str(self._folder)]
        return await asyncio.create_subprocess_exec(*command, stderr=asyncio.subprocess.DEVNULL)

    async def run_and_kill(self) -> None:
        """Start the controller, time its return to control, send one request, and kill it."""
        if self._target and self._random.random() < _EARLY_SHARE:
            process = await self._start()
            await asyncio.sleep(self._random.uniform(0.1, min(self.tally.resumed_s)))
            await self._kill(process)
            self.tally.early_kills += 1
        beat, started_s = self._beat(), time.monotonic()
        process = await self._start()
        try:
            while self._beat() == beat:
                if time.monotonic() - started_s > _GIVE_UP_S or process.returncode is not None:
                    raise OperationError("the controller did not resume")
                await asyncio.sleep(0.01)
            self.tally.resumed_s.append(time.monotonic() - started_s)
            await asyncio.sleep(self._random.uniform(0.2, 1.2))
            await asyncio.to_thread(self._check_and_request)
            await asyncio.sleep(self._random.choice([0, self._random.uniform(0, 1.2)]))
        finally:
            await self._kill(process)
        self._inspect()

    @staticmethod
    async def _kill(process: asyncio.subprocess.Process) -> None:
        if process.returncode is None:
            process.kill()
        await process.wait()
        await asyncio.sleep(0.05)  # for its last write to land

    def _check_and_request(self) -> None:
        client = Client.local(self._folder)
        status = client.status()
        self.tally.requests += self._target is not None  # a request is checked by the next run
        self.tally.requests_lost += status["plan"]["target"] != self._target
        self.tally.holds += status["authority"] != "autonomous" or status["state"] == "hold"
        self._target = _TARGETS[self.tally.requests % 2]
        if not client.request("target", self._target).accepted:
            raise OperationError(f"the controller refused the target {self._target}")

    def _inspect(self) -> None:
        with read_journal(self._folder) as reader:
            self.tally.damaged += reader.database.execute("PRAGMA quick_check").fetchone() != ("ok",)
            loaded = reader.load(reader.blocks()[-1])
            assert loaded
            (last,) = deque(loaded[1], maxlen=1)
        # The last frame on record shows the beat of the cycle before it.
        unrecorded = (self._beat() - (last.frame.handshake.heartbeat or 0) - 1) % BEAT_WRAP
        self.tally.lost_s.append(unrecorded * _PERIOD_S)


async def measure(kills: int, folder: Path, seed: int = 0) -> Tally:
    """Kill a controller that many times, with its state in `folder`, and then replay its journal."""
    plant = Plant()
    plant.advance(_PERIOD_S)  # compiles now, and not in the first scan
    async with PlantServer(plant, plant.config, _PERIOD_S, modbus_port=0) as server:
        stepping = asyncio.create_task(server.run())
        trial = _Trial(plant, server.urls["modbus"], folder, seed)
        for _ in range(kills):
            await trial.run_and_kill()
        server.stop()
        await stepping
    tally, comparer = trial.tally, Comparer()
    tally.tripped = plant.trip_cause is not None
    with read_journal(folder) as reader:
        for recorded, decision in replay(reader):
            tally.replayed += 1
            tally.differing += bool(comparer.differences(recorded, decision))
    return tally
