"""Running a study."""

import math
from dataclasses import dataclass

import numpy as np
from SALib.analyze import sobol as sobol_analysis
from SALib.sample import sobol as sobol_design
from scipy import stats

from smr_edge.core.frame import Floats
from smr_training.uq.bounds import FEW_EXPERIMENTS, Bound, allowance, order_for, wilks_bound
from smr_training.uq.models import Model, Outputs, evaluate
from smr_training.uq.study import Study

_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Sensitivity:
    """NaN where there is nothing to tell: the output is constant, or the Sobol runs were turned off."""

    spearman: float = math.nan
    p_value: float = math.nan
    first: float = math.nan
    first_margin: float = math.nan  # half of a 95 % bootstrap interval
    total: float = math.nan
    total_margin: float = math.nan

    @property
    def trend(self) -> str:
        return ("+" if self.spearman > 0 else "-") if self.p_value < _SIGNIFICANCE else "none shown"


@dataclass(frozen=True)
class Allowance:
    amount: float
    experiments: int
    source: str

    @property
    def approximate(self) -> bool:
        return self.experiments < FEW_EXPERIMENTS


@dataclass(frozen=True)
class Result:
    study: Study
    model: Model
    inputs: Floats
    outputs: Outputs
    bound: Bound  # for the sampled inputs alone
    with_surrogate_error: tuple[float, float]
    allowance: Allowance | None
    sensitivities: dict[str, Sensitivity]

    @property
    def total(self) -> tuple[float, float]:
        """The lower and upper bound with every allowance."""
        amount = self.allowance.amount if self.allowance else 0.0
        return self.with_surrogate_error[0] - amount, self.with_surrogate_error[1] + amount

    @property
    def breaks_limit(self) -> bool:
        """A limit is broken when it lies among the values that the bound leaves possible."""
        return self.study.limit is not None and self.total[0] < self.study.limit < self.total[1]


def _run(study: Study, model: Model, inputs: Floats, jobs: int | None, *, curves: bool) -> Outputs:
    rows = np.column_stack([inputs, np.tile(list(study.fixed.values()), (len(inputs), 1))])
    return evaluate(model, [*study.inputs, *study.fixed], rows, jobs, curves=curves)


def _varies(values: Floats) -> bool:
    return bool(np.ptp(values) > 1e-9 * np.abs(values).max())


def _sobol_indices(study: Study, model: Model, jobs: int | None) -> Floats:
    """A row for each input: the first-order index and its margin, then the total index and its margin."""
    count = len(study.inputs)
    problem = {"num_vars": count, "names": list(study.inputs), "bounds": [[0.0, 1.0]] * count}
    seed = study.seed + 1  # SALib takes a seed of 0 for none
    shares = sobol_design.sample(problem, study.sobol_samples, calc_second_order=False, seed=seed)
    values = _run(study, model, study.inputs_at(shares), jobs, curves=False).value
    if not _varies(values):
        return np.empty((count, 0))
    indices = sobol_analysis.analyze(problem, values, calc_second_order=False, seed=seed)
    return np.column_stack([indices[key] for key in ("S1", "S1_conf", "ST", "ST_conf")])


def _sensitivities(
    study: Study, model: Model, inputs: Floats, values: Floats, jobs: int | None
) -> dict[str, Sensitivity]:
    if not _varies(values):
        return dict.fromkeys(study.inputs, Sensitivity())
    sobol = _sobol_indices(study, model, jobs) if study.sobol_samples else np.empty((len(study.inputs), 0))
    return {
        name: Sensitivity(*map(float, (*stats.spearmanr(column, values), *indices)))
        for name, column, indices in zip(study.inputs, inputs.T, sobol, strict=True)
    }


def _allowance(study: Study, model: Model) -> Allowance | None:
    stated = study.model_error or model.error
    if stated is None:
        return None
    if stated.errors is None:
        return Allowance(stated.allowance or 0.0, stated.experiments or 0, stated.source)
    return Allowance(allowance(stated.errors, study.wilks), len(stated.errors), stated.source)


def run_study(study: Study, model: Model, jobs: int | None = None) -> Result:
    order_for(study.samples, study.wilks)  # refuse too few samples before running any
    inputs = study.inputs_at(np.random.default_rng(study.seed).random((study.samples, len(study.inputs))))
    outputs = _run(study, model, inputs, jobs, curves=True)
    return Result(
        study,
        model,
        inputs,
        outputs,
        wilks_bound(outputs.value, study.wilks),
        (wilks_bound(outputs.lower, study.wilks).lower, wilks_bound(outputs.upper, study.wilks).upper),
        _allowance(study, model),
        _sensitivities(study, model, inputs, outputs.value, jobs),
    )
