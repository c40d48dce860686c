"""Guesses at what is wrong with a Modbus map, by reading its points in the other plausible ways."""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple, get_args

from smr_edge.config.fieldbus import Device, Order, Table
from smr_edge.config.plant import Tag
from smr_edge.fieldbus.modbus import ModbusSession
from smr_edge.fieldbus.modbus_messages import ModbusExceptionError
from smr_edge.fieldbus.registers import Block, place

_TWINS: dict[Table, Table] = {"input": "holding", "holding": "input", "coil": "discrete", "discrete": "coil"}
_REFERENCE_BASES: dict[Table, int] = {"discrete": 10001, "input": 30001, "holding": 40001}
_SHOWN = 2

Plausible = Callable[[Tag, float], bool]


class Reading(NamedTuple):
    """One way to read a map."""

    twin: bool = False  # from the other table of the same kind
    shift: int = 0
    order: Order | None = None

    def changes(self) -> int:
        return self.twin + bool(self.shift) + bool(self.order)

    def describe(self, table: Table) -> str:
        parts = [f"table {_TWINS[table]}"] * self.twin + [f"order {self.order}"] * bool(self.order)
        parts += ["offset one lower (offsets count from 0)"] * (self.shift < 0)
        parts += ["offset one higher"] * (self.shift > 0)
        return " and ".join(parts)


_READINGS = sorted(
    (Reading(*way) for way in product((False, True), (0, -1, 1), (None, *get_args(Order)))),
    key=Reading.changes,
)


async def map_hints(
    session: ModbusSession, device: Device, tags: Sequence[Tag], plausible: Plausible
) -> list[str]:
    """One hint for the whole device if a single mistake explains most faults, or else one for each point."""
    values = [await _alternatives(session, device, tag) for tag in tags]
    fits = [
        {way for way, value in ways.items() if plausible(tag, value)}
        for tag, ways in zip(tags, values, strict=True)
    ]
    wrong = [index for index, ways in enumerate(fits) if Reading() not in ways]

    def score(way: Reading) -> int:
        return sum(_weight(tag) for tag, ways in zip(tags, fits, strict=True) if way in ways)

    best = max(_READINGS, key=score)
    mended = sum(_weight(tags[index]) for index in wrong if best in fits[index])
    if score(best) > score(Reading()) and mended > max(1, len(wrong) / 2):
        count = sum(best in ways for ways in fits)
        return [
            f"with {best.describe(tags[wrong[0]].address.table)} throughout, {count} of {len(tags)} points "
            f"are plausible, against {len(tags) - len(wrong)} now"
        ]
    hints = (_point_hint(tags[index], values[index], fits[index]) for index in wrong)
    return [hint for hint in hints if hint]


def _weight(tag: Tag) -> int:
    # An offset off by one with swapped words gives nearly the right floats; only an exact value tells.
    return 3 if tag.role == "identity" else 1


def _point_hint(tag: Tag, values: dict[Reading, float], fits: set[Reading]) -> str | None:
    table, offset = tag.address.table, tag.address.offset or 0
    if 0 <= (meant := offset - _REFERENCE_BASES.get(table, 2**16)) < 9999:
        return f"{tag}: {offset} looks like a manual's reference number, for which the offset is {meant}"
    ways = [way for way in _READINGS if way in fits and way.changes() == 1][:_SHOWN]
    if not ways:
        return None
    return f"{tag} would read " + ", or ".join(
        f"{values[way]:.6g} with {way.describe(table)}" for way in ways
    )


async def _alternatives(session: ModbusSession, device: Device, tag: Tag) -> dict[Reading, float]:
    address = tag.address
    fetched: dict[tuple[bool, int], bytes | None] = {}
    values = {}
    for way in _READINGS:
        if (way.twin, way.shift) not in fetched:
            table = _TWINS[address.table] if way.twin else address.table
            fetched[way.twin, way.shift] = await _registers(
                session, table, (address.offset or 0) + way.shift, address.width
            )
        if registers := fetched[way.twin, way.shift]:
            raw = [math.nan]
            ordered = address.model_copy(update={"order": way.order or address.order})
            Block([place(0, ordered, device.order)]).decode(registers, raw)
            values[way] = tag.gain * raw[0] + tag.bias
    return values


async def _registers(session: ModbusSession, table: Table, offset: int, width: int) -> bytes | None:
    try:
        return await session.read_range(table, offset, width) if 0 <= offset <= 2**16 - width else None
    except ModbusExceptionError:
        return None
