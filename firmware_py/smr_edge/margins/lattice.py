"""The water-core margins' bounds, kept on a lattice of core states so that they are quick to look up."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np

from smr_edge.core.frame import Floats
from smr_edge.margins.sampling import Load, Sampled, bound_of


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


class CoreModel(Protocol):
    """The physics of one margin."""

    quantities: tuple[str, ...]
    allowance: float  # added to the bound

    def __call__(self, core: Mapping[str, Floats]) -> Sampled:
        """The load for each sample of the core's quantities."""

    def why_too_hopeful(self, core: Mapping[str, float]) -> str | None:
        """Why the load may be too low in this exact state, for ranges too narrow to judge on the lattice."""


class Lattice:
    """Samples the model at the lattice points that the plant comes near, and interpolates between them.

    The points are a pure function of the configuration, so what is cached never changes a result.
    """

    def __init__(self, model: CoreModel, steps: Mapping[str, float], errors: Mapping[str, Floats]) -> None:
        self._model = model
        self._axes = [(axis, name, steps[name]) for axis, name in enumerate(model.quantities)]
        self._errors = errors
        self._point = lru_cache(_POINTS_KEPT)(self._sample)

    def __call__(self, core: Mapping[str, float]) -> Load:
        """Interpolate within the simplex around the state, which has fewer corners than the cube.

        The walk starts at the cube's lowest corner. It steps along one axis at a time, first along the
        axis on which the state lies furthest across the cube.
        """
        corner, shares = [], []
        for axis, name, step in self._axes:
            index, share = divmod(core[name] / step, 1.0)
            corner.append(index)
            shares.append((share, axis))
        shares.sort(reverse=True)
        estimate, bound, why = self._point(*corner)
        last_estimate, last_bound = estimate, bound
        for share, axis in shares:
            if why is not None or share == 0.0:
                break
            corner[axis] += 1.0
            next_estimate, next_bound, why = self._point(*corner)
            estimate += share * (next_estimate - last_estimate)
            bound += share * (next_bound - last_bound)
            last_estimate, last_bound = next_estimate, next_bound
        return Load(estimate, bound, why)

    def _sample(self, *corner: float) -> Load:
        """Run the model's samples at one lattice point, given by its index on each axis."""
        core = {
            name: index * step + self._errors[QUANTITIES[name].signal]
            for index, (_, name, step) in zip(corner, self._axes, strict=True)
        }
        with np.errstate(all="ignore"):
            return bound_of(self._model(core), self._model.allowance)
