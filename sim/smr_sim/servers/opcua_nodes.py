"""The simulator's OPC UA variables. One may hold several points, as bits of a word or as an array."""

import math
from collections.abc import Mapping, Sequence

from asyncua import ua

from smr_edge.config.plant import Tag
from smr_edge.core.errors import InputError
from smr_edge.fieldbus.opcua_values import variant

_TYPES = {
    "bool": ua.VariantType.Boolean,
    "float32": ua.VariantType.Float,
    "float64": ua.VariantType.Double,
    "int16": ua.VariantType.Int16,
    "uint16": ua.VariantType.UInt16,
    "int32": ua.VariantType.Int32,
    "uint32": ua.VariantType.UInt32,
}
_WORD_TYPES = {16: ua.VariantType.UInt16, 32: ua.VariantType.UInt32, 64: ua.VariantType.UInt64}
_LONGEST_ARRAY = 10_000


class PointNode:
    """One node, and the points that it holds. `tags` gives each point by its slot in the process image."""

    def __init__(self, tags: Mapping[int, Tag]) -> None:
        self.tags = tags
        addresses = [tag.address for tag in tags.values()]
        first = next(iter(tags.values()))
        if any(address.member for address in addresses):
            raise InputError(f"{first}: the simulator serves no structures; give each member its own node")
        indexes = [address.index for address in addresses if address.index is not None]
        self._length = max(indexes) + 1 if indexes else None  # None for a scalar
        if (self._length or 0) > _LONGEST_ARRAY:
            raise InputError(f"{first}: the simulator serves arrays of at most {_LONGEST_ARRAY:,} elements")

        # A lone flag that also has a register is a Boolean node: its `bit` is the register's.
        lone_flag = len(addresses) == 1 and addresses[0].offset is not None
        bits = [address.bit for address in addresses if address.bit is not None and not lone_flag]
        self._packs_bits = bool(bits)
        self.kind = _TYPES[first.address.type]
        if bits:
            self.kind = next(kind for width, kind in _WORD_TYPES.items() if max(bits) < width)

    def content(self, numbers: Sequence[float]) -> ua.Variant:
        """The node's value, from the image's raw numbers. Raises a ValueError if an instrument has failed."""
        elements: list[float] = [0] * (self._length or 1)
        for slot, tag in self.tags.items():
            number, index = numbers[slot], tag.address.index or 0
            if not math.isfinite(number):
                if self._length is None or self.kind not in (ua.VariantType.Float, ua.VariantType.Double):
                    raise ValueError(f"{tag} has no value")
                elements[index] = math.nan  # an array has one status, so a NaN marks the failed element
            elif self._packs_bits:
                elements[index] = int(elements[index]) | round(number) << (tag.address.bit or 0)
            else:
                elements[index] = number
        if self._length is None:
            return variant(elements[0], self.kind)
        return ua.Variant([n if math.isnan(n) else variant(n, self.kind).Value for n in elements], self.kind)

    def slot_written_by(self, index_range: str | None) -> int | None:
        """The point that a write with this index range sets, or None if it is not exactly one."""
        wanted = index_range or None
        matches = [
            slot
            for slot, tag in self.tags.items()
            if tag.written and wanted == (None if tag.address.index is None else str(tag.address.index))
        ]
        return matches[0] if matches else None
