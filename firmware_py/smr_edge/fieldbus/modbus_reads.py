"""Reading one block of Modbus points, and working around the points that the device refuses."""

import math
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import groupby

from smr_edge.fieldbus.modbus_messages import POINT_EXCEPTIONS, ModbusExceptionError, describe_exception
from smr_edge.fieldbus.registers import ModbusPoint, RegisterBlock

_RETRY_SCANS = 8  # each refused point is tried again within this many scans
_REJOIN_SCANS = 600  # how often a block that the device only gives in parts is tried whole

Fetch = Callable[[RegisterBlock], Awaitable[bytes]]


class BlockReader:
    """Reads a block with one request for as long as the device allows it.

    When the device refuses the request, the block is halved until the refused points are found. Later
    scans read around those points and retry a few of them. When one comes back, all that were refused for
    the same reason are read again in that scan, because the fault may have been the whole device's.
    """

    def __init__(self, block: RegisterBlock, fetch: Fetch) -> None:
        self._block, self._fetch = block, fetch
        self._parts = [block]  # the requests that cover the points that are not refused
        self._refused: dict[ModbusPoint, int] = {}  # with the exception code; the next to retry comes first
        self._scans = 0
        self._split_in_scan = -1

    async def read(self, values: list[float], refusals: dict[int, str]) -> None:
        """Put each point's number into its slot of `values`, or the reason for none into `refusals`."""
        self._scans += 1
        rejoin_due = self._scans % _REJOIN_SCANS == 0
        # Some devices give a block only as a whole, so no retry of a single point would ever succeed.
        if self._refused and (rejoin_due or not self._parts) and len(self._block.points) > 1:
            await self._retry_whole_block()
        if self._refused:
            await self._retry_refused()
        if rejoin_due:
            self._join_parts()
        await self._read_parts(values, refusals)
        for point, code in self._refused.items():
            refusals[point.slot] = describe_exception(code)

    async def _retry_whole_block(self) -> None:
        with suppress(ModbusExceptionError):
            await self._fetch(self._block)
            self._refused.clear()
            self._join_parts()

    async def _retry_refused(self) -> None:
        """Try a few refused points again. If one answers, clear all that had the same exception code."""
        count = math.ceil(len(self._refused) / _RETRY_SCANS)
        for point in list(self._refused)[:count]:
            code = self._refused.pop(point)
            try:
                await self._fetch(RegisterBlock([point]))
            except ModbusExceptionError as error:
                self._refused[point] = error.code if error.code in POINT_EXCEPTIONS else code
            else:
                self._refused = {other: why for other, why in self._refused.items() if why != code}
                self._join_parts()
                return

    async def _read_parts(self, values: list[float], refusals: dict[int, str]) -> None:
        """Make this scan's requests. One that is refused because of a point is halved and tried again."""
        refused_before = len(self._refused)
        waiting = deque(self._parts)
        final_parts = []
        while waiting:
            part = waiting.popleft()
            try:
                part.decode(await self._fetch(part), values)
            except ModbusExceptionError as error:
                if error.code not in POINT_EXCEPTIONS:
                    # Such as "busy". It says nothing about the points, so the next scan asks as usual.
                    refusals.update((point.slot, str(error)) for point in part.points)
                elif len(part.points) > 1:
                    waiting.extendleft(reversed(_halves(part)))
                    continue
                else:
                    self._refused[part.points[0]] = error.code
            final_parts.append(part)

        if len(self._refused) > refused_before:
            self._join_parts()
        elif len(final_parts) > len(self._parts):
            # No point is to blame. Once, that is a passing fault. In two scans running, it is the
            # request's length or a gap in it, so the smaller requests are kept.
            if self._split_in_scan == self._scans - 1:
                self._parts = final_parts
            self._split_in_scan = self._scans

    def _join_parts(self) -> None:
        """Plan one request for each run of points between the refused ones."""
        runs = groupby(self._block.points, key=lambda point: point in self._refused)
        parts = [RegisterBlock(list(points)) for refused, points in runs if not refused]
        self._parts = sorted(parts, key=first_slot)


def first_slot(block: RegisterBlock) -> int:
    """The key that sorts requests into the order of the link's tags."""
    return min(point.slot for point in block.points)


def _halves(block: RegisterBlock) -> list[RegisterBlock]:
    middle = len(block.points) // 2
    return sorted(
        (RegisterBlock(block.points[:middle]), RegisterBlock(block.points[middle:])), key=first_slot
    )
