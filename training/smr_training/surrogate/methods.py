"""Fitting each regression method to standardised rows, and exporting it in the form that the box runs."""

import warnings
from collections.abc import Sequence
from typing import Any, Literal, Protocol

import numpy as np
from pydantic import Field
from sklearn.ensemble import (
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeCV
from sklearn.neural_network import MLPRegressor

from smr_edge.config.schema import Schema
from smr_edge.core.frame import Floats
from smr_edge.margins.gaussian import Shape
from smr_edge.margins.regressors import (
    REGRESSORS,
    TREES,
    Arrays,
    Method,
    Parameters,
    Regressor,
    single_precision,
)
from smr_training.surrogate.process import Labels, fit_process

_LAYERS = (32, 64, 32)
_SMALL_TABLE_ROWS = 1000
_BATCH_ROWS = 200
_FOREST_LEAVES = 250_000  # in all trees together; it keeps a forest's ONNX file to about 30 MB
_FEWEST_TREES, _MOST_TREES = 40, 120
_ROWS_PER_TREE = 25_000


class FitOptions(Schema):
    """How to fit. Each field is an option of `smr train surrogate`."""

    model: Literal["auto", Method] = "auto"
    scale: Literal["auto", "linear", "log"] = "auto"  # of the target
    kernel: Shape = "matern"
    folds: int = Field(5, ge=2, le=20)
    seed: int = Field(0, ge=0, lt=2**32)
    # Of Adam in the final fit of a network; the table's size decides if None.
    steps: int | None = Field(None, ge=100, le=10**7)


class FittedRegressor(Regressor, Protocol):
    """A regressor that can be stored in a bundle."""

    def export(self) -> Parameters: ...


class FittedArrays(FittedRegressor):
    """A method that the box runs from plain arrays. It predicts with the box's own code."""

    def __init__(self, method: Method, arrays: Arrays) -> None:
        self._parameters = Parameters(arrays)
        self._regressor = REGRESSORS[method](self._parameters)

    def mean(self, x: Floats) -> Floats:
        return self._regressor.mean(x)

    def spread(self, x: Floats) -> Floats:
        return self._regressor.spread(x)

    def export(self) -> Parameters:
        return self._parameters


class FittedTrees(FittedRegressor):
    """A tree ensemble of scikit-learn. Converting takes longer than fitting, so only `export` does it."""

    def __init__(self, estimator: Any, x: Floats, y: Floats) -> None:
        self._estimator = estimator.fit(single_precision(x), y)
        self._example = single_precision(x[:1])

    def mean(self, x: Floats) -> Floats:
        return self._estimator.predict(single_precision(x))

    def export(self) -> Parameters:
        from skl2onnx import to_onnx  # slow to import

        graph = to_onnx(self._estimator, self._example, TREES)
        return Parameters(networks={TREES: graph.SerializeToString()})


def fit(method: Method, x: Floats, y: Floats, groups: Labels, options: FitOptions) -> FittedRegressor:
    """Fit one method. `groups` numbers the experiment that each row belongs to."""
    match method:
        case "constant":
            return FittedArrays(method, _layers([np.zeros((x.shape[1], 1))], [y.mean(keepdims=True)]))
        case "linear":
            ridge = RidgeCV(alphas=np.logspace(-6, 3, 19)).fit(x, y)
            return FittedArrays(method, _layers([ridge.coef_[:, None]], [np.array([ridge.intercept_])]))
        case "gp":
            return FittedArrays(method, fit_process(x, y, groups, options.seed, options.kernel))
        case "network":
            return FittedArrays(method, _network(x, y, options.seed, options.steps))
        case "forest":
            two_thirds = max(1, round(0.65 * x.shape[1] + 0.25))
            forest = RandomForestRegressor(max_features=two_thirds, **_forest_settings(len(x), options.seed))
            return FittedTrees(forest, x, y)
        case "extra_trees":
            return FittedTrees(ExtraTreesRegressor(**_forest_settings(len(x), options.seed)), x, y)
        case "boosting":
            return FittedTrees(_boosting(len(x), options.seed), x, y)


def _layers(weights: Sequence[Floats], biases: Sequence[Floats]) -> Arrays:
    named = {"weights": weights, "biases": biases}
    return {f"{name}_{index}": array for name, arrays in named.items() for index, array in enumerate(arrays)}


def _network(x: Floats, y: Floats, seed: int, steps: int | None) -> Arrays:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        if len(x) <= _SMALL_TABLE_ROWS:
            # A small table gives Adam too few steps in an epoch.
            network = MLPRegressor(hidden_layer_sizes=_LAYERS, solver="lbfgs", alpha=0.01, max_iter=200)
            network.set_params(random_state=seed).fit(x, y)
        else:
            network = MLPRegressor(
                hidden_layer_sizes=_LAYERS, alpha=0, batch_size=_BATCH_ROWS, warm_start=True
            )
            steps = steps or min(max(len(x) // 2, 3000), 12_000)
            for rate, share_of_steps in ((1e-3, 0.8), (1e-4, 0.2)):
                epochs = max(1, round(share_of_steps * steps * _BATCH_ROWS / len(x)))
                network.set_params(learning_rate_init=rate, max_iter=epochs, n_iter_no_change=epochs)
                network.set_params(random_state=seed).fit(x, y)
    return _layers(network.coefs_, network.intercepts_)


def _forest_settings(rows: int, seed: int) -> dict[str, Any]:
    """Fully grown trees, while they fit the budget of leaves. A large table gets fewer and smaller ones."""
    trees = int(np.clip(_FOREST_LEAVES // rows, _FEWEST_TREES, _MOST_TREES))
    settings = {"n_estimators": trees, "random_state": seed}
    if rows * trees > _FOREST_LEAVES:
        settings["max_leaf_nodes"] = _FOREST_LEAVES // trees
    if rows > _ROWS_PER_TREE:
        settings |= {"bootstrap": True, "max_samples": _ROWS_PER_TREE}
    return settings


def _boosting(rows: int, seed: int) -> Any:
    if rows <= 2 * _SMALL_TABLE_ROWS:
        # Exact splits find a sharp step, and a small table cannot spare rows for stopping early.
        return GradientBoostingRegressor(
            n_estimators=200, learning_rate=0.06, max_depth=4, subsample=0.7, random_state=seed
        )
    return HistGradientBoostingRegressor(
        max_iter=800,
        learning_rate=0.1,
        min_samples_leaf=5,
        early_stopping=True,
        n_iter_no_change=30,
        random_state=seed,
    )
