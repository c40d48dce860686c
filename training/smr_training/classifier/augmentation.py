"""Data augmentation: training rows with noise, failed sensors and restarts, as a box would meet them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from smr_edge.core.frame import Floats
from smr_edge.diagnosis.recognition.features import (
    FeatureMap,
    Mask,
    Rows,
    RunningMeans,
    side_by_side,
    steps_of,
)
from smr_edge.diagnosis.recognition.streams import MOST_MISSING_SHARE
from smr_training.classifier.recipe import Recipe
from smr_training.classifier.runs import LabelledRuns

# Shares of the pieces of runs.
_NOISY_SHARE = 0.6
_FAILING_SHARE = 0.4
_STEADY_START_SHARE = 0.5
_WILD_SHARE = 0.1
# Shares of the examples.
_MISSING_SHARE = 0.2
_FALSE_READING_SHARE = 0.25

_CALIBRATION_SCALES = 2.0
_TIME_CONSTANTS_BETWEEN_RESTARTS = 14
_NEAR_CHANGE_S = 30.0
_OPENING_S = 10.0
_RESTART_S = 1e12  # a step so long that the smoother forgets everything


class Examples(NamedTuple):
    """Rows as the smoother's means, so that each can be learned from without the rows before it.

    `means` has the shape (rows, time constants, channels), and `missing` (rows, channels).
    """

    means: Floats
    missing: Mask
    labels: Rows

    def at(self, rows: Rows | Mask) -> "Examples":
        return Examples(self.means[rows], self.missing[rows], self.labels[rows])


def joined(parts: Sequence[Examples]) -> Examples:
    return Examples._make(np.concatenate(arrays) for arrays in zip(*parts, strict=True))


def balanced_rows(data: LabelledRuns, count: int, rng: np.random.Generator) -> Rows:
    """Draw labelled rows, each class in proportion to the square root of its size.

    Equal shares would raise false alarms. The rows around a change of label count for more: they are
    few, and they decide the delay.
    """
    weights = np.ones(len(data.labels))
    changes = np.concatenate([rows[1:][np.diff(data.labels[rows]) != 0] for rows in data.runs])
    near = max(3, round(_NEAR_CHANGE_S / max(data.period_s, 1)))
    around_changes = changes[:, None] + np.arange(-near, near + 8)
    weights[around_changes.clip(0, len(weights) - 1)] = 3
    _favour_quiet_runs(data, weights)
    members = [np.flatnonzero(data.labels == label) for label in np.unique(data.labels[data.labels >= 0])]
    shares = np.sqrt([len(rows) for rows in members])
    drawn = [
        rng.choice(rows, 1 + int(count * share), p=weights[rows] / weights[rows].sum())
        for rows, share in zip(members, shares / shares.sum(), strict=True)
    ]
    return np.concatenate(drawn)


def _favour_quiet_runs(data: LabelledRuns, weights: Floats) -> None:
    """Raise the weight of runs without a fault.

    If nearly every run ends in a fault, a long healthy spell would otherwise count as a sign of one.
    """
    healthy, quiet = data.is_healthy, np.zeros(len(weights), dtype=bool)
    for rows in data.runs:
        quiet[rows] = healthy[rows].all()
    if quiet.any():
        weights[quiet] *= max(1, 0.5 * weights[healthy & ~quiet].sum() / weights[quiet].sum())


def with_other_severities(
    examples: Examples, features: FeatureMap, faults: Mask, spread: float, rng: np.random.Generator
) -> Examples:
    """Make some of the `faults` a little milder or worse, so that a class is its pattern and not its size."""
    log_factors = spread * rng.standard_normal(len(faults))
    is_scaled = faults & (rng.random(len(faults)) < 0.5)
    factors = np.exp(log_factors * is_scaled)
    return examples._replace(
        means=features.reference + factors[:, None, None] * (examples.means - features.reference)
    )


def with_false_readings(
    examples: Examples, scale: Floats, time_constants_s: Sequence[float], rng: np.random.Generator
) -> Examples:
    """Add a small calibration error to every channel, so that no plant can be told by its errors.

    In some examples one channel has also stepped, drifted or turned noisy, by 3 to 3,000 times its noise.
    """
    count, _, channels = examples.means.shape
    errors = np.repeat(
        _CALIBRATION_SCALES * rng.standard_normal((count, 1, channels)), len(time_constants_s), axis=1
    )
    rows = np.flatnonzero(rng.random(count) < _FALSE_READING_SHARE)
    ages = 10 ** rng.uniform(0, 3, (len(rows), 1)) / time_constants_s
    step = -np.expm1(-ages)
    noise = rng.standard_normal(ages.shape) * np.sqrt(
        0.1 * min(time_constants_s) / np.array(time_constants_s)
    )
    drift = 1 - step / ages
    kinds = rng.choice(3, (len(rows), 1), p=[0.7, 0.15, 0.15])
    shapes = np.choose(kinds, [step, drift, noise])
    sizes = rng.choice([-3, 3], (len(rows), 1)) * 10 ** rng.uniform(0, 3, (len(rows), 1))
    errors[rows, :, rng.integers(channels, size=len(rows))] += sizes * shapes
    return examples._replace(means=examples.means + errors * scale)


def with_swapped_slow_means(examples: Examples, rng: np.random.Generator) -> Examples:
    """Give half the examples the slow means of another, so that the class must show in the present."""
    means, count = examples.means.copy(), len(examples.labels)
    rows = np.flatnonzero(rng.random(count) < 0.5)
    older = np.arange(means.shape[1]) >= rng.integers(1, means.shape[1], (len(rows), 1))
    means[rows] = np.where(older[:, :, None], means[rng.integers(count, size=len(rows))], means[rows])
    return examples._replace(means=means)


def with_noise(values: Floats, share: float | Floats, rng: np.random.Generator) -> Floats:
    return values * (1 + share * rng.standard_normal(values.shape, dtype=np.float32))


def with_dropouts(examples: Examples, rng: np.random.Generator) -> Examples:
    """Take one channel, or now and then several, from some of the examples."""
    count, channels = examples.missing.shape
    most = max(1, int(MOST_MISSING_SHARE * channels))
    lost = np.where(rng.random(count) < 0.7, 1, rng.integers(1, most + 1, count))
    lost *= (rng.random(count) < _MISSING_SHARE) & (channels > 1)
    missing = examples.missing.copy()
    for turn in range(most):
        rows = np.flatnonzero(lost > turn)
        missing[rows, rng.integers(channels, size=len(rows))] = True
    return examples._replace(missing=missing)


def smoothed_examples(
    data: LabelledRuns,
    rows: Rows,
    time_constants_s: Sequence[float],
    recipe: Recipe,
    rng: np.random.Generator,
    failing: bool = False,
) -> Examples:
    """Stream a disturbed copy of the runs through the box's smoother, and keep its state at `rows`."""
    pieces = data.pieces
    values = _disturbed(data, pieces, recipe, rng, failing)
    steps_s = steps_of(data.times_s, pieces, data.period_s)
    restart_probability = data.period_s / (_TIME_CONSTANTS_BETWEEN_RESTARTS * max(time_constants_s))
    steps_s[rng.random(len(steps_s)) < restart_probability] = _RESTART_S
    smoother = RunningMeans(time_constants_s, data.period_s, len(pieces), values.shape[1])
    opening_rows = math.ceil(_OPENING_S / data.period_s)
    opening = np.array([values[piece[:opening_rows]].mean(axis=0) for piece in pieces])
    _start_some_steady(smoother, opening, time_constants_s, rng)

    distinct, repeats = np.unique(rows, return_inverse=True)
    slots = np.full(len(values), -1)
    slots[distinct] = np.arange(len(distinct))
    means = np.empty((len(distinct), *smoother.means.shape[1:]))
    missing = np.empty((len(distinct), values.shape[1]), dtype=bool)
    for step in side_by_side(pieces):
        now, gone = smoother.step(values[step], steps_s[step])
        wanted = np.flatnonzero(slots[step] >= 0)
        means[slots[step[wanted]]], missing[slots[step[wanted]]] = now[wanted], gone[wanted]
    return Examples(means[repeats], missing[repeats], data.labels[rows])


def _disturbed(
    data: LabelledRuns, pieces: Sequence[Rows], recipe: Recipe, rng: np.random.Generator, failing: bool
) -> Floats:
    """A copy of the readings with noise and, if `failing`, with wrong scans and stuck channels."""
    values = data.values.copy()
    for rows in pieces:
        if recipe.noise_share and rng.random() < _NOISY_SHARE:
            values[rows] = with_noise(values[rows], recipe.noise_share * rng.uniform(0.4, 1.2), rng)
        if failing and rng.random() < _WILD_SHARE:  # one scan is wrong, in some channels or in all
            hit = np.flatnonzero(rng.random(values.shape[1]) < rng.choice([0.05, 0.3, 1]))
            values[rng.choice(rows), hit] = data.values[rng.integers(len(values)), hit]
        while failing and values.shape[1] > 2 and rng.random() < _FAILING_SHARE:
            channel = rng.integers(values.shape[1])
            onset = rng.integers(len(rows))
            sticks_midway = rng.random() < 0.4
            failed = rows[onset:] if sticks_midway else rows
            values[failed, channel] = data.values[failed[0], channel]
    return values


def _start_some_steady(
    smoother: RunningMeans,
    opening: Floats,
    time_constants_s: Sequence[float],
    rng: np.random.Generator,
) -> None:
    """Give some pieces a steady past, so that how full the memory is says nothing about the class."""
    past_s = rng.exponential(max(time_constants_s), len(opening))
    past_s *= rng.random(len(opening)) < _STEADY_START_SHARE
    smoother.means[:] = np.nan_to_num(opening)[:, None]
    smoother.weights[:] = (
        -np.expm1(-past_s[:, None] / time_constants_s)[:, :, None] * np.isfinite(opening)[:, None]
    )
