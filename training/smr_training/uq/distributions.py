"""The distributions of a study's inputs, and the correlations between them."""

import math
from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator
from scipy import stats
from scipy.sparse.csgraph import connected_components

from smr_edge.config.schema import Schema
from smr_edge.core.frame import Floats

_NEEDED_KEYS = {
    "normal": ("mean", "sigma"),
    "lognormal": ("median", "sigma"),
    "uniform": ("min", "max"),
    "loguniform": ("min", "max"),
    "triangular": ("min", "mode", "max"),
}
_SMALLEST_SHARE = 1e-15  # keeps a normal's quantile finite


class Distribution(Schema):
    """`min` and `max` truncate a normal or a lognormal. A lognormal's `sigma` is that of the log."""

    distribution: Literal["normal", "lognormal", "uniform", "loguniform", "triangular"]
    mean: float | None = None
    median: PositiveFloat | None = None
    mode: float | None = None
    sigma: PositiveFloat | None = None
    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        needed, given = _NEEDED_KEYS[self.distribution], self._given()
        if not {*needed} <= given.keys() <= {*needed, "min", "max"}:
            raise ValueError(f"a {self.distribution} distribution takes {', '.join(needed)}")
        low, high = given.get("min", -math.inf), given.get("max", math.inf)
        if low >= high:
            raise ValueError("min must be below max")
        if self.distribution == "loguniform" and low <= 0:
            raise ValueError("the min of a loguniform distribution must be above zero")
        for centre in given.keys() & {"mean", "median", "mode"}:
            if not low <= given[centre] <= high:
                raise ValueError(f"the {centre} lies outside min and max")
        return self

    def _given(self) -> dict[str, float]:
        return self.model_dump(exclude={"distribution"}, exclude_none=True)

    def quantile(self, share: Floats) -> Floats:
        """The values below which these shares of the distribution lie."""
        given = self._given()
        low, high = given.get("min", -math.inf), given.get("max", math.inf)
        if self.distribution == "uniform":
            return low + share * (high - low)
        if self.distribution == "loguniform":
            return stats.loguniform.ppf(share, low, high)
        if self.distribution == "triangular":
            return stats.triang.ppf(share, (given["mode"] - low) / (high - low), low, high - low)
        if self.distribution == "normal":
            whole = stats.norm(given["mean"], given["sigma"])
        else:
            whole = stats.lognorm(given["sigma"], scale=given["median"])
        below, up_to = whole.cdf([low, high])
        return whole.ppf(_inside_unit(below + share * (up_to - below))).clip(low, high)

    def __str__(self) -> str:
        given = self._given()
        truncated = "truncated " if self.sigma and given.keys() & {"min", "max"} else ""
        values = ", ".join(f"{key} {value:g}" for key, value in given.items())
        return f"{truncated}{self.distribution}: {values}"


def _inside_unit(shares: Floats) -> Floats:
    return np.clip(shares, _SMALLEST_SHARE, 1 - _SMALLEST_SHARE)


class Correlation(Schema):
    """Spearman's rank correlation of two inputs. It leaves the distribution of each as stated."""

    between: tuple[str, str]
    spearman: float = Field(gt=-1, lt=1)


class Copula:
    """A Gaussian copula: turns independent shares into shares with the stated rank correlations."""

    def __init__(self, names: Sequence[str], correlations: Sequence[Correlation]) -> None:
        """Raises ValueError if the correlations do not fit the names or each other."""
        matrix = np.eye(len(names))
        stated = set()
        for correlation in correlations:
            for name in correlation.between:
                if name not in names:
                    raise ValueError(f"correlations: {name} is not a sampled input")
            first, second = sorted(map(names.index, correlation.between))
            if first == second or (first, second) in stated:
                pair = " and ".join(correlation.between)
                raise ValueError(f"correlations: {pair} must be two inputs, and be paired only once")
            stated.add((first, second))
            # Normal variables with this linear correlation have the stated rank correlation.
            matrix[first, second] = matrix[second, first] = 2 * math.sin(math.pi * correlation.spearman / 6)
        try:
            self._factor = np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            raise ValueError(
                "correlations: no inputs can have all of these at once; a pair that is not listed has none"
            ) from None
        self._correlated = np.count_nonzero(matrix, axis=1) > 1
        # For each input, the number of its set of inputs that are linked by correlations.
        self.sets: list[int] = connected_components(matrix != 0, directed=False)[1].tolist()

    def __call__(self, shares: Floats) -> Floats:
        if not self._correlated.any():
            return shares
        normal = stats.norm.ppf(_inside_unit(shares)) @ self._factor.T
        return np.where(self._correlated, stats.norm.cdf(normal), shares)
