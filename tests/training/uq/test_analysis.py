import math

import numpy as np
import pytest
from scipy import stats

from smr_edge.bundles.bundle import save_bundle
from smr_sim.reflood.accuracy import FEBA_PEAK_ERRORS_K
from smr_training.surrogate.samples import SurrogateSamples
from smr_training.surrogate.training import FitOptions, train_surrogate
from smr_training.uq import presentation
from smr_training.uq.analysis import run_study
from smr_training.uq.models import BatchModel, Outputs
from smr_training.uq.study import Study, find_study, load_study
from smr_training.uq.workflow import load_model, run

NORMAL = {"distribution": "normal", "mean": 0, "sigma": 1}


class Ishigami(BatchModel):
    """A standard test function, whose Sobol indices are known exactly."""

    batch = 100_000

    def run_batch(self, inputs):
        a, b, c = inputs.values()
        return Outputs.exact(np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2, [None] * len(a))


def ishigami(**settings):
    circle = {"distribution": "uniform", "min": -math.pi, "max": math.pi}
    study = Study(model={"surrogate": "ishigami"}, inputs=dict.fromkeys("abc", circle), **settings)
    return run_study(study, Ishigami())


def test_sobol_indices_match_the_exact_ones():
    found = ishigami(sobol_samples=4096).sensitivities.values()
    assert [one.first for one in found] == pytest.approx([0.3139, 0.4424, 0], abs=0.02)
    assert [one.total for one in found] == pytest.approx([0.5576, 0.4424, 0.2437], abs=0.02)
    assert [one.trend for one in found] == ["+", "none shown", "none shown"]


def test_a_seed_fixes_the_result():
    first, again, other = (ishigami(seed=seed, sobol_samples=16) for seed in (0, 0, 1))
    assert (first.bound, first.sensitivities) == (again.bound, again.sensitivities)
    assert first.bound != other.bound


def test_each_allowance_moves_the_bound_outward():
    stated = {"source": "a report", "allowance": 10, "experiments": 80}
    result = ishigami(wilks={"side": "both"}, model_error=stated, sobol_samples=0)
    assert result.total == pytest.approx((result.bound.lower - 10, result.bound.upper + 10))
    assert not result.allowance.approximate


@pytest.mark.parametrize(("side", "sign"), [("upper", 1), ("lower", -1)])
def test_a_limit_is_judged_with_the_allowances(side, sign):
    settings = {"wilks": {"side": side}, "sobol_samples": 0}
    edge = ishigami(**settings).total[sign > 0]
    assert ishigami(limit=edge - sign * 0.01, **settings).breaks_limit
    assert not ishigami(limit=edge + sign * 0.01, **settings).breaks_limit


def test_the_table_ii_bound_lies_above_the_measured_peak_by_at_most_150_k():
    result = run("rbht-8009", sobol_samples=0, jobs=1)
    assert 0 < result.total[1] - 1117.6 <= 150
    assert result.study.model_error.errors == FEBA_PEAK_ERRORS_K
    assert result.allowance.approximate
    assert [one.trend for one in result.sensitivities.values()][1:] == ["+", "-", "-"]


def test_workers_give_the_same_rows_in_the_same_order():
    study = load_study(find_study("rbht-8009"))
    model = load_model(study, find_study("rbht-8009").parent)
    model.batch = 2
    rows = study.inputs_at(np.random.default_rng(0).random((5, 4)))
    alone, shared = (model.run(dict(zip(study.inputs, rows.T, strict=True)), jobs) for jobs in (1, 2))
    assert np.array_equal(alone.curves, shared.curves)
    assert len(set(alone.value)) == 5


def test_correlated_inputs_keep_their_distributions_and_share_their_sobol_indices():
    wide = {"distribution": "loguniform", "min": 0.01, "max": 100}
    study = {
        "model": lambda a, b, c, d: a + b + c,
        "inputs": {"a": NORMAL, "b": NORMAL, "c": NORMAL, "d": wide},
        "correlations": [{"between": ["a", "c"], "spearman": 0.5}, {"between": ["d", "a"], "spearman": -0.7}],
    }
    result = run(study, samples=4000, sobol_samples=512)
    drawn = result.columns()
    assert stats.spearmanr(drawn["a"], drawn["d"]).statistic == pytest.approx(-0.7, abs=0.025)
    assert stats.kstest(np.log10(drawn["d"]), stats.uniform(-2, 4).cdf).pvalue > 0.01
    together = 2 + 4 * math.sin(math.pi / 12)  # the variance of a + c
    assert result.values.var() == pytest.approx(together + 1, rel=0.06)
    share = together / (together + 1)
    assert [one.total for one in result.sensitivities.values()] == pytest.approx(
        [share, 1 - share, share, share], abs=0.03
    )


def test_a_surrogate_is_sampled_over_the_distribution_that_it_was_trained_on(tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 4))
    y = x.sum(1) + 0.3 * random.normal(size=200)
    save_bundle(
        train_surrogate(SurrogateSamples(list("abcd"), x, y, "y"), FitOptions(model="linear")), tmp_path / "m"
    )
    result = run({"model": {"surrogate": str(tmp_path / "m")}, "inputs": dict.fromkeys("abcd", NORMAL)})
    true_point = 1.645 * math.sqrt(4 + 0.3**2)
    assert result.surrogate_bound.outside > 0
    assert true_point < result.total[1] < true_point + 2.5
    assert result.sobol.failed_runs > 0
    assert [one.total for one in result.sensitivities.values()] == pytest.approx([0.25] * 4, abs=0.05)


def test_the_bound_stands_when_too_many_sobol_runs_fail():
    calls = []

    def model(a, b):
        calls.append(a)
        return a + b if len(calls) <= 59 else math.nan

    result = run({"model": model, "inputs": {"a": NORMAL, "b": NORMAL}}, samples=59, sobol_samples=8)
    assert result.total[1] == result.values.max()
    assert "32 of the 32 runs for the Sobol indices have no result" in presentation.lines(result)[-1]
