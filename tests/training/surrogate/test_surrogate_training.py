import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct, Matern

from smr_edge.margins.gaussian import Kernel
from smr_edge.margins.regressors import Trees
from smr_edge.margins.surrogate import Surrogate
from smr_edge.margins.surrogate_tables import accuracy
from smr_edge.tables.table import Table
from smr_training.surrogate.axes import choose_axis
from smr_training.surrogate.intervals import fifths
from smr_training.surrogate.methods import fit
from smr_training.surrogate.process import Search, condition, fit_kernel
from smr_training.surrogate.samples import SurrogateSamples, samples_of
from smr_training.surrogate.training import FitOptions, train_surrogate


def trained(x, y, groups=None, baseline=None, **options):
    names = [f"x{index}" for index in range(x.shape[1])]
    return Surrogate(
        train_surrogate(SurrogateSamples(names, x, y, "y", groups, baseline), FitOptions(**options))
    )


def coverage(model, x, y):
    _, lower, upper, _ = model.predict(x)
    return np.mean((lower <= y) & (y <= upper))


def wave(random, rows, noise=0.05):
    x = random.uniform(-1, 1, (rows, 2))
    return x, np.sin(3 * x[:, 0]) + x[:, 1] ** 2 + noise * random.normal(size=rows)


def experiments(random, count, rows=12):
    """Each has an offset of its own that no input explains."""
    labels = np.repeat(np.arange(count), rows)
    setting, offset = random.random(count)[labels], 0.3 * random.normal(size=count)[labels]
    time = np.tile(np.linspace(0, 1, rows), count)
    return (
        np.column_stack([setting, time]),
        setting + time + offset + 0.01 * random.normal(size=len(time)),
        labels,
    )


@pytest.mark.parametrize(
    ("shape", "near"), [("matern", Matern([0.7, 2], nu=2.5)), ("squared_exponential", RBF([0.7, 2]))]
)
def test_the_process_matches_scikit_learn(shape, near):
    random = np.random.default_rng(0)
    (x, y), new = wave(random, 40), random.uniform(-3, 3, (30, 2))
    posterior = condition(Kernel(np.array([0.7, 2.0]), 1.5, 0.3, shape), x, y, np.full(40, 0.01))
    kernel = ConstantKernel(1.5) * near + ConstantKernel(0.3) * DotProduct(1.0)
    mean, covariance = (
        GaussianProcessRegressor(kernel, alpha=0.01, optimizer=None).fit(x, y).predict(new, return_cov=True)
    )
    assert posterior.mean(new) == pytest.approx(mean)
    assert posterior.covariance(new) == pytest.approx(covariance, abs=1e-8)
    assert posterior.variance(new) == pytest.approx(covariance.diagonal())


@pytest.mark.parametrize("shape", ["matern", "squared_exponential"])
def test_the_likelihood_finds_the_noise_and_an_idle_input(shape):
    random = np.random.default_rng(0)
    x, y = wave(random, 150, noise=0.1)
    kernel, (noise,) = fit_kernel(np.column_stack([x, random.random(150)]), y, Search(shape), [np.eye(150)])
    assert noise**0.5 == pytest.approx(0.1, rel=0.2)
    assert kernel.lengths[2] > 10 * kernel.lengths[0]


@pytest.mark.parametrize(
    ("method", "rows"), [("forest", 50), ("extra_trees", 50), ("boosting", 50), ("boosting", 2100)]
)
def test_trees_in_onnx_predict_as_scikit_learn_does(method, rows):
    random = np.random.default_rng(0)
    (x, y), (new, _) = wave(random, rows, noise=0.5), wave(random, 200)
    fitted = fit(method, x, y, np.arange(rows), FitOptions())
    both = np.vstack([x, new])
    assert Trees(fitted.export()).mean(both) == pytest.approx(fitted.mean(both), abs=1e-5)


@pytest.mark.parametrize(("method", "rows"), [("network", 150), ("network", 1500), ("gp", 1500)])
def test_small_and_large_tables_are_learned(method, rows):
    random = np.random.default_rng(0)
    (x, y), (new, truth) = wave(random, rows), wave(random, 300, noise=0)
    fitted = fit(method, x, y, np.arange(rows), FitOptions(steps=1000))
    assert accuracy(truth, fitted.mean(new))["r2"] > 0.99


def test_auto_blends_to_beat_plain_trees_on_a_step_with_a_curve():
    random = np.random.default_rng(0)
    x = random.random((2200, 3))
    y = 2 * (x[:, 0] > 0.6) + np.sin(6 * x[:, 1] * x[:, 2]) + 0.1 * random.normal(size=len(x))
    model = trained(x[:200], y[:200], folds=3)
    rivals = (ExtraTreesRegressor(random_state=0), GradientBoostingRegressor(random_state=0))
    errors = [accuracy(y[200:], one.fit(x[:200], y[:200]).predict(x[200:]))["rmse"] for one in rivals]
    assert model.settings.method == "blend"
    assert accuracy(y[200:], model.mean(x[200:]))["rmse"] < min(errors)


def test_the_interval_follows_an_error_that_grows_with_the_target():
    random = np.random.default_rng(0)
    x = random.random((12_000, 2))
    sigma = 0.02 + 0.3 * x[:, 0] ** 3
    y = 10 + 5 * x[:, 0] + x[:, 1] + sigma * random.normal(size=len(x))
    _, lower, upper, _ = trained(x[:2000], y[:2000], model="linear").predict(x[2000:])
    y, sigma = y[2000:], sigma[2000:]
    for fifth in fifths(y):
        assert np.mean((lower[fifth] <= y[fifth]) & (y[fifth] <= upper[fifth])) > 0.92
        assert np.mean((upper - lower)[fifth]) == pytest.approx(2 * 1.96 * sigma[fifth].mean(), rel=0.35)


def test_the_domain_reaches_into_thin_tails_but_not_past_sharp_edges():
    random = np.random.default_rng(0)
    x = np.column_stack([random.normal(size=(5300, 13)), random.random(5300)])
    model = trained(x[:300], x[:300].sum(1), model="linear")
    assert model.outside(x[300:]).mean() < 0.01
    assert model.settings.high[-1] < 1.05


def test_thirty_rows_are_enough_to_choose_a_method():
    random = np.random.default_rng(0)
    model = trained(*wave(random, 30, noise=0.02), folds=3)
    x, y = wave(random, 500, noise=0.02)
    assert model.settings.method == "gp"
    assert accuracy(y, model.mean(x))["r2"] > 0.97


def test_intervals_from_thirty_rows_cover_on_average():
    random = np.random.default_rng(0)
    shares = [coverage(trained(*wave(random, 30), model="linear"), *wave(random, 500)) for _ in range(20)]
    assert 0.93 < np.mean(shares) < 0.995


def test_a_large_table_is_calibrated_on_groups_that_the_model_never_saw():
    random = np.random.default_rng(0)
    model = trained(*wave(random, 26_000, noise=1), model="linear")
    x, y = wave(random, 10_000, noise=1)
    # Noise pushes rows into the outer fifths, so covering those takes more than 95 % overall.
    assert 0.92 < min(coverage(model, x[fifth], y[fifth]) for fifth in fifths(y)) < 0.95


def test_calibration_on_groups_covers_new_experiments_where_rows_do_not():
    random = np.random.default_rng(0)
    x, y, labels = experiments(random, 25)
    new_x, new_y, _ = experiments(random, 300, rows=4)
    assert coverage(trained(x, y, labels, model="forest"), new_x, new_y) > 0.92
    assert coverage(trained(x, y, model="forest"), new_x, new_y) < 0.85


@pytest.mark.parametrize("rows", [12, 250])
def test_the_process_takes_the_offsets_of_experiments_for_noise(rows):
    x, y, labels = experiments(np.random.default_rng(0), 20, rows)
    process = fit("gp", x, y, labels, FitOptions())
    # With equal groups, least squares on the true terms is the best that can be done.
    design = np.column_stack([x, np.ones(len(x))])
    assert process.mean(x) == pytest.approx(design @ np.linalg.lstsq(design, y)[0], abs=0.08)
    assert process.spread(x) == pytest.approx(np.full(len(x), 0.3), rel=0.3)


def test_few_groups_make_the_interval_approximate():
    random = np.random.default_rng(0)
    assert trained(*experiments(random, 6), model="linear").settings.approximate
    assert not trained(*experiments(random, 30), model="linear").settings.approximate


def test_a_target_over_decades_is_as_good_at_the_bottom_as_at_the_top():
    random = np.random.default_rng(0)
    x = 10 ** random.uniform(-2, 2, (260, 2))
    y = x[:, 0] ** 1.5 / x[:, 1] * np.exp(0.02 * random.normal(size=260))
    mean, lower, _, _ = trained(x[:60], y[:60], model="gp").predict(x[60:])
    assert np.abs(mean / y[60:] - 1).max() < 0.1
    assert (lower > 0).all()


@pytest.mark.parametrize(
    ("values", "warp"),
    [
        (np.linspace(0.001, 10, 100), "linear"),
        (np.linspace(-5, 5, 100), "linear"),
        (np.geomspace(1e-9, 1e-3, 100), "log"),
        (np.r_[0, np.geomspace(1e-3, 1e3, 99)], "asinh"),
        (np.geomspace(1e-3, 1e3, 100) * (-1) ** np.arange(100), "asinh"),
        (np.full(100, 0.1), "linear"),
    ],
)
def test_each_column_gets_a_scale_that_can_be_undone(values, warp):
    axis = choose_axis(values)
    assert axis.warp == warp
    assert axis.back(axis.forward(values)) == pytest.approx(values, abs=1e-12)


def test_a_correction_to_physics_beats_both_the_physics_and_the_data_alone():
    random = np.random.default_rng(0)
    x = random.random(225)
    physics = np.sin(40 * x)
    y, both = 1.1 * physics + x, np.column_stack([x, physics])
    corrected = accuracy(y[25:], trained(both[:25], y[:25], baseline="x1", model="gp").mean(both[25:]))[
        "rmse"
    ]
    alone = accuracy(y[25:], trained(both[:25, :1], y[:25], model="gp").mean(both[25:, :1]))["rmse"]
    assert 10 * corrected < min(alone, accuracy(y, physics)["rmse"])


def test_outside_flags_ranges_unseen_combinations_and_gaps():
    random = np.random.default_rng(0)
    first = random.random(200)
    x = np.column_stack([first, first + 0.02 * random.normal(size=200), np.full(200, 7.0)])
    model = trained(x, x[:, 0] + x[:, 1] ** 2, model="linear")
    rows = np.array(
        [[0.5, 0.5, 7], [1.5, 1.5, 7], [0.1, 0.9, 7], [0.5, 0.5, 7.1], [np.nan, 0.5, 7], [1e300, 0, 7]]
    )
    assert model.predict(rows).outside.tolist() == [False, True, True, True, True, True]
    assert not model.outside(x).any()


def test_experiments_are_found_when_no_group_column_is_named():
    x, y, labels = experiments(np.random.default_rng(0), 9)
    found = samples_of(Table("t", {"setting": x[:, 0], "step": x[:, 1], "y": y}), ["y"])[0].groups
    assert len(set(found)) == len(set(zip(found, labels, strict=True))) == 9
    series = {"time_s": np.arange(200.0), "y": np.sin(np.arange(200) / 9)}
    assert (np.diff(samples_of(Table("t", series), ["y"])[0].groups) >= 0).all()
    assert samples_of(Table("t", series), ["y"], independent=True)[0].groups is None
