"""Choosing the scale on which each column is learned."""

from typing import Literal

import numpy as np
from scipy.stats import skew

from smr_edge.core.frame import Floats
from smr_edge.margins.surrogate import Axis

Warp = Literal["linear", "log", "asinh"]
_WIDE = 10.0  # the ratio from which a column counts as spanning decades


def standard_axis(values: Floats, warp: Warp = "linear", knee: float = 1.0) -> Axis:
    """The axis that gives the warped values a mean of 0 and a standard deviation of 1."""
    warped = Axis(warp=warp, knee=knee).forward(values)
    # Rounding gives a constant column a tiny deviation, which must not be blown up.
    scale = float(warped.std()) if np.ptp(warped) else abs(float(warped[0])) or 1.0
    return Axis(warp=warp, knee=knee, centre=float(warped.mean()), scale=scale)


def choose_axis(values: Floats) -> Axis:
    """A logarithmic axis if the column spans decades and is more evenly spread on one; else a linear one."""
    linear = standard_axis(values)
    sizes = np.abs(values[values != 0])
    if not np.ptp(values) or sizes.max() < _WIDE * sizes.min():
        return linear
    if values.min() > 0:
        logarithmic = standard_axis(values, "log")
        return min(linear, logarithmic, key=lambda axis: abs(skew(axis.forward(values))))
    # With zeros or both signs, asinh stands in for the logarithm if a few values dwarf the rest.
    small, middle, large = np.quantile(sizes, [0.05, 0.5, 0.95])
    return standard_axis(values, "asinh", float(small)) if large > _WIDE * middle else linear
