"""Fixed random samples of what is uncertain, and the 95/95 bound of a model's results for them."""

import math
from typing import NamedTuple

import numpy as np

from smr_edge.config.margins import Uncertain
from smr_edge.core.findings import Direction
from smr_edge.core.frame import Floats
from smr_edge.margins.surrogate import Z_95, Surrogate
from smr_edge.margins.wilks import wilks_rank


class Draws:
    """Independent normal samples. The first of each is its mean, and gives the best estimate."""

    def __init__(self, samples: int, seed: int) -> None:
        self.samples = samples
        self._random = np.random.default_rng(seed)

    def standard(self) -> Floats:
        """New samples of a standard normal distribution, cut off at three sigma."""
        return np.concatenate([[0.0], self._random.standard_normal(self.samples).clip(-3, 3)])

    def of(self, quantity: Uncertain) -> Floats:
        """New samples of an uncertain figure."""
        return quantity.value + quantity.sigma * self.standard()


class Sampled(NamedTuple):
    """A model's results, one for each sample."""

    loads: Floats  # higher is nearer the limit; NaN where the model is out of its domain
    why: str | None = None  # what is out of the domain


class Load(NamedTuple):
    """A model's best estimate and 95/95 bound in one state. Both are NaN outside its domain."""

    estimate: float
    bound: float
    why: str | None  # None unless the model is out of its domain


def bound_of(sampled: Sampled, allowance: float) -> Load:
    """The first sample as the estimate, and Wilks' bound of the others plus `allowance`."""
    loads, why = sampled
    # NaN sorts last, so a sample without a finite result counts as the worst.
    ordered = np.sort(np.where(np.isfinite(loads[1:]), loads[1:], np.nan))
    estimate, bound = float(loads[0]), float(ordered[-wilks_rank(len(ordered))])
    if not math.isfinite(estimate + bound):
        return Load(math.nan, math.nan, why or "the model gives no number")
    return Load(estimate, bound + allowance, None)


class SurrogateSampler:
    """A surrogate's predictions, each with a random sample of the surrogate's own error."""

    def __init__(self, surrogate: Surrogate, draws: Draws, direction: Direction) -> None:
        self._surrogate, self._direction = surrogate, direction
        self._standard_errors = draws.standard()

    def estimates(self, rows: Floats) -> Floats:
        """The prediction for each row, or NaN outside the domain."""
        return np.where(self._surrogate.outside(rows), np.nan, self._surrogate.mean(rows))

    def sample(self, rows: Floats) -> Sampled:
        """The same with errors added. Their size is that of the first row's interval, on the limit's side."""
        surrogate = self._surrogate
        best = surrogate.predict(rows[:1])
        half_width = best.upper - best.mean if self._direction == "at_most" else best.mean - best.lower
        values = surrogate.mean(rows) + self._standard_errors * (half_width / Z_95)
        outside = surrogate.outside(rows)
        values[outside] = np.nan
        return Sampled(values, surrogate.why_outside(rows[outside][0]) if outside.any() else None)
