"""When the plant steps: by the wall clock, or once for each scan when it is sped up."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress

from smr_edge.fieldbus.clocks import OUTAGE_SPEED

_CATCH_UP_S = 0.05  # how far a sped-up plant may make up for lost wall time
_LONGEST_BURST_S = 0.02  # of stepping without serving the sockets


class Pacer:
    """Decides when the simulated plant advances.

    `step` advances the plant by one period, and returns whether the link is down.
    """

    def __init__(self, step: Callable[[], bool], period_s: float, speed: float, wait_s: float) -> None:
        self._step, self._period_s, self._speed, self._wait_s = step, period_s, speed, wait_s
        self._due_s = math.inf  # of the next step, on the wall clock
        self._scanned_s = -math.inf
        self._outage = False
        self._running = False
        self._error: Exception | None = None
        self._wake = asyncio.Event()

    async def run(self, first_wait_s: float) -> None:
        """Step the plant until `stop`. A sped-up plant waits up to `first_wait_s` for its first scan."""
        now_s = time.monotonic()
        self._running, self._due_s = True, now_s + self._period_s / self._speed
        self._scanned_s = now_s + first_wait_s - self._wait_s
        try:
            while self._running:
                wait_s = self._next_timed_step_s() - time.monotonic()
                self._wake.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(max(wait_s, 0), self._wait_s)):
                        await self._wake.wait()
                self._catch_up()
        finally:
            self._running = False
        if self._error:
            raise self._error

    def stop(self) -> None:
        self._running = False
        self._wake.set()

    async def begin_scan(self) -> None:
        """Bring the plant up to date for a scan that is about to be answered."""
        if self._speed <= 1:
            self._catch_up()  # so that a busy machine does not look like a frozen PLC
            return
        self._scanned_s = time.monotonic()
        if self._running and (early_s := self._due_s - self._scanned_s) > 0:
            await asyncio.sleep(early_s)
        if self._running:
            self._advance()

    def _next_timed_step_s(self) -> float:
        """When the plant steps if no scan comes."""
        if self._speed <= 1:
            return self._due_s
        wait_for_scan_s = 2 * self._period_s / OUTAGE_SPEED if self._outage else self._wait_s
        return max(self._due_s, self._scanned_s + wait_for_scan_s)

    def _catch_up(self) -> None:
        """Take the steps that are overdue, but not for so long that the sockets go unserved."""
        until_s = time.monotonic() + _LONGEST_BURST_S
        while self._running and self._next_timed_step_s() <= (now_s := time.monotonic()) and now_s < until_s:
            self._advance()

    def _advance(self) -> None:
        """Take one step, and work out when the next is due."""
        was_outage = self._outage
        try:
            self._outage = self._step()
        except Exception as error:  # raised from `run`, not into a client's request
            self._error = error
            self.stop()
        now_s = time.monotonic()
        if self._speed <= 1:
            self._due_s += self._period_s / self._speed
            return
        speed = min(self._speed, OUTAGE_SPEED) if self._outage else self._speed
        self._due_s = max(self._due_s, now_s - _CATCH_UP_S) + self._period_s / speed
        if self._outage != was_outage:
            self._scanned_s = now_s  # after an outage, wait for the controller to come back
            self._wake.set()
