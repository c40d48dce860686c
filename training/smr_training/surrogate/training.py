"""Pick a method by cross-validation over groups, and calibrate its interval on the groups left out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray
from scipy.stats import t as student

from smr_edge.bundles.bundle import Bundle, Input, Manifest, digest_of
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.margins.gaussian import Shape
from smr_edge.margins.regressors import REGRESSORS, Arrays, Method
from smr_edge.margins.surrogate import Z_95, Axis, Settings, by_chunk, distances_to
from smr_training.surrogate.axes import choose_axis, landmarks_of, standard_axis
from smr_training.surrogate.methods import fit
from smr_training.surrogate.samples import Samples

Rows = NDArray[np.intp]
FEWEST_ROWS = 10
FEWEST_GROUPS = 3
MOST_INPUTS = 200
_TRUSTED_GROUPS = 20
_COMPARED_ROWS = 6000  # methods are compared on at most this many
_SPLIT_GROUPS = 500  # from here on a large table can spare a fifth of its groups for calibration
_DOMAIN_SLACK = 0.03  # of an input's range
_REACH_SLACK = 1.5
_TIE = 1.01  # a simpler method wins unless it is worse by more than this


@dataclass(frozen=True)
class Options:
    model: Method | Literal["auto"] = "auto"
    scale: Literal["auto", "linear", "log"] = "auto"  # of the target
    kernel: Shape = "matern"
    folds: int = 5
    seed: int = 0
    steps: int | None = None  # of Adam in the final fit of a network; the table's size decides if None


class _LeftOut(NamedTuple):
    rows: Rows
    errors: Floats  # truth minus prediction, standardised
    spreads: Floats


class _Problem:
    """The samples in standardised units, with a fold for each group."""

    def __init__(self, samples: Samples, options: Options) -> None:
        self.options = options
        self.groups = np.arange(len(samples.y))
        if samples.groups is not None:
            self.groups = np.unique(samples.groups, return_inverse=True)[1]
        # Equal inputs in two folds would be a leak.
        elif len(samples.y):
            self.groups = np.unique(samples.x, axis=0, return_inverse=True)[1]
        self.group_count = int(self.groups.max(initial=-1)) + 1
        _check(samples, self.group_count)
        self.baseline = None if samples.baseline is None else list(samples.inputs).index(samples.baseline)
        self.target_axis = _target_axis(samples, self.baseline, options)
        self.axes = [choose_axis(column) for column in samples.x.T]
        self.x = np.column_stack([axis.forward(v) for axis, v in zip(self.axes, samples.x.T, strict=True)])
        self.warped = residual = self.target_axis.forward(samples.y)
        if self.baseline is not None:
            residual = residual - self.target_axis.forward(samples.x[:, self.baseline])
        self.residual_axis = standard_axis(residual)
        self.y = self.residual_axis.forward(residual)
        random = np.random.default_rng(options.seed)
        # With few groups, a fold of one loses the least.
        self.fold_count = self.group_count if self.group_count <= 2 * options.folds else options.folds
        self.folds = (random.permutation(self.group_count) % self.fold_count)[self.groups]
        # Sorting by the place within the group keeps every group in the subsample.
        shuffled = random.permutation(len(self.y))
        by_group = shuffled[np.argsort(self.groups[shuffled], kind="stable")]
        places = np.arange(len(self.y)) - np.searchsorted(self.groups[by_group], self.groups[by_group])
        self.compared = np.sort(by_group[np.argsort(places + random.random(len(places)))[:_COMPARED_ROWS]])

    def fit(self, method: Method, rows: Rows, steps: int | None = None) -> Arrays:
        return fit(
            method,
            self.x[rows],
            self.y[rows],
            self.groups[rows],
            self.options.seed,
            self.options.kernel,
            steps,
        )

    def test(self, method: Method, arrays: Arrays, rows: Rows) -> _LeftOut:
        model, x = REGRESSORS[method](arrays), self.x[rows]
        return _LeftOut(rows, self.y[rows] - by_chunk(model.mean, x), by_chunk(model.spread, x))

    def splits(self) -> list[tuple[Rows, Rows]]:
        folds = self.folds[self.compared]
        return [
            (self.compared[folds != fold], self.compared[folds == fold]) for fold in range(self.fold_count)
        ]

    def cross_validate(self, method: Method) -> _LeftOut:
        parts = [self.test(method, self.fit(method, kept), left) for kept, left in self.splits()]
        return _LeftOut(*map(np.concatenate, zip(*parts, strict=True)))

    def weights(self, rows: Rows) -> Floats:
        """Each group counts the same, however long it is."""
        weights = 1 / np.bincount(self.groups[rows])[self.groups[rows]]
        return weights / weights.sum()

    def loss(self, left: _LeftOut) -> float:
        return float(np.sqrt(self.weights(left.rows) @ np.square(left.errors)))

    def predictions(self, left: _LeftOut) -> Floats:
        return self.target_axis.back(self.warped[left.rows] - left.errors * self.residual_axis.scale)


def _check(samples: Samples, groups: int) -> None:
    source, (rows, inputs) = samples.source, samples.x.shape
    if rows < FEWEST_ROWS:
        raise InputError(f"{source}: has {rows} complete rows; a surrogate needs at least {FEWEST_ROWS}")
    if groups < FEWEST_GROUPS:
        what = "distinct rows of inputs" if samples.groups is None else "groups"
        raise InputError(f"{source}: an interval needs at least {FEWEST_GROUPS} {what}, not {groups}")
    if inputs > MOST_INPUTS:
        raise InputError(f"{source}: has {inputs} inputs; choose at most {MOST_INPUTS} with --inputs")
    if not ((np.abs(samples.x) < 1e100).all() and (np.abs(samples.y) < 1e100).all()):
        raise InputError(f"{source}: holds a value that is missing or beyond 1e100")
    if not np.ptp(samples.y):
        raise InputError(f"{source}: {samples.target} never changes, so there is nothing to learn")


def _target_axis(samples: Samples, baseline: int | None, options: Options) -> Axis:
    values = samples.y if baseline is None else np.concatenate([samples.y, samples.x[:, baseline]])
    if options.scale == "log" and values.min() <= 0:
        raise InputError(f"{samples.source}: --scale log needs {samples.target} and any baseline above zero")
    return choose_axis(values) if options.scale == "auto" else standard_axis(values, options.scale)


def _half_width(problem: _Problem, left: _LeftOut) -> float:
    """The 95 % point of the errors, widened as Student's t is for the number of groups that it rests on."""
    groups = len(np.unique(problem.groups[left.rows]))
    level = min(0.95 * (1 + 1 / len(left.rows)), 1.0)
    sizes = np.abs(left.errors) / left.spreads
    point = np.quantile(sizes, level, weights=problem.weights(left.rows), method="inverted_cdf")
    return float(point * student.ppf(0.975, groups - 1) / Z_95)


def _domain(problem: _Problem, x: Floats) -> tuple[dict[str, Any], Floats]:
    low, high = x.min(0), x.max(0)
    for index, axis in enumerate(problem.axes):
        ends = np.array([problem.x[:, index].min(), problem.x[:, index].max()])
        wider = axis.back(ends + _DOMAIN_SLACK * np.ptp(ends) * np.array([-1, 1]))
        # A constant input may differ by rounding only.
        low[index] = min(wider[0], low[index] - 1e-9 * abs(low[index]))
        high[index] = max(wider[1], high[index] + 1e-9 * abs(high[index]))
    landmarks = landmarks_of(problem.x, problem.options.seed)
    # A new group may be as far from the data as the groups that were left out, bar the oddest.
    strays = [
        distances_to(landmarks_of(problem.x[kept], problem.options.seed), problem.x[left])
        for kept, left in problem.splits()
    ]
    farthest = max(distances_to(landmarks, problem.x).max(), np.quantile(np.concatenate(strays), 0.98), 0.1)
    return {"low": tuple(low), "high": tuple(high), "reach": _REACH_SLACK * float(farthest)}, landmarks


def accuracy(truth: Floats, predicted: Floats) -> dict[str, float]:
    mean_square = float(np.mean(np.square(truth - predicted)))
    return {"rmse": mean_square**0.5, "r2": 1 - mean_square / (float(truth.var()) or np.inf)}


def train_surrogate(samples: Samples, options: Options | None = None, origin: str = "") -> Bundle:
    """The manifest's scores are those of groups that were left out."""
    options = options or Options()
    problem = _Problem(samples, options)
    methods: Sequence[Method] = get_args(Method) if options.model == "auto" else [options.model]
    tried = {method: problem.cross_validate(method) for method in methods}
    least = min(map(problem.loss, tried.values()))
    method = next(method for method in methods if problem.loss(tried[method]) <= _TIE * least)
    if len(samples.y) > _COMPARED_ROWS and problem.group_count >= _SPLIT_GROUPS:
        arrays = problem.fit(method, np.flatnonzero(problem.folds != 0), options.steps)
        left = problem.test(method, arrays, np.flatnonzero(problem.folds == 0))
    else:
        arrays, left = problem.fit(method, np.arange(len(samples.y)), options.steps), tried[method]
    domain, landmarks = _domain(problem, samples.x)
    settings = Settings(
        target=samples.target,
        unit=samples.units.get(samples.target),
        method=method,
        axes=tuple(problem.axes),
        target_axis=problem.target_axis,
        baseline=problem.baseline,
        residual_axis=problem.residual_axis,
        half_width=_half_width(problem, left),
        approximate=problem.group_count < _TRUSTED_GROUPS,
        origin=origin,
        **domain,
    )
    compared = {name: accuracy(samples.y[one.rows], problem.predictions(one)) for name, one in tried.items()}
    scores: dict[str, Any] = {
        "rows": len(samples.y),
        "groups": problem.group_count,
        **accuracy(samples.y[left.rows], problem.predictions(left)),
        "methods": {name: {**compared[name], "loss": problem.loss(tried[name])} for name in methods},
    }
    if problem.baseline is not None:
        scores["baseline"] = accuracy(samples.y, samples.x[:, problem.baseline])
    manifest = Manifest(
        kind="surrogate",
        inputs=tuple(Input(name=name, unit=samples.units.get(name)) for name in samples.inputs),
        data_digest=digest_of(samples.x, samples.y),
        seed=options.seed,
        scores=scores,
        settings=settings.model_dump(mode="json"),
    )
    return Bundle(manifest, {**arrays, "landmarks": landmarks})
