"""Running a study: draw the samples, run the model, and build up the bound."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_training.uq.bounds import (
    FEW_EXPERIMENTS,
    Bound,
    SurrogateShare,
    allowance,
    order_for,
    samples_needed,
    wilks_bound,
)
from smr_training.uq.models import Outputs, StudyModel, SurrogateModel
from smr_training.uq.sensitivity import Sensitivity, Sobol, sensitivities
from smr_training.uq.study import Study

# The bound with a surrogate's error is stricter than the study's, and a surrogate's samples cost little.
_FEWEST_SURROGATE_SAMPLES = 4000


@dataclass(frozen=True)
class Allowance:
    """What is added to the bound for the model's error against experiments."""

    amount: float
    experiments: int
    source: str

    @property
    def approximate(self) -> bool:
        return self.experiments < FEW_EXPERIMENTS


@dataclass(frozen=True)
class SurrogateBound:
    """The bound on the results that a surrogate stands for, from samples of its own."""

    lower: float
    upper: float
    share: SurrogateShare
    samples: int
    outside: int  # samples outside the surrogate's domain, which count as beyond the bound


@dataclass(frozen=True, repr=False)
class StudyResult:
    """All that a study found. `total` is the bound to use."""

    study: Study
    model: StudyModel
    inputs: Floats
    outputs: Outputs
    bound: Bound  # for the sampled inputs alone
    surrogate_bound: SurrogateBound | None
    allowance: Allowance | None
    sensitivities: dict[str, Sensitivity]
    sobol: Sobol

    @property
    def total(self) -> tuple[float, float]:
        """The lower and upper bound with every allowance. A side that is not bounded is infinite."""
        bound = self.surrogate_bound or self.bound
        amount = self.allowance.amount if self.allowance else 0.0
        return bound.lower - amount, bound.upper + amount

    @property
    def has_bound(self) -> bool:
        """False if too many samples have no result."""
        return any(map(math.isfinite, self.total))

    @property
    def breaks_limit(self) -> bool:
        """A limit is broken when it lies among the values that the bound leaves possible."""
        return self.study.limit is not None and self.total[0] < self.study.limit < self.total[1]

    @property
    def values(self) -> Floats:
        """The results of the samples that have one."""
        return self.outputs.value[~self.outputs.failed]

    def columns(self) -> dict[str, NDArray[Any]]:
        """The samples as a table: each sampled input, and the result, which is NaN where there is none."""
        drawn = dict(zip(self.study.inputs, self.inputs.T, strict=True))
        return drawn | {self.model.output: self.outputs.value}

    def __repr__(self) -> str:
        lower, upper = self.total
        return f"<study of {self.model.output} with {self.study.samples} samples: {lower:.5g} to {upper:.5g}>"


def first_failure(study: Study, inputs: Floats, outputs: Outputs) -> str:
    """The inputs of the first sample without a result, and the cause."""
    index = int(outputs.failed.argmax())
    values = ", ".join(f"{name} {value:.5g}" for name, value in zip(study.inputs, inputs[index], strict=True))
    return f"The first has {values}: {outputs.causes[index]}"


def _draw(study: Study, count: int) -> Floats:
    """The first rows are the same whatever the count, so a larger study can use a smaller one's runs."""
    return study.inputs_at(np.random.default_rng(study.seed).random((count, len(study.inputs))))


def _run(study: Study, model: StudyModel, inputs: Floats, jobs: int | None, *, curves: bool) -> Outputs:
    columns = dict(zip(study.inputs, inputs.T, strict=True))
    columns |= {name: np.full(len(inputs), value) for name, value in study.fixed.items()}
    return model.run(columns, jobs, curves=curves)


def _surrogate_bound(study: Study, model: SurrogateModel, jobs: int | None) -> SurrogateBound:
    share = model.share_of(study.wilks)
    count = max(study.samples, _FEWEST_SURROGATE_SAMPLES, samples_needed(1, share.wilks))
    outputs = _run(study, model.with_half_width(share.half_width), _draw(study, count), jobs, curves=False)
    outside = int(outputs.failed.sum())
    lower = wilks_bound(outputs.lower, share.wilks).lower
    upper = wilks_bound(outputs.upper, share.wilks).upper
    return SurrogateBound(lower, upper, share, count, outside)


def _allowance(study: Study, model: StudyModel) -> Allowance | None:
    stated = study.model_error or model.error
    if stated is None:
        return None
    if stated.errors is None:
        return Allowance(stated.allowance or 0.0, stated.experiments or 0, stated.source)
    return Allowance(allowance(stated.errors, study.wilks), len(stated.errors), stated.source)


def run_study(study: Study, model: StudyModel, jobs: int | None = None) -> StudyResult:
    """Run the samples through the model. A sample without a result counts as beyond the bound."""
    order_for(study.samples, study.wilks)  # refuse too few samples before running any
    inputs = _draw(study, study.samples)
    outputs = _run(study, model, inputs, jobs, curves=True)
    failures = int(outputs.failed.sum())
    if 2 * failures > study.samples:
        raise InputError(
            f"{failures} of {study.samples} samples have no result. {first_failure(study, inputs, outputs)}"
        )
    effects, sobol = sensitivities(
        study, inputs, outputs.value, lambda rows: _run(study, model, rows, jobs, curves=False).value
    )
    return StudyResult(
        study,
        model,
        inputs,
        outputs,
        bound=wilks_bound(outputs.value, study.wilks),
        surrogate_bound=_surrogate_bound(study, model, jobs) if isinstance(model, SurrogateModel) else None,
        allowance=_allowance(study, model),
        sensitivities=effects,
        sobol=sobol,
    )
