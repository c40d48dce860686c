"""Between OPC UA values and plain numbers: node ids, types, and the part that an address picks."""

import dataclasses
import sys
from collections.abc import Sequence
from typing import Any

from asyncua import ua

from smr_edge.config.fieldbus import Address, Device, parse_node
from smr_edge.fieldbus.opcua_structures import StructureLayout, Typed, decode_structure

NUMBER_TYPES = (float, int, bool)
FLOAT_TYPES = (ua.VariantType.Float, ua.VariantType.Double)
_FLOAT32_MAX = 3.4028234e38
# The lowest and the highest number of each type.
TYPE_RANGES: dict[ua.VariantType, tuple[float, float]] = {
    ua.VariantType.Boolean: (0, 1),
    ua.VariantType.SByte: (-(2**7), 2**7 - 1),
    ua.VariantType.Byte: (0, 2**8 - 1),
    ua.VariantType.Int16: (-(2**15), 2**15 - 1),
    ua.VariantType.UInt16: (0, 2**16 - 1),
    ua.VariantType.Int32: (-(2**31), 2**31 - 1),
    ua.VariantType.UInt32: (0, 2**32 - 1),
    ua.VariantType.Int64: (-(2**63), 2**63 - 1),
    ua.VariantType.UInt64: (0, 2**64 - 1),
    ua.VariantType.Float: (-_FLOAT32_MAX, _FLOAT32_MAX),
    ua.VariantType.Double: (-sys.float_info.max, sys.float_info.max),
}
_SEVERITY_SHIFT = 30  # a status code's top two bits are 0 for Good and its subcodes


def node_id(address: Address, device: Device, namespaces: Sequence[str]) -> ua.NodeId | None:
    """An address's node on a server with these namespaces, or None if the server lacks its namespace."""
    namespace, identifier = parse_node(address.node or "")
    namespace = namespace or device.namespace
    if namespace not in namespaces:
        return None
    if identifier.startswith("s="):  # which may hold the characters that from_string splits at
        return ua.NodeId(identifier[2:], namespaces.index(namespace), ua.NodeIdType.String)
    return ua.NodeId.from_string(f"ns={namespaces.index(namespace)};{identifier}")


def variant(value: float, kind: ua.VariantType) -> ua.Variant:
    """A number as a node's own type, or a ValueError if that type cannot hold it."""
    number = float(value) if kind in FLOAT_TYPES else round(value)
    lowest, highest = TYPE_RANGES[kind]
    if not lowest <= number <= highest:
        raise ValueError(f"{value:g} does not fit the node's type, {kind.name}")
    return ua.Variant(bool(number) if kind == ua.VariantType.Boolean else number, kind)


def good_value(result: ua.DataValue) -> Any:
    """A result's value if its status is Good or a subcode of Good, else None. No status means Good."""
    if result.Value is None or (result.StatusCode is not None and result.StatusCode.value >> _SEVERITY_SHIFT):
        return None
    return result.Value.Value


def is_plain(address: Address) -> bool:
    """Whether the address takes a node's number just as it is."""
    picks_part = address.bit is not None or address.index is not None or address.member is not None
    return not picks_part and (address.offset is not None or address.type.startswith("float"))


def pick(result: ua.DataValue, address: Address, layout: StructureLayout | None = None) -> float:
    """The number that an address picks from a node's value, or a ValueError that says why there is none.

    `layout` is that of the node's structure type, if the address names a member.
    """
    if result.StatusCode is not None and not result.StatusCode.is_good():
        raise ValueError(result.StatusCode.name)
    if result.Value is None:
        raise ValueError("the node has no value")
    part = Typed(result.Value.Value, result.Value.VariantType)
    for step in address.path:
        part = _element(part, step) if isinstance(step, int) else _member(part, step, layout)
    return as_addressed(_number(part.value), part.kind, address)


def as_addressed(number: float, kind: ua.VariantType | None, address: Address) -> float:
    """A number of the type `kind`, or one bit of it, as the address's type. Raises as `pick` does."""
    if address.bit is not None:
        return _bit(number, kind, address)
    if address.offset is not None:
        return number  # beside an offset, `type` describes the registers
    if address.type == "bool":
        return number != 0
    if isinstance(number, int) and not address.holds(number):
        raise ValueError(f"the node holds {number}, which is no {address.type}")
    return number


def _element(array: Typed, index: int) -> Typed:
    if not isinstance(array.value, list | bytes):
        raise ValueError(f"element {index} is asked for, but the value is not an array")
    if index >= len(array.value):
        raise ValueError(f"element {index} is past the end of an array of {len(array.value)}")
    return Typed(array.value[index], ua.VariantType.Byte if isinstance(array.value, bytes) else array.kind)


def _member(structure: Typed, name: str, layout: StructureLayout | None) -> Typed:
    members = structure.value
    if isinstance(members, ua.ExtensionObject):
        if layout is None:
            raise ValueError("the node's data type does not say which structure it holds")
        members = decode_structure(members.Body or b"", layout)
    elif dataclasses.is_dataclass(members):  # a standard structure, which the library has decoded
        members = {f.name: Typed(getattr(members, f.name), None) for f in dataclasses.fields(members)}
    if not isinstance(members, dict):
        raise ValueError(f"member {name} is asked for, but the value is not a structure")
    if name not in members:
        raise ValueError(f"the structure has no member {name}; it has {', '.join(members) or 'none'}")
    member: Typed = members[name]
    return member


def _number(value: object) -> float:
    if isinstance(value, int | float):
        return value
    if isinstance(value, list):
        raise ValueError(f"the value is an array of {len(value)}; pick an element with index")
    if isinstance(value, dict | ua.ExtensionObject):
        raise ValueError("the value is a structure; pick a part with member")
    raise ValueError("the value is not a number")


def _bit(number: float, kind: ua.VariantType | None, address: Address) -> int:
    bit = address.bit or 0
    if isinstance(number, bool) and (address.offset is not None or bit == 0):
        return number  # the node is the flag itself, which Modbus shows as a bit of a register
    if not isinstance(number, int):
        raise ValueError(f"bit {bit} is asked for, but the value is not an integer")
    if kind is not None and kind in TYPE_RANGES:
        lowest, highest = TYPE_RANGES[kind]
        if bit >= int(highest - lowest).bit_length():
            raise ValueError(f"the node's type, {kind.name}, has no bit {bit}")
    return number >> bit & 1
