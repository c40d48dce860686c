"""A regression bundle on the box: a mean, a 95 % interval, and whether the inputs are in its domain."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeFloat, PositiveFloat

from smr_edge.bundles.bundle import Bundle
from smr_edge.config.schema import Schema
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.margins.gaussian import squared_distances
from smr_edge.margins.regressors import REGRESSORS, Method
from smr_edge.tables.table import Table

Flags = NDArray[np.bool_]
Z_95 = 1.959964  # standard deviations in half of a 95 % interval
_CHUNK_ROWS = 512  # keeps a chunk's kernel matrix in the processor's cache


class Axis(Schema):
    """How a column is warped and then standardised. `asinh` is a logarithm that allows zero and signs."""

    warp: Literal["linear", "log", "asinh"] = "linear"
    knee: PositiveFloat = 1.0  # where `asinh` turns from linear to logarithmic
    centre: float = 0.0
    scale: PositiveFloat = 1.0

    def forward(self, values: Floats) -> Floats:
        """NaN where the logarithm does not exist."""
        if self.warp == "log":
            values = np.log(np.where(values > 0, values, np.nan))
        elif self.warp == "asinh":
            values = np.arcsinh(values / self.knee)
        return (values - self.centre) / self.scale

    def back(self, standard: Floats) -> Floats:
        values = standard * self.scale + self.centre
        if self.warp == "linear":
            return values
        with np.errstate(over="ignore"):
            return np.exp(values) if self.warp == "log" else np.sinh(values) * self.knee


class Settings(Schema):
    """The `settings` of a surrogate's manifest."""

    target: str
    unit: str | None = None
    method: Method
    axes: tuple[Axis, ...]  # one for each input
    target_axis: Axis
    baseline: int | None = None  # the input that holds the prediction to be corrected
    residual_axis: Axis = Axis()  # standardises what the baseline leaves
    half_width: NonNegativeFloat  # of the 95 % interval, in the regressor's spreads
    approximate: bool = False  # the interval rests on few groups
    low: tuple[float, ...]  # the domain, for each input
    high: tuple[float, ...]
    reach: PositiveFloat | None = None  # and how far a row may be from the nearest landmark
    origin: str = ""  # what the model was trained on


class Prediction(NamedTuple):
    mean: Floats
    lower: Floats
    upper: Floats
    outside: Flags


class Surrogate:
    """Methods take rows in the order of `inputs`. A row with a NaN gives NaN, and is outside."""

    def __init__(self, bundle: Bundle) -> None:
        self.inputs = bundle.input_names
        try:
            self.settings = settings = Settings.model_validate(bundle.manifest.settings)
            self.regressor = REGRESSORS[settings.method](bundle.arrays)
            self._landmarks = None if settings.reach is None else bundle.arrays["landmarks"]
            if {len(settings.axes), len(settings.low), len(settings.high)} != {len(self.inputs)}:
                raise ValueError("one axis is needed for each input")
            self.mean(np.array([settings.low]))
        except (ValueError, LookupError):
            raise InputError(
                f"{bundle.source}: its settings and arrays are not those of a surrogate"
            ) from None

    def standardise(self, x: Floats) -> Floats:
        return np.column_stack([axis.forward(x[:, index]) for index, axis in enumerate(self.settings.axes)])

    def mean(self, x: Floats) -> Floats:
        """The quickest call: no interval and no check of the domain."""
        return self._in_units(x, by_chunk(self.regressor.mean, self.standardise(x)))

    def predict(self, x: Floats) -> Prediction:
        standard = self.standardise(x)
        centre = by_chunk(self.regressor.mean, standard)
        half = self.settings.half_width * by_chunk(self.regressor.spread, standard)
        mean, lower, upper = (self._in_units(x, centre + offset) for offset in (0.0, -half, half))
        return Prediction(mean, lower, upper, self.outside(x))

    def outside(self, x: Floats) -> Flags:
        """Beyond the range of an input, or a combination of inputs that is far from all training rows."""
        inside = np.asarray(((x >= self.settings.low) & (x <= self.settings.high)).all(1))
        if self._landmarks is not None and self.settings.reach is not None:
            inside &= distances_to(self._landmarks, self.standardise(x)) <= self.settings.reach
        return ~inside

    def why_outside(self, row: Floats) -> str:
        for name, value, low, high in zip(
            self.inputs, row, self.settings.low, self.settings.high, strict=True
        ):
            if not low <= value <= high:
                return f"{name} {value:.4g} is outside the model's {low:.4g} to {high:.4g}"
        return "the model was trained on no such combination of inputs"

    def _in_units(self, x: Floats, residual: Floats) -> Floats:
        settings = self.settings
        standard = settings.residual_axis.back(residual)
        if settings.baseline is not None:
            standard = standard + settings.target_axis.forward(x[:, settings.baseline])
        return settings.target_axis.back(standard)


def by_chunk(function: Callable[[Floats], Floats], x: Floats) -> Floats:
    result = np.full(len(x), np.nan)
    # Rows beyond any sensible distance would only overflow.
    usable = np.flatnonzero((np.abs(x) < 1e100).all(1))
    for start in range(0, len(usable), _CHUNK_ROWS):
        rows = usable[start : start + _CHUNK_ROWS]
        result[rows] = function(x[rows])
    return result


def distances_to(landmarks: Floats, x: Floats) -> Floats:
    """From each row to the nearest landmark."""
    return np.sqrt(by_chunk(lambda rows: squared_distances(rows, landmarks).min(1), x))


def predict_table(
    bundle: Bundle, table: Table, time_column: str | None = None, group_column: str | None = None
) -> dict[str, NDArray[Any]]:
    """Rows are independent of each other, so the time and group columns need only exist."""
    table.require(*filter(None, (time_column, group_column)))
    model = Surrogate(bundle)
    mean, lower, upper, outside = model.predict(table.matrix(model.inputs))
    return {"mean": mean, "lower": lower, "upper": upper, "outside": outside.astype(np.int8)}
