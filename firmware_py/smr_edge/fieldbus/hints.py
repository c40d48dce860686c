"""Guesses at what is wrong with a Modbus map, by reading its points in the other plausible ways."""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple, get_args

from smr_edge.config.fieldbus import Device, Order, Table
from smr_edge.config.plant import Tag
from smr_edge.fieldbus.modbus import ModbusSession
from smr_edge.fieldbus.modbus_messages import ModbusExceptionError
from smr_edge.fieldbus.registers import RegisterBlock, place

_OTHER_TABLE: dict[Table, Table] = {
    "input": "holding",
    "holding": "input",
    "coil": "discrete",
    "discrete": "coil",
}
_REFERENCE_BASES: dict[Table, int] = {"discrete": 10001, "input": 30001, "holding": 40001}
_HINTS_PER_POINT = 2
# An offset that is off by one, with swapped words, gives nearly the right floats. Only the identity, whose
# value must be exact, tells the two apart, so it counts as this many points.
_IDENTITY_WEIGHT = 3

Plausible = Callable[[Tag, float], bool]


class Interpretation(NamedTuple):
    """One way to read a register map. With the defaults, it is read as configured."""

    other_table: bool = False  # input for holding, discrete for coil, and the reverse
    shift: int = 0  # added to the offset
    order: Order | None = None

    def changes(self) -> int:
        return self.other_table + bool(self.shift) + bool(self.order)

    def describe(self, table: Table) -> str:
        """How this differs from the configured map, in words."""
        parts = []
        if self.other_table:
            parts.append(f"table {_OTHER_TABLE[table]}")
        if self.order:
            parts.append(f"order {self.order}")
        if self.shift:
            parts.append("offset one higher" if self.shift > 0 else "offset one lower (offsets count from 0)")
        return " and ".join(parts)


_INTERPRETATIONS = sorted(
    (Interpretation(*way) for way in product((False, True), (0, -1, 1), (None, *get_args(Order)))),
    key=Interpretation.changes,
)


async def map_hints(
    session: ModbusSession, device: Device, tags: Sequence[Tag], plausible: Plausible
) -> list[str]:
    """Suggest what to change in the map so that implausible points become plausible.

    Gives one hint for the whole device if a single mistake explains most faults, or else one for each point.
    """
    values = [await _alternatives(session, device, tag) for tag in tags]
    fits = [
        {way for way, value in ways.items() if plausible(tag, value)}
        for tag, ways in zip(tags, values, strict=True)
    ]
    wrong = [index for index, ways in enumerate(fits) if Interpretation() not in ways]

    def score(way: Interpretation) -> int:
        return sum(_weight(tag) for tag, ways in zip(tags, fits, strict=True) if way in ways)

    best = max(_INTERPRETATIONS, key=score)
    explained = sum(_weight(tags[index]) for index in wrong if best in fits[index])
    if score(best) > score(Interpretation()) and explained > max(1, len(wrong) / 2):
        count = sum(best in ways for ways in fits)
        return [
            f"with {best.describe(tags[wrong[0]].address.table)} throughout, {count} of {len(tags)} points "
            f"are plausible, against {len(tags) - len(wrong)} now"
        ]
    hints = (_point_hint(tags[index], values[index], fits[index]) for index in wrong)
    return [hint for hint in hints if hint]


def _weight(tag: Tag) -> int:
    return _IDENTITY_WEIGHT if tag.role == "identity" else 1


def _point_hint(tag: Tag, values: dict[Interpretation, float], fits: set[Interpretation]) -> str | None:
    table, offset = tag.address.table, tag.address.offset or 0
    if table in _REFERENCE_BASES and 0 <= (meant := offset - _REFERENCE_BASES[table]) < 9999:
        return f"{tag}: {offset} looks like a manual's reference number, for which the offset is {meant}"
    ways = [way for way in _INTERPRETATIONS if way in fits and way.changes() == 1][:_HINTS_PER_POINT]
    if not ways:
        return None
    return f"{tag} would read " + ", or ".join(
        f"{values[way]:.6g} with {way.describe(table)}" for way in ways
    )


async def _alternatives(session: ModbusSession, device: Device, tag: Tag) -> dict[Interpretation, float]:
    """The tag's value under each interpretation that the device lets us read."""
    address = tag.address
    fetched: dict[tuple[bool, int], bytes | None] = {}
    values = {}
    for way in _INTERPRETATIONS:
        if (way.other_table, way.shift) not in fetched:
            table = _OTHER_TABLE[address.table] if way.other_table else address.table
            fetched[way.other_table, way.shift] = await _registers(
                session, table, (address.offset or 0) + way.shift, address.width
            )
        if registers := fetched[way.other_table, way.shift]:
            raw = [math.nan]
            ordered = address.model_copy(update={"order": way.order or address.order})
            RegisterBlock([place(0, ordered, device.order)]).decode(registers, raw)
            values[way] = tag.value(raw[0])
    return values


async def _registers(session: ModbusSession, table: Table, offset: int, width: int) -> bytes | None:
    try:
        return await session.read_range(table, offset, width) if 0 <= offset <= 2**16 - width else None
    except ModbusExceptionError:
        return None
