"""Each method, fitted to standardised rows and returned as the arrays that the box runs."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeCV
from sklearn.neural_network import MLPRegressor

from smr_edge.core.frame import Floats
from smr_edge.margins.gaussian import Shape
from smr_edge.margins.regressors import Arrays, Method
from smr_training.surrogate.process import Labels, fit_process

_LAYERS = (32, 64, 32)
_TREES = 65
_FULL_BATCH_ROWS = 1000
_BATCH_ROWS = 200
_ROWS_PER_TREE = 20_000
_LEAVES = 4096  # keeps the forest of a large table to a few megabytes


def fit(
    method: Method, x: Floats, y: Floats, groups: Labels, seed: int, shape: Shape, steps: int | None = None
) -> Arrays:
    match method:
        case "constant":
            return _layers([np.zeros((x.shape[1], 1))], [y.mean(keepdims=True)])
        case "linear":
            ridge = RidgeCV(alphas=np.logspace(-6, 3, 19)).fit(x, y)
            return _layers([ridge.coef_[:, None]], [np.array([ridge.intercept_])])
        case "gp":
            return fit_process(x, y, groups, seed, shape)
        case "network":
            return _network(x, y, seed, steps)
        case "forest":
            return _forest(x, y, seed)


def _layers(weights: Sequence[Floats], biases: Sequence[Floats]) -> Arrays:
    named = {"weights": weights, "biases": biases}
    return {f"{name}_{index}": array for name, arrays in named.items() for index, array in enumerate(arrays)}


def _network(x: Floats, y: Floats, seed: int, steps: int | None) -> Arrays:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        if len(x) <= _FULL_BATCH_ROWS:
            # A small table gives Adam too few steps in an epoch.
            network = MLPRegressor(hidden_layer_sizes=_LAYERS, solver="lbfgs", alpha=0.01, max_iter=200)
            network.set_params(random_state=seed).fit(x, y)
        else:
            network = MLPRegressor(
                hidden_layer_sizes=_LAYERS, alpha=0, batch_size=_BATCH_ROWS, warm_start=True
            )
            steps = steps or min(max(len(x) // 5, 3000), 12_000)
            for rate, share in ((1e-3, 0.8), (1e-4, 0.2)):
                epochs = max(1, round(share * steps * _BATCH_ROWS / len(x)))
                network.set_params(learning_rate_init=rate, max_iter=epochs, n_iter_no_change=epochs)
                network.set_params(random_state=seed).fit(x, y)
    return _layers(network.coefs_, network.intercepts_)


def _forest(x: Floats, y: Floats, seed: int) -> Arrays:
    forest = RandomForestRegressor(
        _TREES,
        max_features=max(1, round(0.65 * x.shape[1] + 0.25)),
        max_samples=_ROWS_PER_TREE if len(x) > _ROWS_PER_TREE else None,
        max_leaf_nodes=_LEAVES if len(x) > _LEAVES else None,
        random_state=seed,
    )
    trees = [estimator.tree_ for estimator in forest.fit(x, y).estimators_]
    roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
    children, features, cuts = [], [], []
    for root, tree in zip(roots, trees, strict=True):
        leaf = tree.children_left < 0
        both = np.column_stack([tree.children_left, tree.children_right])
        children.append(root + np.where(leaf[:, None], np.arange(tree.node_count)[:, None], both))
        features.append(np.where(leaf, 0, tree.feature))
        cuts.append(np.where(leaf, tree.value[:, 0, 0], tree.threshold))
    return {
        "roots": roots.astype(np.int32),
        "children": np.concatenate(children).ravel().astype(np.int32),
        "features": np.concatenate(features).astype(np.int16),
        "cuts": np.concatenate(cuts),
        "depth": np.array(max(tree.max_depth for tree in trees)),
    }
