"""Decoding a server's own structure types, from the definitions that the server publishes.

asyncua can load such types, but it registers them for the whole process by node id. Two servers, or one
server before and after a new program, would then be decoded with each other's layouts.
"""

import struct
from typing import Any, NamedTuple

from asyncua import Client, ua
from asyncua.common.utils import Buffer
from asyncua.ua import ua_binary

_DEEPEST_NESTING = 24  # of structures and subtypes together
_LAST_BUILT_IN_TYPE = 25
# The abstract types Number, Integer and UInteger are sent as variants, and enumerations as Int32.
_ABSTRACT_TYPES = {
    ua.ObjectIds.Number: ua.VariantType.Variant,
    ua.ObjectIds.Integer: ua.VariantType.Variant,
    ua.ObjectIds.UInteger: ua.VariantType.Variant,
    ua.ObjectIds.Enumeration: ua.VariantType.Int32,
}
_SUPPORTED_KINDS = (
    ua.StructureType.Structure,
    ua.StructureType.StructureWithOptionalFields,
    ua.StructureType.Union,
)


class Member(NamedTuple):
    """One field of a structure type."""

    name: str
    encoding: "StructureLayout | ua.VariantType"
    array: bool
    optional: bool


class StructureLayout(NamedTuple):
    """How one structure type is encoded, after section 5.2 of OPC 10000-6."""

    kind: ua.StructureType
    members: tuple[Member, ...]


class Typed(NamedTuple):
    """A decoded value or array, with the type of its numbers. A structure is a dict of these."""

    value: Any
    kind: ua.VariantType | None


async def encoding_of(
    client: Client, data_type: ua.NodeId, depth: int = 0
) -> StructureLayout | ua.VariantType:
    """How the server encodes a data type. Raises a ValueError if it does not say, or in an unknown way."""
    if data_type.NamespaceIndex == 0 and data_type.Identifier in range(1, _LAST_BUILT_IN_TYPE + 1):
        return ua.VariantType(data_type.Identifier)
    if data_type.NamespaceIndex == 0 and data_type.Identifier in _ABSTRACT_TYPES:
        return _ABSTRACT_TYPES[data_type.Identifier]
    if depth > _DEEPEST_NESTING:
        raise ValueError("its structure contains itself, or is nested too deeply")

    node = client.get_node(data_type)
    answer = await node.read_attribute(ua.AttributeIds.DataTypeDefinition, raise_on_bad_status=False)
    definition = answer.Value.Value if answer.Value else None
    if isinstance(definition, ua.StructureDefinition):
        return await _layout(client, definition, depth)
    parents = await node.get_referenced_nodes(ua.ObjectIds.HasSubtype, ua.BrowseDirection.Inverse)
    if not parents or parents[0].nodeid == ua.NodeId(ua.ObjectIds.Structure):
        raise ValueError("the server does not publish its structure's definition")
    return await encoding_of(client, parents[0].nodeid, depth + 1)


async def _layout(client: Client, definition: ua.StructureDefinition, depth: int) -> StructureLayout:
    if definition.StructureType not in _SUPPORTED_KINDS:
        raise ValueError("its structure allows subtypes as members, which is not supported")
    members = []
    for field in definition.Fields:
        if field.ValueRank > 1:
            raise ValueError(f"its structure has a matrix, {field.Name}, which is not supported")
        encoding = await encoding_of(client, field.DataType, depth + 1)
        members.append(Member(field.Name, encoding, field.ValueRank >= 0, field.IsOptional))
    return StructureLayout(definition.StructureType, tuple(members))


def decode_structure(body: bytes, layout: StructureLayout) -> dict[str, Typed]:
    """A structure's members by name, or a ValueError if the bytes do not have this layout."""
    data = Buffer(body)
    try:
        members = _structure(data, layout)
    except (ua.UaError, struct.error, IndexError, ValueError):
        members = None
    if members is None or len(data):
        raise ValueError("its value does not match the server's definition of its structure")
    return members


def _structure(data: Buffer, layout: StructureLayout) -> dict[str, Typed]:
    present = list(layout.members)
    if layout.kind == ua.StructureType.Union:
        chosen = ua_binary.Primitives.UInt32.unpack(data)  # counted from 1; 0 is none
        present = [layout.members[chosen - 1]] if chosen else []
    elif layout.kind == ua.StructureType.StructureWithOptionalFields:
        mask = ua_binary.Primitives.UInt32.unpack(data)  # one bit for each optional member
        optional = [member for member in layout.members if member.optional]
        absent = [member for bit, member in enumerate(optional) if not mask >> bit & 1]
        present = [member for member in layout.members if member not in absent]
    return {member.name: _member(data, member) for member in present}


def _member(data: Buffer, member: Member) -> Typed:
    encoding = member.encoding
    if not isinstance(encoding, StructureLayout):
        unpack = ua_binary.unpack_uatype_array if member.array else ua_binary.unpack_uatype
        value = unpack(encoding, data)
        return (
            Typed(value.Value, value.VariantType) if isinstance(value, ua.Variant) else Typed(value, encoding)
        )
    if not member.array:
        return Typed(_structure(data, encoding), None)
    length = ua_binary.Primitives.Int32.unpack(data)
    if length > len(data):
        raise ValueError("the array is longer than the message")
    return Typed([_structure(data, encoding) for _ in range(length)], None)
