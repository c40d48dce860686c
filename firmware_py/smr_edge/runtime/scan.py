"""The scan loop: read, step, write, on a fixed period."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from smr_edge.core.decision import Decision, Inputs, Receipt, Reply, Request
from smr_edge.core.findings import Fact
from smr_edge.core.frame import Frame
from smr_edge.fieldbus.bus import Fieldbus
from smr_edge.guard.handover import claim_time_s
from smr_edge.runtime.peer_exchange import PeerExchange
from smr_edge.runtime.session import Session
from smr_edge.runtime.watchdog import SystemdWatchdog

_MOST_REQUESTS = 16  # waiting for one cycle
_STORE_WAIT_S = 3.0  # for the disk, before a request is answered as not stored
_SAMPLES_KEPT = 6000  # latencies: ten minutes at 10 Hz
_WRITE_WITHIN_CLAIM_SHARE = 0.8  # the rest of the claim time is for the write to arrive
_LATE_WRITE = Fact(
    "write_failed", "scan", "not written: the scan stalled, so the other box may have taken over"
)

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
        self.peer = PeerExchange(session, speed)
        self.frame: Frame | None = None
        self.decision: Decision | None = None
        self.listeners: list[Callable[[Decision], None]] = []  # called after each write; they must be quick
        self._requests: list[tuple[Request, asyncio.Future[Reply]]] = []
        self._watchdog = SystemdWatchdog()
        self._stopping = False
        # A sped-up plant waits for the scan, and makes it wait.
        self._write_within_s = _WRITE_WITHIN_CLAIM_SHARE * claim_time_s(config) if speed <= 1 else math.inf
        self._skipped_write = False

    async def submit(self, request: Request) -> Receipt:
        """Pass a request to the next cycle. Answer once that cycle is on disk, and the standby has it too."""
        if len(self._requests) >= _MOST_REQUESTS:
            return Receipt(False, "too many requests are waiting")
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[Reply] = loop.create_future()
        self._requests.append((request, answer))
        accepted, message = await answer
        place = self.session.controller.pair.state
        # Each box has its own models, so the other has no use for a record of their changes.
        is_shared = accepted and place.address is not None and request.action != "model"
        stored: asyncio.Future[bool] = loop.create_future()
        self.session.journal.flush(lambda written: _settle(loop, stored, written))
        on_standby = None
        if is_shared:
            on_standby = (place.active or place.offering) and await self.peer.confirmed(place.revision)
        await asyncio.wait([stored], timeout=_STORE_WAIT_S)
        if not (stored.done() and stored.result()):
            message += " (not stored: the journal is failing)"
        if on_standby is False:
            message += " (the other box does not have this request, and would take over without it)"
        return Receipt(accepted, message, on_standby)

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
                decision = await self._cycle(started_s)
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

    async def _cycle(self, started_s: float) -> Decision:
        frame = await self.bus.read()
        waiting, self._requests = self._requests, []
        news, peer_facts = self.peer.inputs()
        facts = self.bus.facts() + peer_facts + ((_LATE_WRITE,) if self._skipped_write else ())
        inputs = Inputs(tuple([request for request, _ in waiting]), facts, peer=news)
        decision = self.session.step(frame, inputs, time.time())
        if decision.command:
            # The reading that showed the plant to be ours must still hold when the write arrives.
            self._skipped_write = bool(decision.pair) and time.monotonic() - started_s > self._write_within_s
            if not self._skipped_write:
                await self.bus.write(decision.command)
        else:
            self._skipped_write = False
        self.peer.after_cycle(decision, news)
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
