"""The paper's feed-forward and autoregressive networks."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from smr_edge.core.frame import Floats
from smr_edge.diagnosis.predictors import NetworkPredictor
from smr_training.anomaly.linear import LEAST_VARIANCE, Fitted, whitening

HIDDEN = 12
MOST_ROWS = 6000
ROUNDS = 4


def _replay(arrays: dict[str, NDArray[Any]], stretches: Sequence[Floats]) -> tuple[Floats, Floats, Floats]:
    """The low-passed inputs, the output before each row and the residuals, from the box's own code."""
    rows = []
    for stretch in stretches:
        predictor = NetworkPredictor(arrays, ())
        last = stretch[0, : len(predictor.prediction)]
        for row in stretch:
            residuals = predictor.residuals(row, 1.0)
            rows.append((predictor.inputs, last, residuals))
            last = predictor.prediction
    inputs, lasts, residuals = map(np.array, zip(*rows, strict=True))
    return inputs, lasts, residuals


def fit_network(
    stretches: Sequence[Floats],
    fitted: NDArray[np.bool_],
    targets: int,
    recurrent: bool,
    low_pass_rows: float,
    seed: int,
) -> Fitted:
    """`stretches` are standardised, with the targets first. Only the rows flagged in `fitted` teach it.

    A network that is taught on measured last values learns to copy them, and drifts when it runs free.
    So the first round has no feedback, and each later one is fed the output of the round before.
    """
    measured = np.vstack(stretches)[:, :targets]
    count = stretches[0].shape[1] - targets
    arrays: dict[str, NDArray[Any]] = {
        "hidden": np.zeros((HIDDEN, count)),
        "hidden_bias": np.zeros(HIDDEN),
        "feedback": np.zeros((HIDDEN, targets)),
        "output": np.zeros((targets, HIDDEN)),
        "output_bias": np.zeros(targets),
        "low_pass_rows": np.array(low_pass_rows),
    }
    taught = np.random.default_rng(seed).permutation(np.flatnonzero(fitted))[:MOST_ROWS]
    inputs, lasts, residuals = _replay(arrays, stretches)
    best, least = arrays, np.inf
    for turn in range(ROUNDS if recurrent else 1):
        network = MLPRegressor(
            hidden_layer_sizes=(HIDDEN,), activation="tanh", solver="lbfgs", alpha=0.1, random_state=seed
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            network.fit(np.hstack([inputs, lasts * (turn > 0)])[taught], measured[taught].squeeze())
        arrays = arrays | {
            "hidden": network.coefs_[0][:count].T,
            "feedback": network.coefs_[0][count:].T * (turn > 0),
            "hidden_bias": network.intercepts_[0],
            "output": network.coefs_[1].T,
            "output_bias": network.intercepts_[1],
        }
        _, lasts, errors = _replay(arrays, stretches)
        if (error := (errors[fitted] ** 2).mean()) < least and (turn or not recurrent):
            best, least, residuals = arrays, error, errors
    covariance = residuals[fitted].T @ residuals[fitted] / fitted.sum()
    described = {
        "owners": np.arange(targets),
        "witnesses": np.full(targets + count, -1),
        "deviations": np.sqrt(np.diag(covariance) + LEAST_VARIANCE),
        "whitening": whitening(covariance),
    }
    return Fitted(best | described, np.ones(targets, bool))
