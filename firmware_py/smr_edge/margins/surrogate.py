"""A regression bundle on the box: a mean, a 95 % interval, and whether the inputs are in its domain."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeFloat, PositiveFloat

from smr_edge.bundles.bundle import Bundle
from smr_edge.config.schema import Schema
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.margins.regressors import (
    REGRESSORS,
    Blend,
    Method,
    Parameters,
    Regressor,
    Trees,
    Version1Forest,
)

Flags = NDArray[np.bool_]
Z_95 = 1.959964  # standard deviations in half of a 95 % interval
LARGEST_VALUE = 1e100  # squares of larger numbers come near to overflowing
_CHUNK_ROWS = 512  # keeps a chunk's kernel matrix in the processor's cache

# Names of what a bundle stores beside its regressor.
LANDMARKS = "landmarks"  # training rows that outline the domain
GROUP_ERRORS = "group_errors"  # the largest error of each left-out group, in spreads
LOCAL_ERROR = "local_error"  # trees that give the size of the error from the inputs and the prediction


class Axis(Schema):
    """How a column is warped and then standardised. `asinh` is a logarithm that allows zero and signs."""

    warp: Literal["linear", "log", "asinh"] = "linear"
    knee: PositiveFloat = 1.0  # where `asinh` turns from linear to logarithmic
    centre: float = 0.0
    scale: PositiveFloat = 1.0

    def forward(self, values: Floats) -> Floats:
        """Standardise values. The result is NaN where the logarithm does not exist."""
        if self.warp == "log":
            values = np.log(np.where(values > 0, values, np.nan))
        elif self.warp == "asinh":
            values = np.arcsinh(values / self.knee)
        return (values - self.centre) / self.scale

    def back(self, standard: Floats) -> Floats:
        """Undo `forward`."""
        values = standard * self.scale + self.centre
        if self.warp == "linear":
            return values
        with np.errstate(over="ignore"):
            return np.exp(values) if self.warp == "log" else np.sinh(values) * self.knee


class SurrogateSettings(Schema):
    """The `settings` in the manifest of a surrogate with one target."""

    # Release 0.2.0 wrote no version. Version 2 adds blends, categories and local errors, with trees in ONNX.
    version: Literal[1, 2] = 1
    target: str
    unit: str | None = None
    method: Method | Literal["blend"]
    weights: dict[Method, PositiveFloat] = {}  # of the members of a blend
    axes: tuple[Axis, ...]  # one for each input
    categories: dict[str, tuple[str, ...]] = {}  # for each input that is not a quantity
    target_axis: Axis
    baseline: int | None = None  # the input that holds the prediction to be corrected
    residual_axis: Axis = Axis()  # standardises what the baseline leaves
    local_error: bool = False  # the regressor's spread is multiplied by the LOCAL_ERROR trees
    half_width: NonNegativeFloat  # of the 95 % interval, in spreads
    approximate: bool = False  # the interval rests on few groups
    low: tuple[float, ...]  # the domain, for each input
    high: tuple[float, ...]
    reach: PositiveFloat | None = None  # and how far a row may be from the nearest landmark
    origin: str = ""  # what the model was trained on


class SurrogatePrediction(NamedTuple):
    """For each row: the prediction, the ends of its interval, and whether it is outside the domain."""

    mean: Floats
    lower: Floats
    upper: Floats
    outside: Flags


class Surrogate:
    """The model of one target.

    Methods take rows in the order of `inputs`. A categorical input is given as the index of its category
    (see `category_indices`). A row with a NaN gives NaN, and is outside the domain.
    """

    def __init__(self, bundle: Bundle) -> None:
        if "targets" in bundle.manifest.settings:
            raise InputError(f"{bundle.source}: has several targets, where a surrogate of one is needed")
        self.inputs = bundle.input_names
        parameters = Parameters(bundle.arrays, bundle.networks)
        try:
            self.settings = settings = SurrogateSettings.model_validate(bundle.manifest.settings)
            self.regressor = _load_regressor(settings, parameters)
            self._local_error = Trees(parameters.part(LOCAL_ERROR)) if settings.local_error else None
            self._landmarks = None if settings.reach is None else bundle.arrays[LANDMARKS]
            if {len(settings.axes), len(settings.low), len(settings.high)} != {len(self.inputs)}:
                raise ValueError("one axis is needed for each input")
            self.mean(np.array([settings.low]))
        except (ValueError, LookupError):
            raise InputError(
                f"{bundle.source}: its settings and arrays are not those of a surrogate"
            ) from None

    def standardise(self, x: Floats) -> Floats:
        return features_of(x, self.inputs, self.settings.axes, self.settings.categories)

    def mean(self, x: Floats) -> Floats:
        """The prediction alone. This is the quickest call: no interval and no check of the domain."""
        return self._in_units(x, by_chunk(self.regressor.mean, self.standardise(x)))

    def predict(self, x: Floats, half_width: float | None = None) -> SurrogatePrediction:
        """The prediction with its 95 % interval, or with an interval of another `half_width` in spreads."""
        features = self.standardise(x)
        centre = by_chunk(self.regressor.mean, features)
        spread = by_chunk(self.regressor.spread, features)
        if self._local_error is not None:
            spread *= by_chunk(self._local_error.mean, np.column_stack([features, centre]))
        half = spread * (self.settings.half_width if half_width is None else half_width)
        mean, lower, upper = (self._in_units(x, centre + offset) for offset in (0.0, -half, half))
        return SurrogatePrediction(mean, lower, upper, self.outside(x))

    def outside(self, x: Floats) -> Flags:
        """Flag rows beyond the range of an input, and combinations that are far from all training rows."""
        inside = np.asarray(((x >= self.settings.low) & (x <= self.settings.high)).all(1))
        if self._landmarks is not None and self.settings.reach is not None:
            inside &= distances_to(self._landmarks, self.standardise(x)) <= self.settings.reach
        return ~inside

    def why_outside(self, row: Floats) -> str:
        """Say why `outside` flags this row."""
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


def _load_regressor(settings: SurrogateSettings, parameters: Parameters) -> Regressor:
    if settings.method == "blend":
        return Blend(parameters, settings.weights)
    if settings.method == "forest" and settings.version == 1:
        return Version1Forest(parameters)
    return REGRESSORS[settings.method](parameters)


def features_of(
    x: Floats, inputs: Sequence[str], axes: Sequence[Axis], categories: Mapping[str, Sequence[str]]
) -> Floats:
    """What a regressor sees: each quantity standardised, and a column of 0 or 1 for each category."""
    columns = []
    for name, axis, values in zip(inputs, axes, x.T, strict=True):
        if name in categories:
            indicators = values[:, None] == np.arange(len(categories[name]))
            columns.append(np.where(indicators.any(1, keepdims=True), indicators, np.nan))
        else:
            columns.append(axis.forward(values))
    return np.column_stack(columns)


def category_name(cell: Any) -> str:
    """The category in a cell. A code is the same category whether it is written as 2 or as 2.0."""
    text = str(cell).strip()
    whole = text.removesuffix(".0")
    return whole if whole.lstrip("-").isdigit() else text


def category_indices(cells: NDArray[Any], categories: Sequence[str]) -> Floats:
    """The index of each cell's category, or NaN for a cell that is none of `categories`."""
    index_of = {name: float(index) for index, name in enumerate(categories)}
    return np.array([index_of.get(category_name(cell), np.nan) for cell in cells.tolist()])


def by_chunk(function: Callable[[Floats], Floats], x: Floats) -> Floats:
    """Apply `function` to a few hundred rows at a time. Rows with a NaN or a huge value give NaN."""
    result = np.full(len(x), np.nan)
    usable = np.flatnonzero((np.abs(x) < LARGEST_VALUE).all(1))
    for start in range(0, len(usable), _CHUNK_ROWS):
        rows = usable[start : start + _CHUNK_ROWS]
        result[rows] = function(x[rows])
    return result


def distances_to(landmarks: Floats, x: Floats) -> Floats:
    """The distance from each row to the nearest landmark."""
    # |row - landmark|² less |row|² is one matrix product, so the large table of all pairs is written once.
    weights = np.vstack([-2 * landmarks.T, np.square(landmarks).sum(1)])

    def least_squared_distance(rows: Floats) -> Floats:
        return (np.column_stack([rows, np.ones(len(rows))]) @ weights).min(1) + np.square(rows).sum(1)

    return np.sqrt(np.maximum(by_chunk(least_squared_distance, x), 0.0))
