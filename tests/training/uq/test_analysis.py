import math

import numpy as np
import pytest

from smr_sim.reflood.accuracy import FEBA_PEAK_ERRORS_K
from smr_training.uq.analysis import run_study
from smr_training.uq.models import Outputs, evaluate, load_model
from smr_training.uq.study import Study, find_study, load_study


class Ishigami:
    """A standard test function, whose Sobol indices are known exactly."""

    batch, error = 100_000, None

    def __call__(self, inputs):
        a, b, c = inputs.values()
        value = np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2
        return Outputs(value, value - 1, value + 2, np.empty((len(a), 0)), np.zeros(len(a), bool))


def ishigami(**settings):
    circle = {"distribution": "uniform", "min": -math.pi, "max": math.pi}
    study = Study(model={"surrogate": "ishigami"}, inputs=dict.fromkeys("abc", circle), **settings)
    return run_study(study, Ishigami())


def shipped_study(name, **options):
    study = load_study(find_study(name), **options)
    return run_study(study, load_model(study.model, find_study(name).parent), jobs=1)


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
    assert result.total == pytest.approx((result.bound.lower - 11, result.bound.upper + 12))
    assert not result.allowance.approximate


@pytest.mark.parametrize(("side", "sign"), [("upper", 1), ("lower", -1)])
def test_a_limit_is_judged_with_the_allowances(side, sign):
    settings = {"wilks": {"side": side}, "sobol_samples": 0}
    edge = ishigami(**settings).total[sign > 0]
    assert ishigami(limit=edge - sign * 0.01, **settings).breaks_limit
    assert not ishigami(limit=edge + sign * 0.01, **settings).breaks_limit


def test_the_table_ii_bound_lies_above_the_measured_peak_by_at_most_150_k():
    result = shipped_study("rbht-8009", sobol_samples=0)
    assert 0 < result.total[1] - 1117.6 <= 150
    assert result.study.model_error.errors == FEBA_PEAK_ERRORS_K
    assert result.allowance.approximate
    assert [one.trend for one in result.sensitivities.values()][1:] == ["+", "-", "-"]


def test_workers_give_the_same_rows_in_the_same_order():
    study = load_study(find_study("rbht-8009"))
    model = load_model(study.model, find_study("rbht-8009").parent)
    model.batch = 2
    rows = study.inputs_at(np.random.default_rng(0).random((5, 4)))
    alone, shared = (evaluate(model, list(study.inputs), rows, jobs) for jobs in (1, 2))
    assert np.array_equal(alone.curves, shared.curves)
    assert len(set(alone.value)) == 5
