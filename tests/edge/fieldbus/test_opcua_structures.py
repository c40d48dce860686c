"""The kinds of structure that the node-opcua server does not have, from bytes laid out by OPC 10000-6."""

import struct

import pytest
from asyncua import ua

from smr_edge.fieldbus.opcua_structures import Member, StructureLayout, decode_structure

LEVEL = Member("Level", ua.VariantType.Float, array=False, optional=True)
COUNT = Member("Count", ua.VariantType.Int16, array=False, optional=False)
FLOW = Member("Flow", ua.VariantType.Double, array=False, optional=True)
PLAIN = StructureLayout(ua.StructureType.Structure, (COUNT,))
OPTIONAL = StructureLayout(ua.StructureType.StructureWithOptionalFields, (LEVEL, COUNT, FLOW))
UNION = StructureLayout(ua.StructureType.Union, (LEVEL, COUNT))
NESTED = StructureLayout(ua.StructureType.Structure, (Member("Parts", PLAIN, array=True, optional=False),))


@pytest.mark.parametrize(
    ("layout", "body", "expected"),
    [
        (OPTIONAL, struct.pack("<Ihd", 0b10, -3, 2.5), {"Count": -3, "Flow": 2.5}),
        (OPTIONAL, struct.pack("<Ifh", 0b01, 1.5, 4), {"Level": 1.5, "Count": 4}),
        (UNION, struct.pack("<Ih", 2, 9), {"Count": 9}),
        (UNION, struct.pack("<I", 0), {}),
        (NESTED, struct.pack("<ih", 1, 6), {"Parts": [{"Count": (6, ua.VariantType.Int16)}]}),
        (NESTED, struct.pack("<i", -1), {"Parts": []}),
    ],
)
def test_only_the_members_that_are_present_are_decoded(layout, body, expected):
    assert {name: member.value for name, member in decode_structure(body, layout).items()} == expected


@pytest.mark.parametrize(
    ("layout", "body"),
    [
        (PLAIN, b"\1"),
        (PLAIN, b"\1\0\0"),
        (UNION, struct.pack("<Ih", 3, 9)),
        (NESTED, struct.pack("<i", 2**30)),
    ],
)
def test_bytes_of_another_layout_give_no_value(layout, body):
    with pytest.raises(ValueError, match="does not match"):
        decode_structure(body, layout)
