"""The classifier's causal features. Every array has a leading axis of runs, which is 1 on the box."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.frame import Floats, constant
from smr_edge.core.state import Saved, Stateful

Singles = NDArray[np.float32]
Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]

BRIDGED_PERIODS = 3  # a channel that drops out for no longer keeps its last means
LARGEST_READING = 1e30  # historians write 3.4e38 for "no value"
_LARGEST_READING = constant(LARGEST_READING)
_LINEAR_SCALES = constant(5.0)  # the gate sees deviations undistorted up to about this many scales
# The network's blocks of features, as sums of the four means.
_BLOCKS = np.array(
    [
        [1.0, 0, 0, 0],  # levels: the first and third mean
        [0, 0, 1, 0],
        [1, -1, 0, 0],  # rates: each mean minus the next
        [0, 1, -1, 0],
        [0, 0, 1, -1],
        [1, 0, 0, 0],  # the levels again, which become cross-channel residuals
        [0, 0, 1, 0],
    ]
)


class RunningMeans(Stateful):
    """Exponential means of every channel at several time constants.

    Each mean is divided by the weight it has gathered. So it needs no starting value, skips missing
    readings, and after a long gap is the same as after a fresh start.
    """

    means: Annotated[Floats, Saved("means")]
    weights: Annotated[Floats, Saved("weights")]
    ages_s: Annotated[Floats, Saved("ages_s")]  # since each channel was last read

    def __init__(self, time_constants_s: Sequence[float], period_s: float, runs: int, channels: int) -> None:
        self._rates_per_s = -1 / np.array(time_constants_s)[:, None]
        self._bridged_s = constant(BRIDGED_PERIODS * period_s)
        # The share of each weight that is left after a step. The steps are nearly always the same.
        self._kept, self._kept_for = np.zeros(0), b""
        self._share = -np.expm1(period_s * self._rates_per_s) * np.ones((1, 1, channels))
        self.means = np.zeros((runs, len(time_constants_s), channels))
        self.weights = np.zeros_like(self.means)
        self.ages_s = np.full((runs, channels), np.inf)

    def step(self, values: Floats, steps_s: Floats) -> tuple[Floats, Mask]:
        """Advance the first `len(values)` runs. Returns a view of their means, and the missing channels."""
        means, weights, ages_s = self.means, self.weights, self.ages_s
        if (runs := len(values)) < len(means):
            means, weights, ages_s = means[:runs], weights[:runs], ages_s[:runs]
        present = abs(values) < _LARGEST_READING
        if (key := steps_s.tobytes()) != self._kept_for:
            self._kept_for = key
            self._kept = np.exp(steps_s[:, None, None] * self._rates_per_s).repeat(values.shape[1], axis=2)
        weights *= self._kept
        if np.count_nonzero(present) == present.size:
            weights += self._share
            gains = self._share / weights
            ages_s.fill(0.0)
        else:
            shares, values = self._share * present[:, None], np.where(present, values, 0.0)
            weights += shares
            gains = shares / (weights + 1e-300)
            ages_s += steps_s[:, None]
            ages_s[present] = 0.0
        means += gains * (values[:, None] - means)
        return means, ages_s > self._bridged_s


def patterns_of(missing: Mask) -> Iterator[tuple[Rows, Rows]]:
    """Group the incomplete rows by how many channels they lack, so that a group is solved at once.

    Yields each group's rows, and for each row the indices of its missing channels.
    """
    if not np.count_nonzero(missing):
        return
    if len(missing) == 1:
        rows, channels = missing.nonzero()
        yield rows[:1], channels[None]
        return
    counts = missing.sum(axis=1)
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)
        yield rows, np.nonzero(missing[rows])[1].reshape(-1, count)


def remembering_one_row(solve: Callable[[Rows], Floats]) -> Callable[[Rows], Floats]:
    """Wrap a function of the channels that `patterns_of` yields, so that it remembers a lone row's answer.

    On a box, the same sensor may be missing for months.
    """

    @lru_cache(maxsize=1)
    def for_one_row(channels: tuple[int, ...]) -> Floats:
        return solve(np.array([channels]))

    return lambda channels: (
        for_one_row(tuple(channels[0].tolist())) if len(channels) == 1 else solve(channels)
    )


@dataclass(frozen=True)
class FeatureMap:
    """Turns the four means of each channel into features. The reference is learned, not a run's start."""

    reference: Floats  # a typical healthy reading
    scale: Floats  # the noise that the model is to withstand
    fine_scale: Floats  # the noise that the training table has
    whitening: Floats  # shows how far each channel is from what the others imply

    @cached_property
    def _block_scales(self) -> Floats:
        """The fastest rate is in units of `fine_scale`."""
        scales = np.ones((1, len(_BLOCKS), len(self.scale)))
        scales[:, 2] = self.scale / self.fine_scale
        return scales

    @cached_property
    def _implied_by_others(self) -> Callable[[Rows], Floats]:
        """For each row's missing channels, the weights of the other channels in their likeliest levels."""
        precision = self.whitening @ self.whitening

        def solve(channels: Rows) -> Floats:
            among = precision[channels[:, :, None], channels[:, None]]
            return np.asarray(-np.linalg.solve(among, precision[channels]), float)

        return remembering_one_row(solve)

    def deviations(self, means: Floats) -> Floats:
        """How far each mean is from the healthy reference, in units of `scale`."""
        return (means - self.reference) / self.scale

    def for_network(self, deviations: Floats, missing: Mask) -> Singles:
        """Levels, rates and cross-channel residuals, compressed so that no channel swamps the rest."""
        blocks = _BLOCKS @ deviations
        blocks *= self._block_scales
        levels = blocks[:, 5:]
        if np.count_nonzero(missing):
            blocks *= ~missing[:, None]
            for rows, channels in patterns_of(missing):
                levels[rows[:, None], :, channels] = self._implied_by_others(channels) @ levels[rows].mT
        blocks[:, 5:] = levels @ self.whitening
        return np.arcsinh(blocks).astype(np.float32).reshape(len(blocks), -1)

    def for_gate(self, deviations: Floats) -> Floats:
        """The gate's features: the first and third mean of each channel, with large values compressed."""
        return _LINEAR_SCALES * np.arcsinh(deviations[:, ::2] / _LINEAR_SCALES).reshape(len(deviations), -1)


def side_by_side(runs: Sequence[Rows]) -> Iterator[Rows]:
    """The first row of every run, then the second, and so on. The longest runs come first in each."""
    ordered = sorted(runs, key=len, reverse=True)
    rows = np.concatenate(ordered)
    lengths = np.array([len(run) for run in ordered])
    starts = np.cumsum(lengths) - lengths
    for step, active in enumerate(np.searchsorted(-lengths, -np.arange(lengths[0]))):
        yield rows[starts[:active] + step]


def steps_of(times_s: Floats, runs: Sequence[Rows], period_s: float) -> Floats:
    """The time since the row before. A run's first row counts as one period."""
    steps_s = np.full(len(times_s), period_s)
    for rows in runs:
        steps_s[rows[1:]] = np.diff(times_s[rows])
    return steps_s
