"""Calibrating a 95 % interval that follows the local error, from predictions for left-out groups."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import t as student
from sklearn.ensemble import ExtraTreesRegressor

from smr_edge.core.frame import Floats
from smr_edge.margins.surrogate import Z_95
from smr_training.surrogate.methods import FittedTrees
from smr_training.surrogate.problem import Problem, Rows, Scale
from smr_training.surrogate.selection import LeftOut

_COVERAGE = 0.95
_COVERAGE_IN_A_FIFTH = 0.935  # leaves room for chance above the 92 % that each fifth should reach
_FEWEST_ROWS = 100  # with fewer, neither a local error nor the coverage of a fifth can be measured
_FOLDS = 5
_TREES = 30
_FLOOR = 0.05  # of the mean error


@dataclass(frozen=True)
class IntervalCalibration:
    """What the interval is built from. A row's spread is the regressor's own, times any local error."""

    local_error: FittedTrees | None
    spreads: Floats  # for each left-out row, from trees that did not see its group
    half_width: float  # in spreads
    group_errors: Floats  # the largest error of each left-out group, in spreads


def fifths(values: Floats) -> list[Rows]:
    """The indices of the lowest fifth of the values, of the next fifth, and so on."""
    return np.array_split(np.argsort(values, kind="stable"), 5)


def calibrate(problem: Problem, scale: Scale, left: LeftOut) -> IntervalCalibration:
    """Learn where the errors are large, then find the width that covers them, overall and in each fifth."""
    errors = np.abs(scale.y[left.rows] - left.means)
    local_error, factors = _learn_local_error(problem, left, errors / left.spreads)
    spreads = left.spreads * factors
    sizes = errors / spreads

    weights = problem.weights(left.rows)
    # As in conformal prediction, a new row needs a slightly higher quantile than the rows at hand.
    half_width = _quantile(sizes, min(_COVERAGE * (1 + 1 / len(sizes)), 1.0), weights)
    if len(sizes) >= _FEWEST_ROWS:
        truth, predicted = problem.samples.y[left.rows], scale.in_units(left.rows, left.means)
        for fifth in (*fifths(truth), *fifths(predicted)):
            half_width = max(half_width, _quantile(sizes[fifth], _COVERAGE_IN_A_FIFTH, weights[fifth]))
    # Few groups give an uncertain quantile. Widen it as Student's t widens a normal interval.
    half_width *= student.ppf(0.975, problem.groups_in(left.rows) - 1) / Z_95

    groups = np.unique(problem.groups[left.rows], return_inverse=True)[1]
    group_errors = np.zeros(groups.max() + 1)
    np.maximum.at(group_errors, groups, sizes)
    return IntervalCalibration(local_error, spreads, float(half_width), group_errors)


def _quantile(sizes: Floats, level: float, weights: Floats) -> float:
    return float(np.quantile(sizes, level, weights=weights, method="inverted_cdf"))


def _learn_local_error(problem: Problem, left: LeftOut, sizes: Floats) -> tuple[FittedTrees | None, Floats]:
    """Trees for the size of the error, and their predictions for groups that they did not see.

    There are none if they predict no better than one size for all rows does.
    """
    uniform = None, np.ones(len(sizes))
    if len(sizes) < _FEWEST_ROWS or not sizes.any():
        return uniform
    features = np.column_stack([problem.x[left.rows], left.means])
    relative = sizes / sizes.mean()
    # A few lucky rows must not shrink the interval to nothing, and few groups say little of the next one.
    floor = _FLOOR + 2 / problem.groups_in(left.rows)

    def fit(rows: Rows) -> FittedTrees:
        leaf_rows = max(8, round(len(rows) ** 0.5 / 3))
        forest = ExtraTreesRegressor(_TREES, min_samples_leaf=leaf_rows, random_state=problem.options.seed)
        return FittedTrees(forest, features[rows], relative[rows] + floor)

    folds = np.unique(problem.groups[left.rows], return_inverse=True)[1] % _FOLDS
    factors = np.empty(len(sizes))
    for fold in np.unique(folds):
        factors[folds == fold] = fit(np.flatnonzero(folds != fold)).mean(features[folds == fold])
    # The change in the negative log likelihood against one size for all rows, if sizes are exponential.
    if np.mean(np.log(factors)) + np.log(np.mean(relative / factors)) >= 0:
        return uniform
    return fit(np.arange(len(sizes))), factors
