"""Fits one regime's response: how the channels answer the history of the set points.

It learns from pairs of rows, and predicts the difference between the two. An instrument's calibration error
and a slow drift cancel in such a difference, so they are not mistaken for an answer to the set points. Each
run has traits of its own, which are fitted together with the network.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.frame import Flags, Floats
from smr_edge.forecast.model import ACTIVITIES, TRAITS, Indices, Layout, ResponseNetwork

Singles = NDArray[np.float32]

_RIDGES = (1e-7, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0)
_LINEAR_PAIRS, _TUNING_PAIRS, _BATCH_PAIRS = 40_000, 4000, 128
_UNRELATED_SHARE = 0.1  # of the pairs join any two rows, which ties the levels of distant points together
_LEAST_VARIANCE = 0.02  # whitening does not magnify directions in which the features hardly vary
_LEARNING_RATE, _WEIGHT_DECAY = 6e-3, 0.02
_ROBUST_BEYOND = 1.0  # deviations; the loss is quadratic up to here, and linear beyond
_CHECKS = 12  # of the loss on the tuning rows; the last good network is kept
_WORTH = 0.95  # a channel uses a fit only if that cuts its error on the tuning rows to this share
_STILL_AS_GOOD = 1.02  # times the least of those losses
_DOMAIN_MARGIN = 0.05  # of the range of a set point
_MOTION_MARGIN = 0.25  # of the largest difference between two of its lags
_JUDGED_SHARE = 0.25  # of the longest horizon; slower lags do not count for the domain
_NOTICEABLE, _RARE_SHARE = 0.05, 0.2  # of a feature's largest size; of the rows
_ROUNDING = 1e-3  # of a set point's size, as a register may round it


class RegimeRows(NamedTuple):
    """The rows of one regime, in order of time."""

    features: Singles
    readings: Singles  # without NaN
    last: Indices  # for each row, the last one that follows it without a break
    part: Indices  # the run, or the block of time, that it is from

    def pairs(self, count: int, longest_steps: int, random: np.random.Generator) -> tuple[Indices, Indices]:
        """Earlier and later rows, at distances that are spread evenly on a logarithmic scale."""
        earlier = random.integers(len(self.last), size=count)
        distance = np.exp(random.uniform(np.log(longest_steps / 40), np.log(3 * longest_steps), count))
        later = np.minimum(earlier + 1 + distance.astype(np.intp), self.last[earlier])
        unrelated = random.random(count) < _UNRELATED_SHARE
        return earlier, np.where(unrelated, random.integers(len(self.last), size=count), later)


def _differences(array: Singles, pairs: tuple[Indices, Indices]) -> Singles:
    return array[pairs[1]] - array[pairs[0]]


def _linear_fit(inputs: Singles, changes: Singles, tuning_inputs: Singles, tuning_changes: Singles) -> Floats:
    """Ridge regression, with each channel's best penalty on the tuning pairs; or zero, if that is as good."""
    wide = inputs.astype(float)
    gram, moments = wide.T @ wide / len(wide), wide.T @ changes / len(wide)
    fits = np.array([np.linalg.solve(gram + ridge * np.eye(len(gram)), moments) for ridge in _RIDGES])
    fits = np.concatenate([fits, np.zeros_like(fits[:1])])
    errors = np.array([np.mean((tuning_inputs @ fit - tuning_changes) ** 2, axis=0) for fit in fits])
    errors[-1] *= _WORTH
    return fits[np.argmin(errors, axis=0), :, np.arange(changes.shape[1])].T


class Weights(NamedTuple):
    """What gradient descent fits."""

    first: Singles
    first_bias: Singles
    second: Singles
    second_bias: Singles
    output: Singles
    output_bias: Singles
    linear: Singles
    traits: Singles  # (parts, TRAITS)


def _layers(weights: Weights, inputs: Singles) -> tuple[Singles, Singles, Singles]:
    """Both hidden layers, and the outputs as (rows, 1 + TRAITS, channels)."""
    lower = np.tanh(inputs @ weights.first + weights.first_bias)
    upper = np.tanh(lower @ weights.second + weights.second_bias)
    outputs = (upper @ weights.output + weights.output_bias).reshape(len(inputs), 1 + TRAITS, -1)
    outputs[:, 0] += inputs @ weights.linear
    return lower, upper, outputs


def pair_loss(weights: Weights, inputs: Singles, parts: Indices, changes: Singles) -> tuple[float, Weights]:
    """Huber's loss on the differences, and its gradient. `inputs` has the earlier rows, then the later."""
    lower, upper, outputs = _layers(weights, inputs)
    mix = np.column_stack([np.ones(len(parts), inputs.dtype), weights.traits[parts]])
    values = (mix[:, None] @ outputs)[:, 0]
    errors = values[len(changes) :] - values[: len(changes)] - changes
    slopes = errors.clip(-_ROBUST_BEYOND, _ROBUST_BEYOND)
    loss = float(np.sum(slopes * (errors - slopes / 2))) / len(changes)

    by_value = np.concatenate([-slopes, slopes]) / len(changes)
    by_output = (mix[:, :, None] * by_value[:, None]).reshape(len(inputs), -1)
    by_upper = by_output @ weights.output.T * (1 - upper**2)
    by_lower = by_upper @ weights.second.T * (1 - lower**2)
    by_traits = np.zeros_like(weights.traits)
    np.add.at(by_traits, parts, (outputs[:, 1:] @ by_value[:, :, None])[..., 0])
    return loss, Weights(
        first=inputs.T @ by_lower,
        first_bias=by_lower.sum(axis=0),
        second=lower.T @ by_upper,
        second_bias=by_upper.sum(axis=0),
        output=upper.T @ by_output,
        output_bias=by_output.sum(axis=0),
        linear=inputs.T @ by_value,
        traits=by_traits,
    )


def _network_fit(
    rows: RegimeRows, tuning: RegimeRows, longest_steps: int, updates: int, random: np.random.Generator
) -> Weights:
    """Adam with a falling learning rate. The network starts at zero, and stays there unless it helps."""
    inputs, outputs = rows.features.shape[1], rows.readings.shape[1]
    hidden = int(np.clip(np.sqrt(len(rows.last)) / 3, 24, 96))
    start = [
        random.normal(0, 0.7 / np.sqrt(inputs), (inputs, hidden)),
        random.normal(0, 0.5, hidden),
        random.normal(0, 1 / np.sqrt(hidden), (hidden, hidden)),
        np.zeros(hidden),
        np.zeros((hidden, (1 + TRAITS) * outputs)),
        np.zeros((1 + TRAITS) * outputs),
        np.zeros((inputs, outputs)),
        random.normal(0, 0.1, (rows.part.max() + 1, TRAITS)),
    ]
    flat = np.concatenate([part.ravel() for part in start]).astype(np.float32)
    views = np.split(flat, np.cumsum([part.size for part in start])[:-1])
    weights = Weights._make(view.reshape(part.shape) for view, part in zip(views, start, strict=True))

    def batch(source: RegimeRows, count: int) -> tuple[Singles, Indices, Singles]:
        pairs = source.pairs(count, longest_steps, random)
        both = np.concatenate(pairs)
        return source.features[both], source.part[both], _differences(source.readings, pairs)

    tuning_inputs, tuning_parts, tuning_changes = batch(tuning, _TUNING_PAIRS)

    def tuning_loss() -> float:
        typical = weights._replace(traits=weights.traits[rows.part].mean(axis=0, keepdims=True))
        return pair_loss(typical, tuning_inputs, 0 * tuning_parts, tuning_changes)[0]

    least_loss, best = tuning_loss(), flat.copy()
    mean, square = np.zeros_like(flat), np.zeros_like(flat)
    for update in range(1, updates + 1):
        gradient = np.concatenate(pair_loss(weights, *batch(rows, _BATCH_PAIRS))[1], axis=None)
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient**2 - square)
        rate = _LEARNING_RATE * min(update / 100, 1 - update / updates)
        flat -= rate * (mean / (np.sqrt(square) + 1e-8) + _WEIGHT_DECAY * flat)
        if (updates - update) % max(updates // _CHECKS, 1) == 0:
            loss = tuning_loss()
            if loss < _STILL_AS_GOOD * least_loss:
                least_loss, best = min(loss, least_loss), flat.copy()
    flat[:] = best
    fitted = _standardised(weights, rows.part)

    # A channel that only follows disturbances would otherwise get a response that is fitted to them.
    earlier, later = np.split(_layers(fitted, tuning_inputs)[2][:, 0], 2)
    helps = abs(later - earlier - tuning_changes).mean(axis=0) < _WORTH * abs(tuning_changes).mean(axis=0)
    kept = np.tile(helps, 1 + TRAITS)
    return fitted._replace(
        output=fitted.output * kept, output_bias=fitted.output_bias * kept, linear=fitted.linear * helps
    )


def _standardised(weights: Weights, parts: Indices) -> Weights:
    """The same network, with traits that have the mean 0 and the deviation 1 and are uncorrelated."""
    mean = weights.traits[parts].mean(axis=0)
    variances, directions = np.linalg.eigh(np.cov(weights.traits[parts].T) + 1e-9 * np.eye(TRAITS))
    mixing = np.eye(1 + TRAITS)
    mixing[0, 1:], mixing[1:, 1:] = mean, (directions * np.sqrt(variances)).T
    output, output_bias = (
        (mixing @ each.reshape(*each.shape[:-1], 1 + TRAITS, -1)).reshape(each.shape).astype(np.float32)
        for each in (weights.output, weights.output_bias)
    )
    traits = (weights.traits - mean) @ directions / np.sqrt(variances)
    return weights._replace(output=output, output_bias=output_bias, traits=traits)


def _domain(features: Singles, setpoints: int) -> tuple[Floats, Floats]:
    """The range of each feature, with a margin."""
    lags = features.reshape(len(features), -1, setpoints)
    low, high = lags.min(axis=0).astype(float), lags.max(axis=0).astype(float)
    margin = _MOTION_MARGIN * np.maximum(high, -low)
    margin[0] = _DOMAIN_MARGIN * (high[0] - low[0])
    margin += _ROUNDING * np.maximum(high[0], -low[0]) + 1e-9
    return (low - margin).ravel(), (high + margin).ravel()


def _rare_echoes(features: Singles, is_quick: Flags) -> Flags:
    """The slow lags of set points that stand still in this regime, if they are seldom away from zero.

    They echo the few runs that came from another regime, and a network would learn those runs by heart.
    """
    lags = features.reshape(len(features), len(is_quick), -1)
    stands = lags[:, 0].min(axis=0) == lags[:, 0].max(axis=0)
    sizes = np.abs(lags)
    is_rare = np.mean(sizes > _NOTICEABLE * sizes.max(axis=0), axis=0) < _RARE_SHARE
    return np.ravel(stands & is_rare & ~is_quick[:, None])


def _activity_weights(spread: Floats, setpoints: int) -> Floats:
    """Each activity is the RMS of some lags' differences, in their deviations; the quick lags first."""
    weights = np.zeros((len(spread) // setpoints, setpoints, ACTIVITIES))
    for activity, lags in enumerate(np.array_split(np.arange(1, len(weights)), ACTIVITIES)):
        weights[lags, :, activity] = 1 / max(len(lags), 1)
    return weights.reshape(-1, ACTIVITIES) / spread[:, None] ** 2


def fit_response(
    rows: RegimeRows, tuning: RegimeRows, layout: Layout, updates: int, random: np.random.Generator
) -> tuple[ResponseNetwork, Singles]:
    """A linear fit, then a network on what that leaves; and the traits of each part.

    `tuning` chooses the penalty and when to stop. The network's `trait_weights` are left at zero.
    """
    setpoints, longest_steps = len(layout.setpoints), layout.steps[-1]
    some = slice(None, None, len(rows.last) // _LINEAR_PAIRS + 1)
    centre = rows.features.mean(axis=0, dtype=float).astype(np.float32).astype(float)  # as it is stored
    low, high = _domain(np.concatenate([rows.features, tuning.features]), setpoints)
    # A feature that is seldom away from zero is scaled by its range, so that those rows are no outliers.
    spread = np.maximum(rows.features[some].std(axis=0, dtype=float), (high - low) / 12)
    is_quick = np.array([0.0, *layout.setpoint_lags_s]) <= _JUDGED_SHARE * layout.horizons_s[-1]
    divisor = np.where(_rare_echoes(rows.features[some], is_quick), np.inf, spread)
    sample = (rows.features[some] - centre) / divisor
    variances, directions = np.linalg.eigh(sample.T @ sample / len(sample))
    used = variances > 1e-8 if variances[-1] > 1e-8 else variances == variances[-1]
    whitening = directions[:, used] / np.sqrt(variances[used] + _LEAST_VARIANCE) / divisor[:, None]
    level = rows.readings.mean(axis=0, dtype=float)
    rows, tuning = (
        part._replace(
            features=(part.features - centre.astype(np.float32)) @ whitening.astype(np.float32),
            readings=part.readings - level.astype(np.float32),
        )
        for part in (rows, tuning)
    )

    pairs, tuning_pairs = (part.pairs(_LINEAR_PAIRS, longest_steps, random) for part in (rows, tuning))
    inputs, changes = _differences(rows.features, pairs), _differences(rows.readings, pairs)
    linear = _linear_fit(
        inputs,
        changes,
        _differences(tuning.features, tuning_pairs),
        _differences(tuning.readings, tuning_pairs),
    )
    scale = np.abs(changes - inputs @ linear).mean(axis=0)
    rows, tuning = (
        part._replace(
            readings=((part.readings - part.features @ linear) / (scale + 1e-12)).astype(np.float32)
        )
        for part in (rows, tuning)
    )
    weights = _network_fit(rows, tuning, longest_steps, updates, random)
    remainder = (rows.readings[some] - _layers(weights, rows.features[some])[2][:, 0]).mean(
        axis=0, dtype=float
    )
    output_scale = np.tile(scale, 1 + TRAITS)
    output_bias = weights.output_bias * output_scale
    output_bias[: len(level)] += level + remainder * scale
    network = ResponseNetwork(
        centre=centre,
        low=low,
        high=high,
        judged=np.repeat(is_quick, setpoints).astype(float),
        activity_weights=_activity_weights(spread, setpoints),
        linear=whitening @ (linear + weights.linear * scale),
        first=whitening @ weights.first,
        first_bias=weights.first_bias.astype(float),
        second=weights.second.astype(float),
        second_bias=weights.second_bias.astype(float),
        output=weights.output * output_scale,
        output_bias=output_bias,
        trait_weights=np.zeros((1 + len(layout.residual_lags_s), len(level))),
    )
    return network, weights.traits
