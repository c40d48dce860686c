"""A Modbus session: the reads and writes of one unit, on a line that it may share with others."""

import math
from collections.abc import Awaitable, Mapping, Sequence
from itertools import count
from typing import Self

from smr_edge.config.fieldbus import Address, Device, Table
from smr_edge.fieldbus.modbus_lines import Line, RtuLine
from smr_edge.fieldbus.modbus_messages import (
    ILLEGAL_FUNCTION,
    ModbusExceptionError,
    ModbusRequest,
    read_request,
    registers_in,
    write_multiple_request,
    write_single_request,
)
from smr_edge.fieldbus.modbus_ports import LinePool, reply_time_limit_s
from smr_edge.fieldbus.modbus_reads import BlockReader, first_slot
from smr_edge.fieldbus.registers import ModbusPoint, RegisterBlock, encode, place, plan_blocks
from smr_edge.fieldbus.session import WriteTarget


class ModbusSession:
    """The `DeviceSession` of one Modbus unit. Its requests are planned when it opens."""

    def __init__(self, line: Line, device: Device, addresses: Sequence[Address]) -> None:
        self.refusals: dict[int, str] = {}
        self.write_targets: dict[int, WriteTarget] = {}
        self._line, self._device = line, device
        self._time_limit_s = reply_time_limit_s(device)
        self._points = [place(slot, address, device.order) for slot, address in enumerate(addresses)]
        blocks = plan_blocks(self._points, device.max_read_registers, device.max_gap)
        self._blocks = sorted(blocks, key=first_slot)
        self._readers = [BlockReader(block, self._fetch) for block in self._blocks]
        self._write_plans: dict[tuple[int, ...], list[RegisterBlock]] = {}
        # The tables that the device writes only one register or coil at a time.
        self._single_write_tables: set[Table] = {"holding", "coil"} if device.single_writes else set()

    @classmethod
    async def open(cls, device: Device, addresses: Sequence[Address], lines: LinePool) -> Self:
        """Join the device's line, which is opened if no other device has it open."""
        line = await lines.join(device)
        session = cls(line, device, addresses)
        if isinstance(line, RtuLine):
            try:
                await session._flush_late_replies()
            except BaseException:
                await session.close()
                raise
        return session

    async def read(self) -> list[float]:
        """Read every point. One that the device refuses is NaN, with its cause in `refusals`."""
        values = [math.nan] * len(self._points)
        refusals: dict[int, str] = {}
        for reader in self._readers:
            await reader.read(values, refusals)
        self.refusals = refusals
        return values

    async def read_range(self, table: Table, offset: int, length: int) -> bytes:
        """Raw registers, or a ModbusExceptionError. A bit is returned as a register."""
        reply = await self._ask(read_request(self._device.unit_id, table, offset, length))
        return registers_in(reply, table, length)

    async def write(self, values: Mapping[int, float]) -> dict[int, str]:
        """Write raw numbers, and return why each refused slot was refused."""
        refusals: dict[int, str] = {}
        for block in self._write_plan(tuple(values)):
            if block.table not in self._single_write_tables:
                try:
                    await self._write_multiple(block, values)
                    continue
                except (ModbusExceptionError, ValueError) as error:
                    if not _lacks_function(error):
                        refusals |= {point.slot: str(error) for point in block.points}
                        continue
            refusals |= await self._write_one_by_one(block, values)
        return refusals

    async def close(self) -> None:
        self._line.leave(self._device.unit_id)

    def _ask(self, request: ModbusRequest) -> Awaitable[bytes]:
        return self._line.ask(request, self._time_limit_s(request))

    def _fetch(self, block: RegisterBlock) -> Awaitable[bytes]:
        return self.read_range(block.table, block.offset, block.count)

    def _write_plan(self, slots: tuple[int, ...]) -> list[RegisterBlock]:
        """The blocks that cover the slots. The block with the last slot, the heartbeat, comes last."""
        if slots not in self._write_plans:
            blocks = plan_blocks([self._points[slot] for slot in slots], self._device.max_write_registers, 0)
            blocks.sort(key=lambda block: max(slots.index(point.slot) for point in block.points))
            self._write_plans[slots] = blocks
        return self._write_plans[slots]

    async def _write_multiple(self, block: RegisterBlock, values: Mapping[int, float]) -> None:
        registers = b"".join([encode(point, values[point.slot]) for point in block.points])
        await self._ask(write_multiple_request(self._device.unit_id, block.table, block.offset, registers))

    async def _write_one_by_one(self, block: RegisterBlock, values: Mapping[int, float]) -> dict[int, str]:
        """Write a block's points in the order of `values`, for a device that lacks function 16 or 15."""
        slots = {point.slot for point in block.points}
        refusals = {}
        for slot in filter(slots.__contains__, values):
            point = self._points[slot]
            try:
                await self._write_point(point, values)
            except (ModbusExceptionError, ValueError) as error:
                refusals[slot] = str(error)
                if point.width > 1 and _lacks_function(error):
                    refusals[slot] += "; without function 16 a written value must fit one register"
        return refusals

    async def _write_point(self, point: ModbusPoint, values: Mapping[int, float]) -> None:
        if point.width > 1:
            # Written register by register, the plant would for a moment follow half of the new value.
            await self._write_multiple(RegisterBlock([point]), values)
            return
        register = encode(point, values[point.slot])
        await self._ask(write_single_request(self._device.unit_id, point.table, point.offset, register))
        self._single_write_tables.add(point.table)

    async def _flush_late_replies(self) -> None:
        """Make sure that no reply to an earlier session is still to come. RTU replies carry no request id.

        A device answers in order, so once a read of a length that no scan uses is answered, none is left.
        """
        first = self._blocks[0]

        def read_of(length: int) -> ModbusRequest:
            return read_request(self._device.unit_id, first.table, first.offset, length)

        used = {read_of(block.count).reply_length for block in self._blocks if block.table == first.table}
        probe = next(request for request in map(read_of, count(1)) if request.reply_length not in used)
        try:
            await self._ask(probe)
        except ModbusExceptionError:
            return  # an exception is an answer too


def _lacks_function(error: Exception) -> bool:
    return isinstance(error, ModbusExceptionError) and error.code == ILLEGAL_FUNCTION
