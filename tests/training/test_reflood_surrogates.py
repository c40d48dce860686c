"""The shipped bundles against today's physics: these fail if one changes without the other."""

import re

import numpy as np
import pytest

from smr_edge.bundles.bundle import load_bundle
from smr_edge.config.loading import shipped
from smr_edge.margins.surrogate import Surrogate
from smr_training.reflood_runs import PLANT, RBHT, run_physics
from smr_training.uq.models import REFLOOD_ERROR, SurrogateModel


def bundle(name):
    return load_bundle(shipped("models", name))


@pytest.mark.parametrize(("name", "conditions"), [("reflood-peak", PLANT), ("reflood-rbht-peak", RBHT)])
def test_the_peak_is_within_3_k_of_unseen_runs(name, conditions):
    unseen = run_physics(conditions, conditions.spread(100, seed=7), jobs=1)
    mean, lower, upper, outside = Surrogate(bundle(name)).predict(unseen.inputs)
    assert np.sqrt(np.mean((mean - unseen.peak_k) ** 2)) < 3
    assert np.mean((lower <= unseen.peak_k) & (unseen.peak_k <= upper)) > 0.88
    assert not outside.any()
    assert SurrogateModel(bundle(name)).error == REFLOOD_ERROR


def test_the_plants_surrogate_answers_from_zero_to_overpower():
    power = np.linspace(0, 125, 26)
    rows = np.column_stack(np.broadcast_arrays(power, 480 + 5.5 * power, 275, 0.0254, 40))
    mean, _, _, outside = Surrogate(bundle("reflood-peak")).predict(rows)
    assert not outside.any()
    assert mean == pytest.approx(run_physics(PLANT, rows).peak_k, abs=4)


def test_sampled_history_rows_belong_to_their_runs():
    runs = run_physics(RBHT, RBHT.spread(3, seed=0))
    rows = runs.histories(10)
    assert np.array_equal(rows.x[:, :-1], runs.inputs[rows.groups])
    expected_k = [
        np.interp(s, runs.time_s, runs.history_k[run])
        for run, s in zip(rows.groups, rows.x[:, -1], strict=True)
    ]
    assert rows.y == pytest.approx(expected_k)


def test_the_benchmark_finds_every_trend_and_a_close_history(run_benchmark):
    out = run_benchmark("reflood-surrogates", "--runs", 30, "--no-rivals").out
    assert re.findall(r"(\d) of (\d) signs", out) == [("5", "5"), ("4", "4"), ("4", "4")]
    assert float(re.search(r"history: RMSE ([\d.]+)", out)[1]) < 12
