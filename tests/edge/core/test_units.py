import pytest

from smr_edge.core.units import conversion


@pytest.mark.parametrize(
    ("value", "source", "target", "expected"),
    [
        (-40, "°F", "degC", -40),
        (100, "C", "K", 373.15),
        (9, "delta_degF", "K", 5),
        (1850, "psia", "MPa", 12.7553),
        (0, "barg", "kPa", 101.325),
        (3.6, "t/h", "kg/s", 1),
        (100, "gpm", "m3/h", 22.7125),
        (0.5, "1", "%", 50),
        (7, "Sv/h", "Sv/h", 7),
    ],
)
def test_known_values(value, source, target, expected):
    gain, bias = conversion(source, target)
    assert gain * value + bias == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("source", "target"), [("bar", "K"), ("degF", "delta_degC"), ("mw", "MW")])
def test_different_quantities_are_refused_with_the_choices(source, target):
    with pytest.raises(ValueError, match="use one of"):
        conversion(source, target)
