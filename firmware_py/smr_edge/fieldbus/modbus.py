"""A Modbus session: precomputed block reads that work around refused points, and writes."""

import math
import struct
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Self

import numpy as np

from smr_edge.config.fieldbus import BIT_TABLES, Address, Device, Table
from smr_edge.fieldbus.modbus_lines import Line, SerialLine, TcpLine, byte_time_s, timeout_s
from smr_edge.fieldbus.registers import Block, encode, place, plan_blocks
from smr_edge.fieldbus.session import LinkError

READ_FUNCTIONS: dict[Table, int] = {"coil": 1, "discrete": 2, "holding": 3, "input": 4}
_WRITE_FUNCTIONS: dict[Table, int] = {"coil": 15, "holding": 16}
_EXCEPTIONS = {
    1: "illegal function",
    2: "illegal address",
    3: "illegal value",
    4: "device failure",
    6: "busy",
}
_POINT_EXCEPTIONS = (2, 3, 4)  # one point of a block may be the cause
_GATEWAY_EXCEPTIONS = (10, 11)
_RETRY_SCANS = 10  # between tries of a refused point
_MERGE_SCANS = 600  # until split blocks are tried whole again
_FRAMING_BYTES = 8


class RefusedError(Exception):
    def __init__(self, code: int) -> None:
        super().__init__(f"Modbus exception {code} ({_EXCEPTIONS.get(code, 'not standard')})")
        self.code = code


class _Read:
    """A read request and the shape of its reply."""

    def __init__(self, unit_id: int, table: Table, offset: int, length: int) -> None:
        function = READ_FUNCTIONS[table]
        self.bits = length if table in BIT_TABLES else 0
        self.size = (length + 7) // 8 if self.bits else 2 * length
        self.request = struct.pack(">BBHH", unit_id, function, offset, length)
        self._head = bytes((unit_id, function, self.size))

    def fits(self, reply: bytes) -> bool:
        return (len(reply) == 3 + self.size and reply[:3] == self._head) or _is_refusal(reply, self.request)


def _first_slot(block: Block) -> int:
    return min(point.slot for point in block.points)


def _is_refusal(reply: bytes, request: bytes) -> bool:
    return len(reply) == 3 and reply[0] == request[0] and reply[1] == request[1] | 0x80


class ModbusSession:
    def __init__(self, line: Line, device: Device, addresses: Sequence[Address]) -> None:
        self.refusals: dict[int, str] = {}
        self._line, self._device = line, device
        self._timeout_s, self._byte_s = timeout_s(device), byte_time_s(device)
        self._points = [place(slot, address, device.order) for slot, address in enumerate(addresses)]
        blocks = plan_blocks(self._points, device.max_read_registers, device.max_gap)
        self._whole = [self._prepare(block) for block in sorted(blocks, key=_first_slot)]
        self._reads = self._whole
        self._writes: dict[tuple[int, ...], list[Block]] = {}
        self._scans = 0

    @classmethod
    async def open(cls, device: Device, addresses: Sequence[Address], ports: dict[str, SerialLine]) -> Self:
        if device.endpoint.protocol == "modbus":
            return cls(await TcpLine.open(device), device, addresses)
        session = cls(await SerialLine.open(device, ports), device, addresses)
        try:
            await session._synchronise()
        except BaseException:
            await session.close(healthy=False)
            raise
        return session

    async def read(self) -> list[float]:
        self._scans += 1
        if self._scans % _MERGE_SCANS == 0:
            self._reads = self._whole
        values = [math.nan] * len(self._points)
        waiting, self._reads = self._reads[::-1], []
        while waiting:
            block, read = entry = waiting.pop()
            resting = self._scans % _RETRY_SCANS and block.points[0].slot in self.refusals
            if resting or await self._read_block(block, read, values):
                self._reads.append(entry)
            else:
                half = len(block.points) // 2
                parts = Block(block.points[:half]), Block(block.points[half:])
                waiting += [self._prepare(part) for part in sorted(parts, key=_first_slot, reverse=True)]
        return values

    async def read_range(self, table: Table, offset: int, length: int) -> bytes:
        """Raw registers, or a RefusedError. A bit is returned as a register."""
        return await self._fetch(_Read(self._device.unit_id, table, offset, length))

    async def write(self, values: Mapping[int, float]) -> dict[int, str]:
        refusals: dict[int, str] = {}
        for block in self._write_blocks(tuple(values)):
            try:
                await self._store(
                    block, b"".join([encode(point, values[point.slot]) for point in block.points])
                )
            except (RefusedError, ValueError) as error:
                refusals |= {point.slot: str(error) for point in block.points}
        return refusals

    async def close(self, healthy: bool) -> None:
        self._line.release()

    def _prepare(self, block: Block) -> tuple[Block, _Read]:
        return block, _Read(self._device.unit_id, block.table, block.offset, block.count)

    async def _read_block(self, block: Block, read: _Read, values: list[float]) -> bool:
        """False if the block should be split, to find the point that the device refuses."""
        try:
            block.decode(await self._fetch(read), values)
        except RefusedError as error:
            if len(block.points) > 1 and error.code in _POINT_EXCEPTIONS:
                return False
            self.refusals |= {point.slot: str(error) for point in block.points}
        else:
            for point in block.points if self.refusals else ():
                self.refusals.pop(point.slot, None)
        return True

    async def _fetch(self, read: _Read) -> bytes:
        limit_s = self._timeout_s + (read.size + 2 * _FRAMING_BYTES) * self._byte_s
        data = _accepted(await self._line.ask(read.request, read.fits, limit_s))[3:]
        if read.bits:
            bits = np.unpackbits(np.frombuffer(data, np.uint8), count=read.bits, bitorder="little")
            return bits.astype(">u2").tobytes()
        return data

    async def _store(self, block: Block, data: bytes) -> None:
        if block.table == "coil":
            data = np.packbits(np.frombuffer(data, ">u2"), bitorder="little").tobytes()
        head = struct.pack(
            ">BBHH", self._device.unit_id, _WRITE_FUNCTIONS[block.table], block.offset, block.count
        )
        limit_s = self._timeout_s + (len(data) + 2 * _FRAMING_BYTES) * self._byte_s
        request = head + bytes((len(data),)) + data
        _accepted(
            await self._line.ask(request, lambda reply: reply == head or _is_refusal(reply, head), limit_s)
        )

    def _write_blocks(self, slots: tuple[int, ...]) -> list[Block]:
        if slots not in self._writes:
            blocks = plan_blocks([self._points[slot] for slot in slots], self._device.max_write_registers, 0)
            blocks.sort(key=lambda block: max(slots.index(point.slot) for point in block.points))
            self._writes[slots] = blocks
        return self._writes[slots]

    async def _synchronise(self) -> None:
        """Flush late replies, which on a serial line bear no mark of their request.

        A device answers in order, so once a read of a length that no scan uses is answered, none is left.
        """
        block, _ = self._whole[0]
        used = {read.size for other, read in self._whole if other.table == block.table}
        probes = (_Read(self._device.unit_id, block.table, block.offset, length) for length in count(1))
        try:
            await self._fetch(next(probe for probe in probes if probe.size not in used))
        except RefusedError:
            return


def _accepted(reply: bytes) -> bytes:
    if reply[1] < 0x80:
        return reply
    if reply[2] in _GATEWAY_EXCEPTIONS:
        raise LinkError(f"unit {reply[0]} does not answer behind the gateway (Modbus exception {reply[2]})")
    raise RefusedError(reply[2])
