"""`smr run` as a process of its own, scanning local servers in real time."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from smr_edge.config.controller import Config
from smr_edge.core.decision import Authority
from smr_edge.core.errors import OperationError
from smr_sim.servers.image import ServedPlant
from smr_sim.servers.server import PlantServer
from smr_sim.servers.timing import ScanTiming
from smr_tools.board.console_page import keep_page_open
from smr_tools.board.process import cpu_s, resident_mib
from smr_tools.board.stand_in import StandIn, served
from smr_tools.rig.boxes import START_S, OwnBox, own_box, wait_until

MOST_LATE_SHARE = 0.001
_TRENDS_SHOWN = 4


class Cost(NamedTuple):
    """The processor time and memory that one process used for its scans, with all its threads."""

    scans: int
    cpu_s: float
    memory_mib: float

    @property
    def scan_ms(self) -> float:
        return 1e3 * self.cpu_s / self.scans


class Run(NamedTuple):
    """The result of one measurement."""

    cost: Cost
    wall_s: float
    late: int  # cycles that ended after the next was due, were skipped, or wrote no heartbeat
    latencies_ms: tuple[float, float, float]  # from read to write: median, 99th percentile, worst
    doing: str  # the controller's authority, state and number of alarms, in words

    @property
    def late_share(self) -> float:
        return self.late / max(self.cost.scans, self.late)


class Paced:
    """A controller process that scans local servers in real time, ready to be measured.

    `servers` are those to which it writes its heartbeat, so a standby has none.
    """

    def __init__(self, config: Config, box: OwnBox, servers: list[PlantServer]) -> None:
        assert box.client
        self._config, self._box, self._servers, self._url = config, box, servers, box.client.url

    async def measure(self, duration_s: float, console: bool) -> Run:
        """Measure the scans for `duration_s`, with a simulated console open if `console` is set.

        Raise an OperationError if a link drops, no cycle completes, or the journal or the console fails.
        """
        pid = self._box.pid
        for server in self._servers:
            server.timing = ScanTiming()
        before, began_s, cpu_before_s = await self._metrics(), time.monotonic(), cpu_s(pid)
        await (self._watch(duration_s) if console else asyncio.sleep(duration_s))
        spent_s, wall_s, after = cpu_s(pid) - cpu_before_s, time.monotonic() - began_s, await self._metrics()
        cycles, overruns, reconnects = (
            round(after[f"smr_{name}_total"] - before[f"smr_{name}_total"])
            for name in ("cycles", "overruns", "link_reconnects")
        )
        if not await self._box.connected() or reconnects or not cycles:
            raise OperationError(
                "this machine does not hold the rate: scans went unanswered at their deadline"
            )
        if not after["smr_journal_up"]:
            raise OperationError(f"the journal cannot be written in {self._box.state_dir}")
        # One stall is one overrun, however many cycles it cost. A scan that got no reply writes no heartbeat.
        beats = sum(server.timing.beats for server in self._servers)
        writes = self._servers and fullest_authority(self._config) == "autonomous"
        done = min(cycles, beats) if writes else cycles
        skipped = int(wall_s / self._config.period_s) - done
        cost = Cost(cycles, spent_s, resident_mib(pid))
        return Run(cost, wall_s, overruns + max(skipped, 0), self._latencies_ms(after), self._doing())

    def _doing(self) -> str:
        status = self._box.status
        return f"{status['authority']}, {status['state']}, {len(status['alarms'])} alarms"

    def _latencies_ms(self, metrics: dict[str, float]) -> tuple[float, float, float]:
        """The median, 99th percentile and worst time from read to write, as the plant saw it.

        In advisory authority nothing is written, so the controller's own cycle times are used.
        """
        for timing in (server.timing for server in self._servers if server.timing.beats):
            return 1e3 * timing.latency_s(0.5), 1e3 * timing.latency_s(0.99), 1e3 * timing.worst_s
        median_s, high_s = metrics["smr_cycle_seconds0.5"], metrics["smr_cycle_seconds0.99"]
        return 1e3 * median_s, 1e3 * high_s, 1e3 * metrics["smr_cycle_worst_seconds"]

    async def _watch(self, duration_s: float) -> None:
        """Keep a simulated console open for this long."""
        answers: list[int] = []
        trends = list(self._config.plant.channel_index)[:_TRENDS_SHOWN]
        with suppress(TimeoutError):
            await asyncio.wait_for(keep_page_open(self._url, trends, answers), duration_s)
        if refused := set(answers) - {200}:
            raise OperationError(f"the console got HTTP status {min(refused)}")

    async def _metrics(self) -> dict[str, float]:
        async with aiohttp.ClientSession() as session, session.get(f"{self._url}/metrics") as response:
            families = text_string_to_metric_families(await response.text())
        return {
            sample.name + sample.labels.get("quantile", ""): sample.value
            for family in families
            for sample in family.samples
        }


def fullest_authority(config: Config) -> Authority:
    """`autonomous` if the configuration has all that this needs, and otherwise `advisory`."""
    return "advisory" if config.missing_for_autonomy() else "autonomous"


@asynccontextmanager
async def paced(config: Config, plant_for: Callable[[Config], ServedPlant] = StandIn) -> AsyncIterator[Paced]:
    """Start local servers and a controller process, and yield once it has connected.

    The controller has a state folder of its own, and is given only the local servers' addresses.
    """
    async with (
        served(config, plant_for) as (local, servers),
        own_box(local, fullest_authority(local), 1.0) as box,
    ):
        await box.start()
        await wait_until(box.connected, START_S + 3 * config.period_s, lambda: box.doing)
        yield Paced(local, box, servers)


async def first_decision_s(config: Config, plant_for: Callable[[Config], ServedPlant]) -> float:
    """The time from starting the process until the plant gets its first heartbeat."""

    async def has_heartbeat() -> bool:
        return servers[0].timing.beats > 0

    async with served(config, plant_for) as (local, servers), own_box(local, "autonomous", 1.0) as box:
        began_s = time.monotonic()
        await box.start()
        await wait_until(has_heartbeat, START_S, lambda: "the plant has had no heartbeat")
        return time.monotonic() - began_s
