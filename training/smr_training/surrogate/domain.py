"""The domain of a surrogate: the inputs that are like those it was trained on."""

from typing import NamedTuple

import numpy as np
from scipy.stats import norm

from smr_edge.core.frame import Floats
from smr_edge.margins.surrogate import Axis, distances_to
from smr_training.surrogate.problem import Problem

_LANDMARKS = 400
_LANDMARK_ROWS = 20_000
_LEAST_SLACK, _MOST_SLACK = 0.03, 0.25  # beyond the training rows, as shares of an input's range
_TAIL_ROWS = 5
_BEYOND_EVEN_SIGMAS = 2.0  # evenly spread values end at 1.73 standard deviations
_NORMAL_SHARE_OUTSIDE = 0.005  # of new rows, for all normally distributed inputs together
_REACH_SLACK = 1.5


class Domain(NamedTuple):
    """A range for each input, and the distance from the nearest landmark that a row must keep within."""

    low: tuple[float, ...]
    high: tuple[float, ...]
    landmarks: Floats
    reach: float


def domain_of(problem: Problem) -> Domain:
    """Outline the training rows, with room for new rows from the same distribution."""
    samples, seed = problem.samples, problem.options.seed
    ranges = [
        (0.0, len(samples.categories[name]) - 1.0)
        if name in samples.categories
        else _range(values, axis, problem)
        for name, values, axis in zip(samples.inputs, samples.x.T, problem.axes, strict=True)
    ]
    low, high = zip(*ranges, strict=True)
    landmarks = _landmarks(problem.x, seed)
    # A new group may be as far from the data as the groups that were left out, except the farthest 2 %.
    left_out = [
        distances_to(_landmarks(problem.x[kept], seed), problem.x[left]) for kept, left in problem.splits()
    ]
    farthest = max(distances_to(landmarks, problem.x).max(), np.quantile(np.concatenate(left_out), 0.98), 0.1)
    return Domain(low, high, landmarks, _REACH_SLACK * float(farthest))


def _range(values: Floats, axis: Axis, problem: Problem) -> tuple[float, float]:
    ranked = np.sort(axis.forward(values))
    ends = np.array([-_upper_end(-ranked[::-1], problem), _upper_end(ranked, problem)])
    low, high = axis.back(ends)
    # A constant input may differ by rounding only.
    least, most = values.min(), values.max()
    return float(min(low, least - 1e-9 * abs(least))), float(max(high, most + 1e-9 * abs(most)))


def _upper_end(ranked: Floats, problem: Problem) -> float:
    """Where the domain ends, above sorted values with a mean of 0 and a standard deviation of 1.

    Values that stop at a sharp edge get little room. Where they thin out, the next draw from the same
    distribution may lie well beyond the largest so far.
    """
    largest, span = ranked[-1], ranked[-1] - ranked[0]
    mean_excess = ranked[-_TAIL_ROWS:].mean() - ranked[-_TAIL_ROWS - 1]
    excess_if_even = (_TAIL_ROWS + 1) / 2 * span / len(ranked)
    end = largest + _LEAST_SLACK * span + 2 * max(mean_excess - excess_if_even, 0.0)
    # A few values measure a tail poorly. One that could be a normal distribution's gets that one's room.
    expected_beyond = problem.group_count * norm.sf(largest)
    if largest > _BEYOND_EVEN_SIGMAS and expected_beyond < _TAIL_ROWS:
        end = max(end, norm.isf(_NORMAL_SHARE_OUTSIDE / (2 * len(problem.axes))))
    return float(min(end, largest + _MOST_SLACK * span))


def _landmarks(x: Floats, seed: int) -> Floats:
    """Rows that are spread over all of the data: each is the farthest from those before it."""
    x = x[np.random.default_rng(seed).permutation(len(x))[:_LANDMARK_ROWS]]
    chosen, squares = [0], np.full(len(x), np.inf)
    while len(chosen) < _LANDMARKS:
        squares = np.minimum(squares, np.square(x - x[chosen[-1]]).sum(1))
        if not squares.any():
            break
        chosen.append(int(squares.argmax()))
    return x[chosen]
