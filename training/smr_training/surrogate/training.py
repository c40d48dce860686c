"""Training the surrogate of one target: choose a method, fit it, and calibrate its interval."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from smr_edge.bundles.bundle import Bundle, Input, Manifest, digest_of
from smr_edge.core.frame import Floats
from smr_edge.margins.regressors import Blend, Parameters
from smr_edge.margins.surrogate import GROUP_ERRORS, LANDMARKS, LOCAL_ERROR, Flags, SurrogateSettings
from smr_edge.margins.surrogate_tables import accuracy
from smr_training.surrogate.domain import domain_of
from smr_training.surrogate.intervals import IntervalCalibration, calibrate, fifths
from smr_training.surrogate.methods import FitOptions
from smr_training.surrogate.problem import MANY_GROUPS, Problem
from smr_training.surrogate.samples import SurrogateSamples
from smr_training.surrogate.selection import Candidate, Choice, LeftOut, Loss, choose, cross_validate

__all__ = ["FitOptions", "Validation", "train_surrogate"]

_TRUSTED_GROUPS = 20  # an interval from fewer is called approximate
_MOST_CALIBRATION_ROWS = 20_000
_STORED_ROWS = 1000
_VALIDATION = "validation"


class Validation(NamedTuple):
    """Rows that were left out, with their predictions and 95 % intervals. A bundle keeps some, to plot."""

    x: Floats
    truth: Floats
    mean: Floats
    lower: Floats
    upper: Floats

    @property
    def covered(self) -> Flags:
        return (self.lower <= self.truth) & (self.truth <= self.upper)

    def to_store(self, seed: int) -> Parameters:
        rows = np.random.default_rng(seed).permutation(len(self.truth))[:_STORED_ROWS]
        return Parameters({name: column[rows] for name, column in self._asdict().items()})

    @classmethod
    def stored_in(cls, bundle: Bundle) -> "Validation | None":
        """None for a fuel model, or a bundle of release 0.2.0."""
        arrays = Parameters(bundle.arrays).part(_VALIDATION).arrays
        return cls(**arrays) if arrays else None


def train_surrogate(samples: SurrogateSamples, options: FitOptions | None = None, origin: str = "") -> Bundle:
    """Train a surrogate, scored on groups that were left out. `origin` says what the samples are."""
    options = options or FitOptions()
    problem = Problem(samples, options)
    candidates = cross_validate(problem)
    choice = choose(problem, candidates)
    parameters, left_out = _final_fit(problem, choice)
    calibration = calibrate(problem, choice.scale, left_out)
    validation = _validation(problem, choice, left_out, calibration)
    domain = domain_of(problem)

    is_blend = len(choice.weights) > 1
    if not is_blend:
        parameters = parameters.part(next(iter(choice.weights)))
    parts = {_VALIDATION: validation.to_store(options.seed)}
    if calibration.local_error is not None:
        parts[LOCAL_ERROR] = calibration.local_error.export()
    beside = Parameters.joined(parts)
    arrays = {LANDMARKS: domain.landmarks, GROUP_ERRORS: calibration.group_errors}
    settings = SurrogateSettings(
        version=2,
        target=samples.target,
        unit=samples.units.get(samples.target),
        method="blend" if is_blend else next(iter(choice.weights)),
        weights=dict(choice.weights) if is_blend else {},
        axes=tuple(problem.axes),
        categories=dict(samples.categories),
        target_axis=choice.scale.target_axis,
        baseline=problem.baseline,
        residual_axis=choice.scale.residual_axis,
        local_error=calibration.local_error is not None,
        half_width=calibration.half_width,
        approximate=problem.group_count < _TRUSTED_GROUPS,
        low=domain.low,
        high=domain.high,
        reach=domain.reach,
        origin=origin,
    )
    manifest = Manifest(
        kind="surrogate",
        inputs=tuple(Input(name=name, unit=samples.units.get(name)) for name in samples.inputs),
        data_digest=digest_of(samples.x, samples.y),
        seed=options.seed,
        scores=_scores(problem, candidates, choice, validation),
        settings=settings.model_dump(mode="json"),
    )
    return Bundle(
        manifest, {**parameters.arrays, **beside.arrays, **arrays}, {**parameters.networks, **beside.networks}
    )


def _final_fit(problem: Problem, choice: Choice) -> tuple[Parameters, LeftOut]:
    """Fit the chosen methods to all rows. Returns them with the predictions to calibrate the interval on.

    Cross-validation overstates the error of a model that gets many more rows or steps than its folds did.
    Such a model is calibrated on groups that are kept out of its fit, if the table has groups to spare.
    """
    rows = np.arange(len(problem.x))
    outgrows_folds = len(problem.compared) < len(rows) or problem.options.steps is not None
    kept_out = np.zeros(len(rows), dtype=bool)
    if outgrows_folds and problem.group_count >= problem.options.folds * MANY_GROUPS:
        groups = np.unique(problem.groups[problem.folds == 0])
        rows_per_group = len(rows) / problem.group_count
        count = max(MANY_GROUPS, round(_MOST_CALIBRATION_ROWS / rows_per_group))
        shuffled = np.random.default_rng(problem.options.seed).permutation(groups)
        kept_out = np.isin(problem.groups, shuffled[:count])
    members: dict[str, Parameters] = {
        method: problem.fit(method, choice.scale, rows[~kept_out], problem.options).export()
        for method in choice.weights
    }
    parameters = Parameters.joined(members)
    if not kept_out.any():
        return parameters, choice.left_out
    return parameters, LeftOut.of(Blend(parameters, choice.weights), problem, rows[kept_out])


def _validation(
    problem: Problem, choice: Choice, left: LeftOut, calibration: IntervalCalibration
) -> Validation:
    half = calibration.half_width * calibration.spreads
    mean, lower, upper = (choice.scale.in_units(left.rows, left.means + step) for step in (0.0, -half, half))
    return Validation(problem.samples.x[left.rows], problem.samples.y[left.rows], mean, lower, upper)


def _scores(
    problem: Problem, candidates: Sequence[Candidate], choice: Choice, validation: Validation
) -> dict[str, Any]:
    samples = problem.samples

    def score(left: LeftOut) -> dict[str, float]:
        predicted = choice.scale.in_units(left.rows, left.means)
        loss = Loss(problem, left.rows)(choice.scale, left.means)
        return {**accuracy(samples.y[left.rows], predicted), "loss": loss, "rows": len(left.rows)}

    methods: dict[str, Any] = {
        candidate.method: score(candidate.left_out)
        for candidate in candidates
        if candidate.scale is choice.scale
    }
    if len(choice.weights) > 1:
        methods["blend"] = score(choice.left_out)
    scores: dict[str, Any] = {
        "rows": len(samples.y),
        "groups": problem.group_count,
        **accuracy(validation.truth, validation.mean),
        "covered": float(validation.covered.mean()),
        "covered_by_fifth": [
            float(validation.covered[fifth].mean()) for fifth in fifths(validation.truth) if len(fifth)
        ],
        "methods": methods,
        "notes": list(samples.notes),
    }
    if problem.baseline is not None:
        scores["baseline"] = accuracy(samples.y, samples.x[:, problem.baseline])
    return scores
