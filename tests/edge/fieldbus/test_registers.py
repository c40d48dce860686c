import math
import struct
from itertools import pairwise
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from smr_edge.config.fieldbus import Address, Order
from smr_edge.fieldbus.registers import RegisterBlock, encode, place, plan_blocks

TYPES = {
    "int16": st.integers(-(2**15), 2**15 - 1),
    "uint16": st.integers(0, 2**16 - 1),
    "int32": st.integers(-(2**31), 2**31 - 1),
    "uint32": st.integers(0, 2**32 - 1),
    "float32": st.floats(width=32, allow_nan=False),
    "float64": st.floats(allow_nan=False),
    "bool": st.integers(0, 1),
}


def decode(point, data):
    values = [math.nan]
    RegisterBlock([point]).decode(data, values)
    return values[0]


@pytest.mark.parametrize(
    ("kind", "order", "value", "wire"),
    [
        ("float32", "ABCD", 123456.0, "47f12000"),
        ("float32", "CDAB", 123456.0, "200047f1"),
        ("float32", "BADC", 123456.0, "f1470020"),
        ("float32", "DCBA", 123456.0, "0020f147"),
        ("int32", "CDAB", -2, "fffeffff"),
        ("int16", "CDAB", 0x0102, "0102"),
        ("int16", "BADC", 0x0102, "0201"),
        ("float64", "CDAB", math.pi, "2d18544421fb4009"),
        ("float64", "DCBA", math.pi, struct.pack("<d", math.pi).hex()),
    ],
)
def test_orders_give_known_bytes_for_reads_and_writes(kind, order, value, wire):
    point = place(0, Address(offset=0, type=kind), order)
    assert encode(point, value).hex() == wire
    assert decode(point, bytes.fromhex(wire)) == value


@given(st.data(), st.sampled_from(sorted(TYPES)), st.sampled_from(get_args(Order)))
def test_what_is_written_reads_back(data, kind, order):
    point, value = place(0, Address(offset=3, type=kind), order), data.draw(TYPES[kind])
    assert decode(point, encode(point, value)) == value


@pytest.mark.parametrize(
    ("kind", "value"), [("int16", 32768), ("uint16", -1), ("float32", 1e39), ("bool", 2), ("int32", math.nan)]
)
def test_a_value_that_does_not_fit_is_not_wrapped(kind, value):
    with pytest.raises(ValueError, match="does not fit"):
        encode(place(0, Address(offset=0, type=kind), "ABCD"), value)


def test_bits_of_one_register_and_a_gap_decode_together():
    addresses = [Address(offset=0, bit=0), Address(offset=0, bit=9), Address(offset=2, type="int16")]
    values = [math.nan] * 3
    RegisterBlock([place(slot, a, "ABCD") for slot, a in enumerate(addresses)]).decode(
        bytes.fromhex("0200aaaaffff"), values
    )
    assert values == [0, 1, -1]


@given(
    st.lists(
        st.tuples(st.sampled_from(["input", "holding"]), st.integers(0, 400), st.sampled_from(sorted(TYPES)))
    ),
    st.integers(4, 125),
    st.integers(0, 5),
)
def test_blocks_keep_the_limits_and_never_split_a_value(layout, longest, gap):
    points = [place(i, Address(table=t, offset=o, type=k), "ABCD") for i, (t, o, k) in enumerate(layout)]
    blocks = plan_blocks(points, longest, gap)
    assert sorted(point for block in blocks for point in block.points) == points
    for block in blocks:
        assert block.count <= longest
        assert {point.table for point in block.points} == {block.table}
        used = sorted({p.offset + step for p in block.points for step in range(p.width)})
        assert (used[0], used[-1]) == (block.offset, block.offset + block.count - 1)
        assert all(b - a - 1 <= gap for a, b in pairwise(used))


def test_a_long_run_of_floats_takes_the_fewest_reads():
    points = [place(index, Address(offset=2 * index), "ABCD") for index in range(130)]
    assert [block.count for block in plan_blocks(points, 125, 0)] == [124, 124, 12]
