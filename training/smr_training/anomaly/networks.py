"""The paper's feed-forward and autoregressive networks."""

import warnings
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.signal import lfilter
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from smr_edge.core.frame import Floats
from smr_training.anomaly.residuals import LEAST_VARIANCE, ResidualModel, whitening

Weights = dict[str, NDArray[Any]]

HIDDEN = 12  # units in the one hidden layer
MOST_ROWS = 6000  # that the feed-forward network is fitted on
WEIGHT_DECAY = 0.1
SEGMENT_ROWS = 64  # the autoregressive network is fitted on segments of this length
RUN_IN_ROWS = 16  # of a segment, whose errors do not count
MOST_SEGMENTS = 200
ITERATIONS = 200


def low_passed(rows: Floats, time_constant_rows: float) -> Floats:
    """The box's first-order lag, over a whole stretch at once."""
    keep = np.exp(-1 / time_constant_rows) if time_constant_rows else 0.0
    # Along contiguous memory the filter is several times quicker.
    return lfilter([1 - keep], [1, -keep], np.subtract(rows, rows[0], order="F").T).T + rows[0]


def free_run_errors(weights: Weights, stretch: Floats, targets: int, low_pass_rows: float) -> Floats:
    """What the box's `NetworkPredictor` gives along a whole stretch. Only the feedback needs a loop."""
    hidden = low_passed(stretch[:, targets:], low_pass_rows) @ weights["hidden"].T + weights["hidden_bias"]
    hidden[0] += weights["feedback"] @ stretch[0, :targets]
    hidden[1:] += weights["feedback"] @ weights["output_bias"]
    if (recurrence := weights["feedback"] @ weights["output"]).any():
        for before, row in pairwise(hidden):
            row += recurrence @ np.tanh(before)
    errors = stretch[:, :targets] - np.tanh(hidden) @ weights["output"].T - weights["output_bias"]
    # The lag starts from a guess, the first row. Errors are scaled down while that guess still counts.
    guessed = np.exp(-np.arange(1, len(stretch) + 1) / low_pass_rows)[:, None] if low_pass_rows else 0.0
    return errors * (1 - guessed) ** 2


def _feed_forward(inputs: Floats, measured: Floats, seed: int) -> Weights:
    network = MLPRegressor(
        hidden_layer_sizes=(HIDDEN,), activation="tanh", solver="lbfgs", alpha=WEIGHT_DECAY, random_state=seed
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        network.fit(inputs, measured.squeeze())
    return {
        "hidden": network.coefs_[0].T,
        "hidden_bias": network.intercepts_[0],
        "feedback": np.zeros((HIDDEN, measured.shape[1])),
        "output": network.coefs_[1].T,
        "output_bias": network.intercepts_[1],
    }


def free_run_loss(
    weights: Weights, inputs: Floats, measured: Floats, counted: Floats
) -> tuple[float, Weights]:
    """Half the squared error over segments (rows, segments, variables), and its gradient through time."""
    driven = inputs @ weights["hidden"].T + weights["hidden_bias"]
    hidden, outputs = np.empty_like(driven), np.concatenate([measured[:1], measured])
    for row in range(len(inputs)):
        hidden[row] = np.tanh(driven[row] + outputs[row] @ weights["feedback"].T)
        outputs[row + 1] = hidden[row] @ weights["output"].T + weights["output_bias"]
    by_output = (outputs[1:] - measured) * counted
    loss, by_hidden = 0.5 * float((by_output**2).sum()), 1 - hidden**2
    for row in reversed(range(len(inputs))):
        by_hidden[row] *= by_output[row] @ weights["output"]
        if row:
            by_output[row - 1] += by_hidden[row] @ weights["feedback"]
    summed = ((0, 1), (0, 1))
    return loss, {
        "hidden": np.tensordot(by_hidden, inputs, summed),
        "hidden_bias": by_hidden.sum(axis=(0, 1)),
        "feedback": np.tensordot(by_hidden, outputs[:-1], summed),
        "output": np.tensordot(by_output, hidden, summed),
        "output_bias": by_output.sum(axis=(0, 1)),
    }


def _autoregressive(start: Weights, inputs: Floats, measured: Floats, fitted: NDArray[np.bool_]) -> Weights:
    """Fit the network on its own fed-back outputs, beginning from the weights `start`.

    If it were fed the measured last values, it would learn to copy them.
    """
    length = min(SEGMENT_ROWS, len(inputs))
    firsts = np.arange(0, len(inputs) - length + 1, length - RUN_IN_ROWS)
    firsts = firsts[fitted[firsts]]
    rows = np.arange(length)[:, None] + firsts[:: len(firsts) // MOST_SEGMENTS + 1]
    counted = fitted[rows] & (rows >= rows[RUN_IN_ROWS])
    segments = inputs[rows], measured[rows], counted[..., None].astype(float)
    ends = np.cumsum([part.size for part in start.values()])[:-1]

    def unpacked(flat: Floats) -> Weights:
        return {
            name: part.reshape(start[name].shape)
            for name, part in zip(start, np.split(flat, ends), strict=True)
        }

    def objective(flat: Floats) -> tuple[float, Floats]:
        loss, gradient = free_run_loss(unpacked(flat), *segments)
        slope = np.concatenate([gradient[name].ravel() for name in start])
        return loss + 0.5 * WEIGHT_DECAY * float(flat @ flat), slope + WEIGHT_DECAY * flat

    first = np.concatenate([part.ravel() for part in start.values()])
    return unpacked(
        minimize(objective, first, jac=True, method="L-BFGS-B", options={"maxiter": ITERATIONS}).x
    )


def fit_network(
    stretches: Sequence[Floats],
    fitted: NDArray[np.bool_],
    targets: int,
    recurrent: bool,
    low_pass_rows: float,
    seed: int,
) -> ResidualModel:
    """Fit a feed-forward or an autoregressive network on the rows that are flagged in `fitted`.

    `stretches` are standardised, and their first `targets` columns are the ones to predict.
    """
    measured, raw_inputs = np.hsplit(np.vstack(stretches), [targets])
    inputs = np.vstack([low_passed(stretch[:, targets:], low_pass_rows) for stretch in stretches])
    chosen = np.random.default_rng(seed).permutation(np.flatnonzero(fitted))[:MOST_ROWS]
    weights = _feed_forward(inputs[chosen], measured[chosen], seed)
    if recurrent:
        weights = _autoregressive(weights, inputs, measured, fitted)
    arrays = weights | {"low_pass_rows": np.array(low_pass_rows)}
    residuals = np.vstack(
        [free_run_errors(weights, stretch, targets, low_pass_rows) for stretch in stretches]
    )
    covariance = residuals[fitted].T @ residuals[fitted] / fitted.sum()
    arrays |= {
        "owners": np.arange(targets),
        "witnesses": np.full(targets + raw_inputs.shape[1], -1),
        "deviations": np.sqrt(np.diag(covariance) + LEAST_VARIANCE),
        "whitening": whitening(covariance),
    }
    return ResidualModel(arrays, np.ones(targets, bool), residuals)
