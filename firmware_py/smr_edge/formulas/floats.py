"""The functions of expressions for plain floats. Like numpy's, they give NaN or infinity and never raise."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np


def _never_raising(quick: Callable[..., float], like: np.ufunc) -> Callable[..., float]:
    def function(*operands: float) -> float:
        try:
            return quick(*operands)
        except (ArithmeticError, ValueError):
            with np.errstate(all="ignore"):
                return float(like(*operands))

    return function


def _divide_by_zero(dividend: float, zero: float) -> float:
    return dividend * math.copysign(math.inf, zero)


def _minimum(first: float, second: float) -> float:
    return first if first < second or math.isnan(first) else second


def _maximum(first: float, second: float) -> float:
    return first if first > second or math.isnan(first) else second


ELEMENTARY = ("sqrt", "exp", "log", "sin", "cos")
FOR_FLOATS: dict[str, Any] = {
    "abs": abs,
    "min": _minimum,
    "max": _maximum,
    "isfinite": math.isfinite,
    "nan": math.nan,
    "divide": _divide_by_zero,
    "power": _never_raising(math.pow, np.power),
} | {name: _never_raising(getattr(math, name), getattr(np, name)) for name in ELEMENTARY}
