"""A margin's model over fixed random samples, turned into a 95/95 bound that is quick to look up."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np

from smr_edge.config.margins import Uncertain
from smr_edge.core.frame import Floats
from smr_edge.margins.wilks import wilks_rank


class Quantity(NamedTuple):
    """An input of the margins' models."""

    step: float | None  # between lattice points; None where it is a share of the plant's highest value
    signal: str  # whose measurement error it shares


QUANTITIES = {
    "heat": Quantity(4.0, "power"),  # % of rated power
    "prior_power": Quantity(8.0, "power"),  # % of rated power
    "pressure": Quantity(0.5, "pressure"),  # MPa
    "flow": Quantity(None, "flow"),  # kg/s
    "inlet": Quantity(5.0, "inlet"),  # K
    "outlet": Quantity(10.0, "outlet"),  # K
}
_POINTS_KEPT = 20_000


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


class MarginModel(Protocol):
    """The physics of one margin."""

    quantities: tuple[str, ...]
    allowance: float  # added to the bound

    def __call__(self, core: Mapping[str, Floats]) -> Sampled:
        """The load for each sample of the core's quantities."""

    def why_too_hopeful(self, core: Mapping[str, float]) -> str | None:
        """Why the load may be too low in this exact state, for ranges too narrow to judge on the lattice."""


class Load(NamedTuple):
    """A model's best estimate and 95/95 bound in one state of the core. Both are NaN outside its domain."""

    estimate: float
    bound: float
    why: str | None  # None unless the model is out of its domain


class Lattice:
    """Samples the model at the lattice points that the plant comes near, and interpolates between them.

    The points are a pure function of the configuration, so what is cached never changes a result.
    """

    def __init__(self, model: MarginModel, steps: Mapping[str, float], errors: Mapping[str, Floats]) -> None:
        self._model = model
        self._axes = [(name, steps[name]) for name in model.quantities]
        self._errors = errors
        self._rank = wilks_rank(len(errors["power"]) - 1)
        self._point = lru_cache(_POINTS_KEPT)(self._sample)

    def __call__(self, core: Mapping[str, float]) -> Load:
        """Interpolate within the simplex around the state, which has fewer corners than the cube.

        The walk starts at the cube's lowest corner. It steps along one axis at a time, first along the
        axis on which the state lies furthest across the cube.
        """
        corner, shares = [], []
        for axis, (name, step) in enumerate(self._axes):
            index, share = divmod(core[name] / step, 1.0)
            corner.append(index)
            shares.append((share, axis))
        shares.sort(reverse=True)
        previous = self._point(*corner)
        estimate, bound = previous.estimate, previous.bound
        for share, axis in shares:
            if previous.why is not None or share == 0:
                break
            corner[axis] += 1
            following = self._point(*corner)
            estimate += share * (following.estimate - previous.estimate)
            bound += share * (following.bound - previous.bound)
            previous = following
        return Load(estimate, bound, previous.why)

    def _sample(self, *corner: float) -> Load:
        """Run the model's samples at one lattice point, given by its index on each axis."""
        core = {
            name: index * step + self._errors[QUANTITIES[name].signal]
            for index, (name, step) in zip(corner, self._axes, strict=True)
        }
        with np.errstate(all="ignore"):
            loads, why = self._model(core)
        # NaN sorts last, so a sample outside the domain counts as the worst.
        estimate, bound = float(loads[0]), float(np.sort(loads[1:])[-self._rank])
        if not math.isfinite(estimate + bound):
            return Load(math.nan, math.nan, why or "the model gives no number")
        return Load(estimate, bound + self._model.allowance, None)
