"""Converting numbers to Modbus registers and back, and planning the requests that cover a set of points."""

import struct
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import NamedTuple

from smr_edge.config.fieldbus import BIT_TABLES, Address, Order, Table

MAX_BITS = 1968  # the most that one request may write; reads are allowed a few more
# Each type's format character for `struct`.
_CODES = {
    "bool": "H",
    "int16": "h",
    "uint16": "H",
    "int32": "i",
    "uint32": "I",
    "float32": "f",
    "float64": "d",
}


class ModbusPoint(NamedTuple):
    """An address with its device's defaults filled in."""

    slot: int  # its position in the caller's list
    table: Table
    offset: int
    width: int
    code: str  # for struct
    byte_order: tuple[int, ...]  # reorders the wire's bytes to big-endian, and back
    mask: int  # of a bool, the bits that make it true; otherwise 0


def place(slot: int, address: Address, order: Order) -> ModbusPoint:
    """Work out how an address lies in the registers. `order` applies if the address gives none."""
    order = address.order or order
    words_swapped = order in ("CDAB", "DCBA")
    bytes_swapped = order in ("BADC", "DCBA") and address.table not in BIT_TABLES
    words = reversed(range(address.width)) if words_swapped else range(address.width)
    bytes_in_word = (1, 0) if bytes_swapped else (0, 1)
    byte_order = tuple(2 * word + byte for word in words for byte in bytes_in_word)
    mask = 0
    if address.type == "bool":
        mask = 0xFFFF if address.bit is None else 1 << address.bit
    return ModbusPoint(
        slot, address.table, address.offset or 0, address.width, _CODES[address.type], byte_order, mask
    )


def encode(point: ModbusPoint, value: float) -> bytes:
    """A point's registers, or a ValueError if its type cannot hold the value. A bit takes one register."""
    try:
        number = value if point.code in "fd" else round(value)
        if point.mask and number not in (0, 1):
            raise OverflowError
        if point.mask:
            lowest_bit = point.mask & -point.mask
            number *= lowest_bit
        packed = struct.pack(f">{point.code}", number)
    except (struct.error, OverflowError, ValueError):
        raise ValueError(f"{value:g} does not fit the register's type") from None
    return bytes(itemgetter(*point.byte_order)(packed))


class RegisterBlock:
    """Neighbouring points of one table, which one request covers."""

    def __init__(self, points: Sequence[ModbusPoint]) -> None:
        self.points = points
        self.table = points[0].table
        self.offset = points[0].offset
        self.count = max(point.offset + point.width for point in points) - self.offset
        byte_positions = [
            2 * (point.offset - self.offset) + byte for point in points for byte in point.byte_order
        ]
        self._reorder = None if byte_positions == list(range(2 * self.count)) else itemgetter(*byte_positions)
        self._unpack = struct.Struct(">" + "".join(point.code for point in points)).unpack
        self._slots = [point.slot for point in points]
        self._masks = [(point.slot, point.mask) for point in points if point.mask]

    def decode(self, registers: bytes, values: list[float]) -> None:
        """Put each point's number into its slot of `values`."""
        numbers = self._unpack(bytes(self._reorder(registers)) if self._reorder else registers)
        for slot, number in zip(self._slots, numbers, strict=True):
            values[slot] = number
        for slot, mask in self._masks:
            values[slot] = 1 if int(values[slot]) & mask else 0


def plan_blocks(points: Iterable[ModbusPoint], max_registers: int, max_gap: int) -> list[RegisterBlock]:
    """Group points into the fewest requests that keep to the limits. A value is never split between two."""
    groups: list[list[ModbusPoint]] = []
    end = 0
    for point in sorted(points, key=lambda point: (point.table, point.offset)):
        limit = MAX_BITS if point.table in BIT_TABLES else max_registers
        point_end = point.offset + point.width
        first = groups[-1][0] if groups else None
        near = first is not None and first.table == point.table and point.offset - end <= max_gap
        if first and near and point_end - first.offset <= limit:
            groups[-1].append(point)
            end = max(end, point_end)
        else:
            groups.append([point])
            end = point_end
    return [RegisterBlock(group) for group in groups]
