import numpy as np
import pytest

from smr_edge.bundles.bundle import load_bundle
from smr_edge.margins.surrogate import Surrogate
from smr_training.fuel.fusion import fuse
from smr_training.fuel.planning import load_fuel, next_measurements
from smr_training.fuel.sources import CORRELATIONS, Source, u3si2_w_mk
from smr_training.shipped.fuel import build

KELVIN = [300, 600, 1000, 1400, 1700]


def column(values):
    return np.array(values, dtype=float)[:, None]


def width_percent(model, rows):
    _, lower, upper, _ = model.predict(rows)
    return 50 * np.log(upper / lower)


def source(temperatures_k, values, uncertainty=5.0, noise=0.0, name="lab", **others):
    inputs = {"temperature_k": np.asarray(temperatures_k, dtype=float), **others}
    return Source(name, inputs, values, np.full(len(values), uncertainty), np.full(len(values), noise))


@pytest.mark.parametrize(
    ("fuel", "rows", "expected"),
    [
        ("uo2", column(KELVIN), [7.591, 5.140, 3.467, 2.562, 2.194]),
        ("u3si2", column(KELVIN), [8.536, 12.076, 16.796, 21.516, 25.056]),
        ("un", np.column_stack([KELVIN, [0.05] * 5]), [13.129, 16.861, 20.276, 22.894, 24.557]),
    ],
)
def test_shipped_and_rebuilt_models_give_the_published_values(fuel, rows, expected, tmp_path):
    build(tmp_path)
    for model in (load_fuel(fuel), Surrogate(load_bundle(tmp_path / f"fuel-{fuel}"))):
        assert model.mean(rows) == pytest.approx(expected, rel=0.003)
        assert "correlation" in model.settings.origin


def test_shipped_models_carry_the_stated_uncertainty():
    assert width_percent(load_fuel("uo2"), column([400, 1200, 2100, 3000])) == pytest.approx(
        [10, 10, 20, 20], rel=0.06
    )
    assert width_percent(load_fuel("u3si2"), column(KELVIN)) == pytest.approx([5] * 5, rel=0.02)
    assert width_percent(load_fuel("un"), np.array([[900, 0.05]])) == pytest.approx([10], rel=0.02)


def test_the_interval_widens_beyond_the_data():
    rows = column([1700, 1938, 2200, 2500])
    model = load_fuel("u3si2")
    assert (np.diff(width_percent(model, rows)) > 0).all()
    assert model.outside(rows).tolist() == [False, True, True, True]


def test_more_points_average_away_noise_but_not_a_laboratorys_bias():
    random, widths = np.random.default_rng(0), []
    for count in (6, 150):
        kelvin = np.linspace(400, 1400, count)
        values = u3si2_w_mk(kelvin) * np.exp(0.1 * random.normal(size=count))
        widths.append(width_percent(Surrogate(fuse([source(kelvin, values, noise=20)])), column([900]))[0])
    assert widths[0] > 12
    assert 5 < widths[1] < 7


def test_scatter_that_nobody_stated_is_learned():
    kelvin = np.linspace(400, 1400, 80)
    values = u3si2_w_mk(kelvin) * np.exp(0.03 * np.random.default_rng(0).normal(size=80))
    assert fuse([source(kelvin, values)]).manifest.scores["unstated_noise_percent"] == pytest.approx(
        6, rel=0.25
    )


def test_a_gap_between_laboratories_widens_the_interval_to_show_both():
    kelvin = np.linspace(400, 1400, 12)
    older = source(kelvin, 7.98 + 0.0051 * (kelvin - 273.15))
    alone, both = (Surrogate(fuse(sources)) for sources in ([older], [older, CORRELATIONS["u3si2"]]))
    assert alone.predict(column([1000])).upper < 13
    _, lower, upper, _ = both.predict(column([1000]))
    assert lower < 11.687
    assert upper > 16.796


def test_rough_values_give_the_shape_and_a_few_measurements_the_level():
    def truth(kelvin):
        return 10 + 3 * np.sin(kelvin / 150)

    few, many = np.array([350.0, 800, 1250, 1650]), np.linspace(300, 1700, 30)
    measured, rough = (
        source(few, truth(few), 2),
        source(many, truth(many) * (1.15 + many / 2e4), 30, name="code"),
    )
    errors = [
        np.abs(Surrogate(fuse(sources)).mean(column(many)) / truth(many) - 1).max()
        for sources in ([measured, rough], [measured], [rough])
    ]
    assert errors[0] < 0.02
    assert min(errors[1:]) > 5 * errors[0]


def test_several_inputs():
    random = np.random.default_rng(0)
    x = random.uniform([400, 0, 0], [1500, 0.5, 40], (160, 3))
    values = u3si2_w_mk(x[:, 0]) * (1 - x[:, 1]) / (1 + 0.01 * x[:, 2])
    model = Surrogate(fuse([source(x[:60, 0], values[:60], oxide_share=x[:60, 1], burnup=x[:60, 2])]))
    assert model.mean(x[60:]) == pytest.approx(values[60:], rel=0.02)


def test_the_next_measurement_goes_where_data_are_missing_and_gains_what_was_promised():
    kelvin, span = np.linspace(300, 1200, 10), np.linspace(300, 1900, 100)
    known = source(kelvin, u3si2_w_mk(kelvin))
    model = Surrogate(fuse([known]))
    (best,) = next_measurements(model, {"temperature_k": (300, 1900)}, 1, 3, 5)
    assert best.point[0] > 1600
    assert best.after_percent < best.before_percent / 2
    again = Surrogate(fuse([known, source(best.point, u3si2_w_mk(best.point), 5, 3, "new")]))
    assert np.sqrt(np.mean(width_percent(again, column(span)) ** 2)) == pytest.approx(
        best.after_percent, rel=0.5
    )
