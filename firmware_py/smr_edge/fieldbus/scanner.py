"""Reads and writes of one link, started by a scan and judged at its deadline."""

import asyncio
import math
from collections.abc import Mapping

from smr_edge.core.frame import Quality
from smr_edge.fieldbus.clocks import LifeWatch, stale_after_s
from smr_edge.fieldbus.link import Link

_POLL_DUE_SHARE = 0.95  # of poll_s, so that a scan that is slightly early does not skip a poll


class Scanner:
    """Runs one link's reads and writes as tasks, and judges whether its readings are fresh.

    At most one read and one write are under way, so a slow device delays no other and nothing queues up.
    The scan waits on a future that the task completes, which takes fewer turns of the event loop than
    waiting for the task.
    """

    def __init__(self, link: Link, period_s: float) -> None:
        self.link = link
        self.quality = Quality.MISSING
        self.read_problem: str | None = link.problem  # why the quality is not good
        self.write_problem: str | None = None
        self._poll_s = link.device.poll_s
        self._life = LifeWatch(link.life_limit_s(period_s))
        self._oldest_usable_s = stale_after_s(self._poll_s, period_s) if self._poll_s else 0.0
        self._reading: asyncio.Task[list[float] | None] | None = None
        self._reading_age_s = math.inf
        self._writing: asyncio.Task[None] | None = None
        self._sample: list[float] | None = None
        self._sample_age_s = math.inf  # counted from its request

    def start_read(self, step_s: float) -> asyncio.Future[None] | None:
        """Begin a read if one is due. If the scan should wait for it, return a future for its end."""
        self._reading_age_s += step_s
        self._sample_age_s += step_s
        self._take_reply()
        due = self._reading_age_s >= _POLL_DUE_SHARE * (self._poll_s or 0)
        if self._reading or self.link.session is None or not due:
            return None
        loop = asyncio.get_running_loop()
        ended = loop.create_future()
        self._reading, self._reading_age_s = loop.create_task(self._read(ended)), 0.0
        return None if self._poll_s else ended

    def finish_read(self, step_s: float) -> list[float] | None:
        """The device's raw numbers, if they are fresh. Only a polled device's may be from an earlier scan."""
        self._take_reply()
        connected = self.link.session is not None
        sample = self._sample if connected and self._sample_age_s <= self._oldest_usable_s else None
        slot = self.link.life_slot
        count = sample[slot] if sample and slot is not None else math.nan
        alive = slot is None or self._life.alive(count, step_s)
        if sample is None:
            self.quality = Quality.MISSING
            late = connected and not self.link.read_refused
            self.read_problem = "no answer within the scan's deadline" if late else self.link.problem
        elif not alive:
            self.quality = Quality.STALE
            self.read_problem = (
                f"its life counter {'cannot be read' if math.isnan(count) else 'is not changing'}"
            )
        else:
            self.quality, self.read_problem = Quality.GOOD, None
        return sample

    def start_write(self, values: Mapping[int, float]) -> asyncio.Future[None] | None:
        """Begin a write, unless it would wait behind an unanswered request. Returns as `start_read` does."""
        if self._writing and not self._writing.done():
            if not self._poll_s:
                self.write_problem = "not written: the last write is unanswered"
        elif self._reading and not self._reading.done() and not self._poll_s:
            self.write_problem = "not written: the last read is unanswered"
        else:
            loop = asyncio.get_running_loop()
            ended = loop.create_future()
            self._writing = loop.create_task(self._write(values, ended))
            return None if self._poll_s else ended
        return None

    async def stop(self) -> None:
        """Let a last write, such as the hand-over, finish; it is bounded by the device's timeout."""
        if self._reading:
            self._reading.cancel()
        await asyncio.gather(*filter(None, (self._reading, self._writing)), return_exceptions=True)
        await self.link.stop()

    def _take_reply(self) -> None:
        if self._reading and self._reading.done():
            self._sample, self._sample_age_s = self._reading.result(), self._reading_age_s
            self._reading = None

    async def _read(self, ended: asyncio.Future[None]) -> list[float] | None:
        sample = await self.link.read()
        end_waits(ended)
        return sample

    async def _write(self, values: Mapping[int, float], ended: asyncio.Future[None]) -> None:
        self.write_problem = await self.link.write(values)
        end_waits(ended)


def end_waits(*waits: asyncio.Future[None]) -> None:
    """Complete these futures. A request's end and the scan's deadline both do, in either order."""
    for wait in waits:
        if not wait.done():
            wait.set_result(None)
