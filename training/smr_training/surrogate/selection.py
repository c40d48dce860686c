"""Comparing methods by cross-validation over groups, and choosing the best one or a blend of them."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, get_args

import numpy as np

from smr_edge.core.frame import Floats
from smr_edge.margins.regressors import Method, Regressor, leading_method
from smr_edge.margins.surrogate import by_chunk
from smr_training.surrogate.problem import MANY_GROUPS, Problem, Rows, Scale

_ENOUGH_ROWS = 4000  # once so many rows have been left out, in many groups, further folds are skipped
_TIE = 1.01  # a simpler choice wins unless its loss is larger by more than this factor
_BLEND_STEPS = 20  # so weights are multiples of a twentieth, or coarser


class LeftOut(NamedTuple):
    """Standardised predictions for rows that the model was not fitted on."""

    rows: Rows
    means: Floats
    spreads: Floats

    @classmethod
    def of(cls, model: Regressor, problem: Problem, rows: Rows) -> "LeftOut":
        x = problem.x[rows]
        return cls(rows, by_chunk(model.mean, x), by_chunk(model.spread, x))


@dataclass(eq=False)
class Candidate:
    """One method on one scale of the target, with its predictions for the folds that it was tried on."""

    method: Method
    scale: Scale
    folds: list[LeftOut]

    @property
    def left_out(self) -> LeftOut:
        return LeftOut(*map(np.concatenate, zip(*self.folds, strict=True)))


@dataclass(frozen=True)
class Choice:
    """The methods to use, with their weights and their combined predictions for the left-out rows."""

    weights: Mapping[Method, float]
    scale: Scale
    left_out: LeftOut


class Loss:
    """The RMS error on given rows, with each group weighing the same.

    A target that spans decades is tried on two scales. Its loss is the geometric mean of the errors on both,
    so that neither the large values nor the small ones are given up.
    """

    def __init__(self, problem: Problem, rows: Rows) -> None:
        self._rows, self._weights = rows, problem.weights(rows)
        self._axes = [scale.target_axis for scale in problem.scales]
        self._truths = [axis.forward(problem.samples.y[rows]) for axis in self._axes]
        self._smallest = problem.samples.y.min()

    def __call__(self, scale: Scale, means: Floats) -> float:
        predicted = scale.in_units(self._rows, means)
        errors = []
        for axis, truth in zip(self._axes, self._truths, strict=True):
            # On a linear scale a method may predict zero or less, which has no logarithm.
            usable = np.maximum(predicted, self._smallest / 2) if axis.warp == "log" else predicted
            with np.errstate(over="ignore"):
                errors.append(math.sqrt(self._weights @ np.square(axis.forward(usable) - truth)))
        return math.prod(errors) ** (1 / len(errors))


def cross_validate(problem: Problem) -> list[Candidate]:
    """Try each method on each scale, fold by fold. One that falls far behind is not tried on later folds."""
    options = problem.options.model_copy(update={"steps": None})
    methods: Sequence[Method] = get_args(Method) if options.model == "auto" else [options.model]
    candidates = [Candidate(method, scale, []) for method in methods for scale in problem.scales]
    remaining = candidates
    for kept, left in problem.splits():
        for candidate in remaining:
            model = problem.fit(candidate.method, candidate.scale, kept, options)
            candidate.folds.append(LeftOut.of(model, problem, left))
        rows = remaining[0].left_out.rows
        groups = problem.groups_in(rows)
        if len(rows) >= _ENOUGH_ROWS and groups >= MANY_GROUPS:
            break
        loss = Loss(problem, rows)
        losses = [loss(candidate.scale, candidate.left_out.means) for candidate in remaining]
        # The fewer the groups so far, the more of a gap may be chance.
        limit = min(losses) * (1.5 + 6 / math.sqrt(groups))
        remaining = [candidate for candidate, own in zip(remaining, losses, strict=True) if own <= limit]
    return candidates


def choose(problem: Problem, candidates: Sequence[Candidate]) -> Choice:
    """The simplest method that ties with the best, or a blend if that is clearly better than any one."""
    most_folds = max(len(candidate.folds) for candidate in candidates)
    finalists = [candidate for candidate in candidates if len(candidate.folds) == most_folds]
    loss = Loss(problem, finalists[0].left_out.rows)
    choices = [Choice({one.method: 1.0}, one.scale, one.left_out) for one in finalists]
    losses = [loss(choice.scale, choice.left_out.means) for choice in choices]
    for scale in problem.scales:
        members = {one.method: one.left_out for one in finalists if one.scale is scale}
        if len(members) > 1:
            blend = _blend(members, scale, loss)
            # The weights were fitted to these same rows, which lowers the loss by about this factor.
            optimism = 1 + (len(blend.weights) - 1) / len(blend.left_out.rows)
            choices.append(blend)
            losses.append(optimism * loss(scale, blend.left_out.means))
    return next(choice for choice, own in zip(choices, losses, strict=True) if own <= _TIE * min(losses))


def _blend(members: Mapping[Method, LeftOut], scale: Scale, loss: Loss) -> Choice:
    """Ensemble selection: add whichever method most improves the average, again and again, with repeats."""
    picked: list[Method] = []
    losses = []
    total = np.zeros_like(next(iter(members.values())).means)
    for count in range(1, _BLEND_STEPS + 1):
        trials = {method: loss(scale, (total + left.means) / count) for method, left in members.items()}
        best = min(trials, key=trials.__getitem__)
        total += members[best].means
        picked.append(best)
        losses.append(trials[best])
    # Each member costs time and space on the box, so stop where the gain has all but ended.
    count = next(step for step, own in enumerate(losses, 1) if own <= 1.002 * min(losses))
    weights = {method: times / count for method, times in Counter(picked[:count]).most_common()}
    means = np.sum([weight * members[method].means for method, weight in weights.items()], axis=0)
    return Choice(weights, scale, members[leading_method(weights)]._replace(means=means))
