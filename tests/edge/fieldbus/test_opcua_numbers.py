"""The quick way to take numbers from a reply must agree with asyncua's own encoder."""

from datetime import UTC, datetime

from asyncua import ua
from asyncua.ua.ua_binary import list_to_binary
from hypothesis import given
from hypothesis import strategies as st

from smr_edge.fieldbus.opcua_numbers import NumberLayout
from smr_edge.fieldbus.opcua_values import TYPE_RANGES

Kind = ua.VariantType
GOOD, NOON = ua.StatusCode(), datetime(2026, 1, 1, 12, tzinfo=UTC)


def numbers_of(kind):
    if kind in (Kind.Float, Kind.Double):
        return st.floats(allow_nan=False, width=32 if kind == Kind.Float else 64)
    return st.booleans() if kind == Kind.Boolean else st.integers(*TYPE_RANGES[kind])


def encoded(*results):
    return list_to_binary(ua.DataValue, results)


@given(st.lists(st.sampled_from(list(TYPE_RANGES)), min_size=1, max_size=6), st.data())
def test_a_layout_reads_later_replies_of_its_shape(kinds, data):
    optional = {
        "StatusCode": GOOD,
        "SourceTimestamp": NOON,
        "SourcePicoseconds": 7,
        "ServerTimestamp": NOON,
        "ServerPicoseconds": 9,
    }
    shape = st.fixed_dictionaries({name: st.sampled_from([None, value]) for name, value in optional.items()})
    shapes = [data.draw(shape) for _ in kinds]

    def reply():
        numbers = tuple(data.draw(numbers_of(kind)) for kind in kinds)
        parts = zip(numbers, kinds, shapes, strict=True)
        return numbers, encoded(*(ua.DataValue(ua.Variant(x, kind), **fields) for x, kind, fields in parts))

    layout, (numbers, later) = NumberLayout.of(reply()[1]), reply()
    assert layout.kinds == kinds
    assert layout.numbers_in(later) == numbers


def test_anything_but_the_same_good_numbers_is_left_to_the_library():
    good = ua.DataValue(ua.Variant(1.5, Kind.Float), GOOD)
    layout = NumberLayout.of(encoded(good, good))
    no_good_number = [
        ua.DataValue(good.Value, ua.StatusCode(ua.StatusCodes.UncertainLastUsableValue)),
        ua.DataValue(None, ua.StatusCode(ua.StatusCodes.BadNodeIdUnknown)),
        ua.DataValue(ua.Variant([1.5], Kind.Float), GOOD),
        ua.DataValue(ua.Variant("", Kind.String), GOOD),
    ]
    for odd in no_good_number:
        assert NumberLayout.of(encoded(good, odd)) is None
    for odd in [*no_good_number, ua.DataValue(ua.Variant(1, Kind.Int32), GOOD)]:
        assert layout.numbers_in(encoded(good, odd)) is None
        assert layout.numbers_in(encoded(odd, good)) is None
    assert layout.numbers_in(encoded(good)) is None
    assert layout.numbers_in(encoded(good, good, good)) is None
