"""Choosing the scale on which each column is learned, and the domain that the rows cover."""

from typing import Literal

import numpy as np
from scipy.stats import skew

from smr_edge.core.frame import Floats
from smr_edge.margins.surrogate import Axis

Warp = Literal["linear", "log", "asinh"]
_WIDE = 10.0  # the ratio from which a column counts as spanning decades
_LANDMARKS = 400
_LANDMARK_ROWS = 20_000


def standard_axis(values: Floats, warp: Warp = "linear", knee: float = 1.0) -> Axis:
    warped = Axis(warp=warp, knee=knee).forward(values)
    # Rounding gives a constant column a tiny deviation, which must not be blown up.
    scale = float(warped.std()) if np.ptp(warped) else abs(float(warped[0])) or 1.0
    return Axis(warp=warp, knee=knee, centre=float(warped.mean()), scale=scale)


def choose_axis(values: Floats) -> Axis:
    """A logarithm if the column spans decades and is more evenly spread on one."""
    linear = standard_axis(values)
    sizes = np.abs(values[values != 0])
    if not np.ptp(values) or sizes.max() < _WIDE * sizes.min():
        return linear
    if values.min() > 0:
        logarithmic = standard_axis(values, "log")
        return min(linear, logarithmic, key=lambda axis: abs(skew(axis.forward(values))))
    small, middle, large = np.quantile(sizes, [0.05, 0.5, 0.95])
    return standard_axis(values, "asinh", float(small)) if large > _WIDE * middle else linear


def landmarks_of(x: Floats, seed: int) -> Floats:
    """Rows that are spread over all of the data: each is the farthest from those before it."""
    x = x[np.random.default_rng(seed).permutation(len(x))[:_LANDMARK_ROWS]]
    chosen, squares = [0], np.full(len(x), np.inf)
    while len(chosen) < _LANDMARKS:
        squares = np.minimum(squares, np.square(x - x[chosen[-1]]).sum(1))
        if not squares.any():
            break
        chosen.append(int(squares.argmax()))
    return x[chosen]
