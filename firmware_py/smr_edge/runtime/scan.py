"""The scan loop: read, step, write, on a fixed period."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from smr_edge.core.decision import Decision, Inputs, Reply, Request
from smr_edge.core.frame import Frame
from smr_edge.fieldbus.bus import Fieldbus
from smr_edge.runtime.session import Session
from smr_edge.runtime.watchdog import SystemdWatchdog

_MOST_REQUESTS = 16  # waiting for one cycle
_STORE_WAIT_S = 3.0  # for the disk, before a request is answered as not stored
_SAMPLES_KEPT = 6000  # latencies: ten minutes at 10 Hz

log = logging.getLogger(__name__)


@dataclass
class Timing:
    """How well the scan keeps its period."""

    cycles: int = 0
    overruns: int = 0  # cycles that ended after the next was due
    worst_s: float = 0.0
    completed_s: float | None = None  # on the monotonic clock
    latencies_s: deque[float] = field(default_factory=lambda: deque(maxlen=_SAMPLES_KEPT))  # read to write


class Runtime:
    """Connects a session to the fieldbus, and passes requests in and decisions out."""

    def __init__(self, session: Session, speed: float = 1.0) -> None:
        config = session.controller.config
        self.session = session
        self.bus = Fieldbus(config.plant, config.period_s, speed)
        self.wall_period_s = config.period_s / speed
        self.timing = Timing()
        self.frame: Frame | None = None
        self.decision: Decision | None = None
        self.listeners: list[Callable[[Decision], None]] = []  # called after each write; they must be quick
        self._requests: list[tuple[Request, asyncio.Future[Reply]]] = []
        self._watchdog = SystemdWatchdog()
        self._stopping = False

    async def submit(self, request: Request) -> Reply:
        """Pass a request to the next cycle, and return its reply once that cycle is on disk."""
        if len(self._requests) >= _MOST_REQUESTS:
            return Reply(False, "too many requests are waiting")
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[Reply] = loop.create_future()
        self._requests.append((request, answer))
        reply = await answer
        stored: asyncio.Future[bool] = loop.create_future()
        self.session.journal.flush(lambda written: _settle(loop, stored, written))
        await asyncio.wait([stored], timeout=_STORE_WAIT_S)
        if stored.done() and stored.result():
            return reply
        return reply._replace(message=f"{reply.message} (not stored: the journal is failing)")

    def stop(self) -> None:
        """Make `run` return after the present cycle."""
        self._stopping = True

    async def run(self) -> None:
        """Scan until `stop` is called, then save the state."""
        timing = self.timing
        async with self.bus:
            due_s = time.monotonic()
            while not self._stopping:
                started_s = time.monotonic()
                decision = await self._cycle()
                timing.completed_s = now_s = time.monotonic()
                timing.cycles += 1
                timing.latencies_s.append(now_s - started_s)
                timing.worst_s = max(timing.worst_s, now_s - started_s)
                self._watchdog.feed(now_s)
                self._tell_listeners(decision)
                due_s += self.wall_period_s
                if now_s > due_s:  # skip what was missed, and do not rush to catch up
                    timing.overruns += 1
                    due_s = now_s
                await asyncio.sleep(due_s - time.monotonic())
        if timing.cycles:
            self.session.save(time.time())

    async def _cycle(self) -> Decision:
        frame = await self.bus.read()
        waiting, self._requests = self._requests, []
        inputs = Inputs(tuple([request for request, _ in waiting]), self.bus.facts())
        decision = self.session.step(frame, inputs, time.time())
        if decision.command:
            await self.bus.write(decision.command)
        self.frame, self.decision = frame, decision
        # A scheduled request comes first, and nobody waits for its reply.
        for (_, answer), reply in zip(reversed(waiting), reversed(decision.replies), strict=False):
            if not answer.done():
                answer.set_result(reply)
        return decision

    def _tell_listeners(self, decision: Decision) -> None:
        for listener in self.listeners:
            try:
                listener(decision)
            except Exception:
                log.exception("a listener failed")


def _settle(loop: asyncio.AbstractEventLoop, future: asyncio.Future[bool], result: bool) -> None:
    """Give a future its result from another thread."""
    with suppress(RuntimeError):  # the loop has closed
        loop.call_soon_threadsafe(future.set_result, result)
