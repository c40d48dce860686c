"""The samples as the methods see them: standardised, and divided into folds of whole groups."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.margins.regressors import Method
from smr_edge.margins.surrogate import LARGEST_VALUE, Axis, features_of
from smr_training.surrogate.axes import choose_axis, standard_axis
from smr_training.surrogate.methods import FitOptions, FittedRegressor, fit
from smr_training.surrogate.samples import SurrogateSamples

Rows = NDArray[np.intp]
FEWEST_ROWS = 10
FEWEST_GROUPS = 3
MOST_INPUTS = 200
MANY_GROUPS = 500  # so many left-out groups are enough to compare methods and to calibrate an interval
# Methods are compared on at most so many rows. With few groups every fold is needed, so each must be cheaper.
_COMPARED_ROWS = 25_000
_COMPARED_ROWS_IN_FEW_GROUPS = 6000


@dataclass(frozen=True, eq=False)
class Scale:
    """One way to standardise the target: warp it, subtract any baseline, and standardise what is left."""

    target_axis: Axis
    residual_axis: Axis
    baseline: Floats  # for each row, on the target's axis; zero without a baseline
    y: Floats  # what the methods learn

    def in_units(self, rows: Rows, standard: Floats) -> Floats:
        """Turn a method's predictions for `rows` into the target's own unit."""
        return self.target_axis.back(self.residual_axis.back(standard) + self.baseline[rows])


class Problem:
    """Checked samples with their features, the scales to try for the target, and a fold for each group."""

    def __init__(self, samples: SurrogateSamples, options: FitOptions) -> None:
        self.samples, self.options = samples, options
        self.groups = _group_numbers(samples)
        self.group_count = int(self.groups.max(initial=-1)) + 1
        _check(samples, self.group_count)
        self.axes = [
            Axis() if name in samples.categories else choose_axis(column)
            for name, column in zip(samples.inputs, samples.x.T, strict=True)
        ]
        self.x = features_of(samples.x, samples.inputs, self.axes, samples.categories)
        self.baseline = None if samples.baseline is None else list(samples.inputs).index(samples.baseline)
        self.scales = [self._scale(axis) for axis in self._target_axes()]

        random = np.random.default_rng(options.seed)
        # With few groups, leaving out one at a time loses the fewest rows.
        self.fold_count = self.group_count if self.group_count <= 2 * options.folds else options.folds
        self.folds = (random.permutation(self.group_count) % self.fold_count)[self.groups]
        many_groups = self.group_count >= options.folds * MANY_GROUPS
        most_rows = _COMPARED_ROWS if many_groups else _COMPARED_ROWS_IN_FEW_GROUPS
        self.compared = _rows_from_every_group(self.groups, most_rows, random)

    def fit(self, method: Method, scale: Scale, rows: Rows, options: FitOptions) -> FittedRegressor:
        return fit(method, self.x[rows], scale.y[rows], self.groups[rows], options)

    def splits(self) -> list[tuple[Rows, Rows]]:
        """For each fold, the compared rows to fit on and those to leave out."""
        folds = self.folds[self.compared]
        return [
            (self.compared[folds != fold], self.compared[folds == fold]) for fold in range(self.fold_count)
        ]

    def weights(self, rows: Rows) -> Floats:
        """Weights that add up to 1, and give each group the same total however many rows it has."""
        groups = self.groups[rows]
        weights = 1 / np.bincount(groups)[groups]
        return weights / weights.sum()

    def groups_in(self, rows: Rows) -> int:
        return len(np.unique(self.groups[rows]))

    def _target_axes(self) -> list[Axis]:
        samples, asked = self.samples, self.options.scale
        values = samples.y
        if self.baseline is not None:
            values = np.concatenate([values, samples.x[:, self.baseline]])
        if asked == "log" and values.min() <= 0:
            raise InputError(
                f"{samples.source}: --scale log needs {samples.target} and any baseline above zero"
            )
        if asked != "auto":
            return [standard_axis(values, asked)]
        suggested = choose_axis(values)
        return [suggested] if suggested.warp == "linear" else [suggested, standard_axis(values)]

    def _scale(self, target_axis: Axis) -> Scale:
        baseline = np.zeros(len(self.x))
        if self.baseline is not None:
            baseline = target_axis.forward(self.samples.x[:, self.baseline])
        residual = target_axis.forward(self.samples.y) - baseline
        residual_axis = standard_axis(residual)
        return Scale(target_axis, residual_axis, baseline, residual_axis.forward(residual))


def _group_numbers(samples: SurrogateSamples) -> Rows:
    if samples.groups is not None:
        return np.unique(samples.groups, return_inverse=True)[1]
    # Rows with equal inputs form a group: in two folds they would give each other's answer away.
    return np.unique(samples.x, axis=0, return_inverse=True)[1]


def _rows_from_every_group(groups: Rows, count: int, random: np.random.Generator) -> Rows:
    """At most `count` random rows: one from each group, then a second from each, and so on."""
    shuffled = random.permutation(len(groups))
    by_group = shuffled[np.argsort(groups[shuffled], kind="stable")]
    group_starts = np.searchsorted(groups[by_group], groups[by_group])
    place_in_group = np.arange(len(groups)) - group_starts
    order = np.argsort(place_in_group + random.random(len(groups)))
    return np.sort(by_group[order[:count]])


def _check(samples: SurrogateSamples, groups: int) -> None:
    source, (rows, inputs) = samples.source, samples.x.shape
    if rows < FEWEST_ROWS:
        raise InputError(f"{source}: has {rows} complete rows; a surrogate needs at least {FEWEST_ROWS}")
    if groups < FEWEST_GROUPS:
        what = "distinct rows of inputs" if samples.groups is None else "groups"
        raise InputError(f"{source}: an interval needs at least {FEWEST_GROUPS} {what}, not {groups}")
    inputs += sum(len(names) - 1 for names in samples.categories.values())
    if inputs > MOST_INPUTS:
        raise InputError(
            f"{source}: has {inputs} inputs, counting each category as one; "
            f"choose at most {MOST_INPUTS} with --inputs"
        )
    if not ((np.abs(samples.x) < LARGEST_VALUE).all() and (np.abs(samples.y) < LARGEST_VALUE).all()):
        raise InputError(f"{source}: holds a value that is missing or beyond 1e100")
    if not np.ptp(samples.y):
        raise InputError(f"{source}: {samples.target} never changes, so there is nothing to learn")
