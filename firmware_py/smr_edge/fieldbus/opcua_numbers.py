"""Takes the numbers from a read's results in one step, when each is a single number of good quality.

The library builds three objects for each node, which is slow. It still decodes every
reply that holds anything else. The encoding is that of OPC UA Part 6, 5.2.2.16 and 5.2.2.17.
"""

import struct
from typing import Self

from asyncua import ua

# Each type's format character for `struct`.
_CODES = {
    ua.VariantType.Boolean: "?",
    ua.VariantType.SByte: "b",
    ua.VariantType.Byte: "B",
    ua.VariantType.Int16: "h",
    ua.VariantType.UInt16: "H",
    ua.VariantType.Int32: "i",
    ua.VariantType.UInt32: "I",
    ua.VariantType.Int64: "q",
    ua.VariantType.UInt64: "Q",
    ua.VariantType.Float: "f",
    ua.VariantType.Double: "d",
}
_KINDS = {kind.value: kind for kind in _CODES}
# The bits of a result's first byte say which fields follow it.
_HAS_VALUE, _HAS_STATUS = 0x01, 0x02
_TIME_FIELD_BYTES = {0x04: 8, 0x08: 8, 0x10: 2, 0x20: 2}  # two time stamps, and their picoseconds
_COUNT = struct.Struct("<i")
_GOOD = bytes(4)


class NumberLayout:
    """Where the numbers lie in a list of encoded results."""

    def __init__(
        self, kinds: list[ua.VariantType], codes: list[str], heads: list[bytes], statuses: list[bytes]
    ) -> None:
        self.kinds = kinds
        self._struct = struct.Struct("<i" + "".join(codes))  # the count, then three fields for each result
        self._heads, self._statuses = tuple(heads), tuple(statuses)

    @classmethod
    def of(cls, results: bytes) -> Self | None:
        """The layout of results that the library has decoded, or None unless all are good numbers."""
        kinds, codes, heads, statuses, start = [], [], [], [], _COUNT.size
        for _ in range(_COUNT.unpack_from(results)[0]):
            fields = results[start]
            if not fields & _HAS_VALUE or (kind := _KINDS.get(results[start + 1])) is None:
                return None
            good = _GOOD if fields & _HAS_STATUS else b""
            time_bytes = sum(size for bit, size in _TIME_FIELD_BYTES.items() if fields & bit)
            code = f"2s{_CODES[kind]}{len(good)}s{time_bytes}x"
            head, _, status = struct.unpack_from(f"<{code}", results, start)
            if status != good:
                return None
            kinds.append(kind)
            codes.append(code)
            heads.append(head)
            statuses.append(status)
            start += struct.calcsize(f"<{code}")
        return cls(kinds, codes, heads, statuses)

    def numbers_in(self, results: bytes) -> tuple[float, ...] | None:
        """Each result's number, or None if the count, or any result's fields, type or status, has changed."""
        if len(results) < self._struct.size:
            return None
        parts = self._struct.unpack_from(results)
        is_same = parts[0] == len(self.kinds) and parts[1::3] == self._heads and parts[3::3] == self._statuses
        return parts[2::3] if is_same else None
