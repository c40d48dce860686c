"""The forecast's numerics, its trainer, and `smr predict`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from smr_edge.bundles.bundle import save_bundle
from smr_edge.core.errors import InputError
from smr_edge.forecast import tables
from smr_edge.forecast.filters import LagChain
from smr_edge.forecast.model import TRAITS
from smr_training import api
from smr_training.forecast import fitting
from smr_training.forecast.response import Weights, pair_loss
from support.smoky_kiln import CHANNELS, NOISE, history, trained


@pytest.fixture(scope="module")
def unseen():
    return history(range(100, 106))


def test_the_chain_is_a_cascade_of_first_order_lags():
    series, chain = np.random.default_rng(0).normal(size=(130, 2)), LagChain([1.0, 7.0], 0.5)
    expected = [series]
    for kept in np.exp([-0.5, -0.5 / 7]):
        expected.append(lfilter([1 - kept], [1, -kept], expected[-1], axis=0))
    states = chain.run(chain.at_rest(np.zeros(2)), series)
    assert states == pytest.approx(np.stack(expected, axis=1))
    assert chain.projection([3, 60])(states[9], series[10:70]) == pytest.approx(states[[12, 69]])
    assert chain.held(states[9], series[0], 4) == pytest.approx(chain.run(states[9], series[[0] * 4])[-1])


def test_the_gradient_agrees_with_finite_differences():
    random = np.random.default_rng(1)
    outputs = 2 * (1 + TRAITS)
    shapes = [(3, 4), 4, (4, 4), 4, (4, outputs), outputs, (3, 2), (2, TRAITS)]
    weights = Weights._make(random.normal(size=shape) for shape in shapes)
    batch = random.normal(size=(10, 3)), random.integers(2, size=10), random.normal(size=(5, 2))
    loss, gradient = pair_loss(weights, *batch)
    for name, part in weights._asdict().items():
        nudge = 1e-7 * random.normal(size=part.shape)
        change = pair_loss(weights._replace(**{name: part + nudge}), *batch)[0] - loss
        assert change == pytest.approx(np.sum(getattr(gradient, name) * nudge), rel=1e-3), name


def test_unseen_runs_are_forecast_nearly_to_their_noise_and_the_bands_cover_them(unseen):
    answers, covers = api.predict(trained(), unseen), []
    for name, noise in zip(CHANNELS, NOISE, strict=True):
        for horizon_s in (5, 30):
            later, title = unseen.groupby("run")[name].shift(-2 * horizon_s), f"{name}+{horizon_s}s"
            assert (later - answers[title]).std() < max(2 * noise, 0.05 * (later - unseen[name]).std()), title
            covers.append(
                later.between(answers[f"{title}_lower"], answers[f"{title}_upper"])[later.notna()].mean()
            )
            assert answers.attrs["scores"][title]["cover"] == pytest.approx(covers[-1])
    assert 0.93 < np.mean(covers) < 0.98 and answers["outside"].mean() < 0.02


def test_no_later_reading_is_used_and_no_set_point_beyond_the_horizon(unseen):
    run = unseen[unseen["run"] == 100]
    changed = run.copy()
    changed.loc[401:, CHANNELS] += 50
    changed.loc[411:, "demand"] = 20 + 80 * (run["demand"][410] < 60)
    before, after = (api.predict(trained(), each).loc[:400] for each in (run, changed))
    assert after["smoke+5s"].to_numpy() == pytest.approx(before["smoke+5s"].to_numpy())
    assert abs(after["heat+30s"][400] - before["heat+30s"][400]) > 1


@pytest.mark.parametrize(("column", "value"), [("demand", 140), ("burner", 0), ("smoke", 300)])
def test_what_training_never_saw_is_outside(unseen, column, value):
    run = unseen[unseen["run"] == 100].copy()
    run.loc[500:, column] = value
    outside = api.predict(trained(), run)["outside"]
    assert outside[502:].all() and not outside[:430].any()


def test_a_missing_reading_has_no_forecast_and_spoils_no_other(unseen):
    run = unseen[unseen["run"] == 100].copy()
    whole = api.predict(trained(), run)
    run.loc[300:320, "smoke"] = np.nan
    answers = api.predict(trained(), run)
    assert answers["smoke+5s"].isna().tolist() == run["smoke"].isna().tolist()
    assert answers["heat+5s"].to_numpy() == pytest.approx(whole["heat+5s"].to_numpy(), abs=0.2)


def test_each_row_of_a_finer_table_gets_a_forecast_from_its_own_time(unseen):
    run = unseen[unseen["run"] == 100]
    doubled = pd.concat([run, run.assign(time_s=run["time_s"] + 0.25)]).sort_values("time_s")
    expected = api.predict(trained(), run)["smoke+5s"].to_numpy()
    assert api.predict(trained(), doubled)["smoke+5s"].to_numpy() == pytest.approx(expected.repeat(2))


def test_a_long_run_gives_the_same_forecast_in_pieces(monkeypatch):
    run = history([5], 4400)
    whole = api.predict(trained(), run)["smoke+30s"].to_numpy()
    monkeypatch.setattr(tables, "_ROWS_AT_ONCE", 1000)
    assert api.predict(trained(), run)["smoke+30s"].to_numpy() == pytest.approx(whole, abs=0.01)


def test_the_commands_train_on_one_run_with_timestamps_and_predict(smr, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "_FEWEST_UPDATES", 200)
    table = history([7], 3000).drop(columns="run").assign(health="healthy")
    table["time_s"] = pd.Timestamp("2027-01-01") + pd.to_timedelta(table["time_s"], "s")
    table.loc[2900:, ["health", "heat"]] = "fault", -5.0
    table.rename(columns={"time_s": "time"}).to_csv(tmp_path / "history.csv", index=False)
    model, out = tmp_path / "model", tmp_path / "out.csv"
    said = smr(
        "train",
        "forecast",
        tmp_path / "history.csv",
        "--setpoints",
        "demand",
        "--channels",
        "heat",
        "--horizons-s",
        "10",
        "--out",
        model,
    )
    assert "100 rows from a fault's onset on were left out" in said.out and "blocks of time" in said.out
    assert "10 s ahead" in (model / "report.html").read_text()
    assert smr("predict", model, tmp_path / "history.csv", "--out", out).status == 0
    answers = pd.read_csv(out)
    assert list(answers) == ["time", "heat+10s", "heat+10s_lower", "heat+10s_upper", "outside"]
    assert (answers["heat+10s"] - table["heat"].shift(-20))[:2850].std() < 0.5 and answers["outside"][
        2905:
    ].all()


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda table: table.drop(columns="time_s"), {}, "needs a column of times"),
        (lambda table: table.assign(demand=50), {}, "no set point ever moves"),
        (lambda table: table.assign(smoke=np.nan), {"channels": "smoke"}, "'smoke' holds no reading"),
        (lambda table: table, {}, "too short for a horizon of 600 s"),
        (lambda table: table, {"horizons_s": [0.2]}, "not a whole number of steps of 0.5 s"),
        (lambda table: table, {"horizons_s": "5,soon"}, "horizons_s.1"),
        (lambda table: table, {"horizons_s": [1, 1e9]}, "is over 2000 steps"),
        (lambda table: table, {"channels": "demand"}, "named twice"),
    ],
)
def test_a_table_that_cannot_be_learned_from_is_refused(unseen, change, options, cause):
    with pytest.raises(InputError, match=cause):
        api.train_forecast(change(unseen), "demand", **options)


def test_a_bundle_whose_arrays_do_not_fit_is_refused(tmp_path, unseen):
    bundle = trained().bundle
    save_bundle(
        replace(bundle, arrays={**bundle.arrays, "network0_first": np.zeros((2, 2))}), tmp_path / "model"
    )
    with pytest.raises(InputError, match="its arrays do not fit its settings"):
        api.predict(tmp_path / "model", unseen)
