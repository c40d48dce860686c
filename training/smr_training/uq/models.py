"""What a study can sample through, and the two built-in kinds: the reflood physics and a surrogate."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smr_edge.bundles.bundle import Bundle
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.margins.surrogate import GROUP_ERRORS, Flags, Surrogate, category_indices
from smr_sim.reflood.accuracy import PEAK_ERRORS_K, PEAK_ERRORS_SOURCE
from smr_sim.reflood.case import Case
from smr_training.parallel import parallel_map
from smr_training.uq.bounds import SurrogateShare, share_with_surrogate
from smr_training.uq.study import ModelError, Sweep, Wilks

Inputs = Mapping[str, NDArray[Any]]  # a column of values for each name
REFLOOD_ERROR = ModelError(source=PEAK_ERRORS_SOURCE, errors=PEAK_ERRORS_K)
_CURVE_POINTS = 201
_SURROGATE_BATCH_ROWS = 500_000


@dataclass(frozen=True)
class Outputs:
    """A row for each sample. A sample without a result has NaN for its numbers, and a cause."""

    value: Floats
    lower: Floats  # the ends of a surrogate's interval; the value itself for any other model
    upper: Floats
    curves: Floats  # along the model's axis; no columns when it has none
    causes: NDArray[np.object_]  # why there is no result, in words; None where there is one

    @classmethod
    def exact(cls, value: Floats, causes: list[str | None], curves: Floats | None = None) -> "Outputs":
        """The outputs of a model that has no interval."""
        curves = np.empty((len(value), 0)) if curves is None else curves
        return cls(value, value, value, curves, np.array(causes, dtype=object))

    @property
    def failed(self) -> Flags:
        return np.isnan(self.value)


def sample_count(inputs: Inputs) -> int:
    return len(next(iter(inputs.values())))


def rows_of(inputs: Inputs) -> list[dict[str, Any]]:
    """The values of each sample, by name, as plain Python numbers and text."""
    rows = zip(*(column.tolist() for column in inputs.values()), strict=True)
    return [dict(zip(inputs, row, strict=True)) for row in rows]


class StudyModel(ABC):
    """Turns samples of named inputs into one result each."""

    description: str
    output: str  # the result's name
    axis_name: str | None = None  # of the curve whose peak is the result, if there is one
    axis: Floats = np.empty(0)
    error: ModelError | None = None  # against experiments, if the model knows it

    @abstractmethod
    def run(self, inputs: Inputs, jobs: int | None = None, *, curves: bool = True) -> Outputs:
        """Run every sample, on `jobs` processes. Without `curves`, they are left out to save memory."""


class BatchModel(StudyModel):
    """A quick model, whose samples go to the workers in batches."""

    batch: int  # samples worth sending to a worker

    @abstractmethod
    def run_batch(self, inputs: Inputs) -> Outputs: ...

    def run(self, inputs: Inputs, jobs: int | None = None, *, curves: bool = True) -> Outputs:
        """Run the samples in batches on worker processes, and join the outputs in order."""
        batches = [
            {name: column[start : start + self.batch] for name, column in inputs.items()}
            for start in range(0, sample_count(inputs), self.batch)
        ]
        parts = list(parallel_map(partial(self._run_on_worker, curves), batches, "Sampling", jobs))
        names = [field.name for field in fields(Outputs)]
        return Outputs(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    def _run_on_worker(self, curves: bool, inputs: Inputs) -> Outputs:
        outputs = self.run_batch(inputs)
        return outputs if curves else replace(outputs, curves=np.empty((len(outputs.value), 0)))


class Physics(BatchModel):
    """The peak clad temperature of a reflood case, at one elevation or at the hottest point."""

    output = "peak_clad_temperature_k"
    axis_name = "time_s"
    batch = 200
    error = REFLOOD_ERROR

    def __init__(self, case: Case, elevation_m: float | None = None, name: str = "") -> None:
        self._case = case.varied(
            {}, elevations_m=[case.elevations_m[0] if elevation_m is None else elevation_m]
        )
        self._anywhere = elevation_m is None
        where = "the hottest point of the bundle" if elevation_m is None else f"elevation {elevation_m:g} m"
        self.description = f"the reflood physics, case {name}, at {where}"
        self.axis = np.linspace(0.0, case.duration_s, _CURVE_POINTS)

    def run_batch(self, inputs: Inputs) -> Outputs:
        """Simulate each sample. One that cannot run, melts or has not yet peaked gets a cause and NaN."""
        from smr_sim.reflood.model import simulate  # numba is slow to import, and surrogates need none

        count = sample_count(inputs)
        peaks_k, curves_k = np.full(count, np.nan), np.full((count, len(self.axis)), np.nan)
        causes: list[str | None] = [None] * count
        for index, values in enumerate(rows_of(inputs)):
            try:
                run = simulate(self._case.varied(values))
            except InputError as error:
                causes[index] = f"a sample cannot be run: {error}"
                continue
            history_k = run.hottest_k if self._anywhere else run.clad_k[:, 0]
            if run.melted:
                causes[index] = "the clad melts"
            elif history_k[-1] > history_k[-2] + 1e-6:
                causes[index] = "the clad is still heating at the case's duration_s"
            else:
                peaks_k[index] = history_k.max()
                curves_k[index] = np.interp(self.axis, run.time_s, history_k)
        return Outputs.exact(peaks_k, causes, curves_k)


class SurrogateModel(BatchModel):
    """A surrogate of one target. A sample outside its domain has no result."""

    def __init__(
        self, bundle: Bundle, sweep: Sweep | None = None, name: str = "", half_width: float | None = None
    ) -> None:
        # The bundle travels to the workers, because an onnxruntime session cannot.
        self._bundle, self._sweep, self._name, self._half_width = bundle, sweep, name, half_width
        self._settings = Surrogate(bundle).settings
        self.description = f"the surrogate {name} (digest {bundle.digest})"
        self.output = self._settings.target
        if sweep is not None:
            self.axis_name, self.axis = sweep.input, np.linspace(sweep.start, sweep.stop, sweep.points)
            self.output = f"peak of {self.output}"
        self.batch = _SURROGATE_BATCH_ROWS // max(len(self.axis), 1)
        known = bundle.manifest.scores.get("model_error")
        self.error = None if known is None else ModelError.model_validate(known)

    def share_of(self, wilks: Wilks) -> SurrogateShare:
        """How wide this surrogate's interval must be for the bound `wilks` to hold for the true results."""
        errors = self._bundle.arrays.get(GROUP_ERRORS, np.empty(0))
        scores: dict[str, Any] = self._bundle.manifest.scores
        groups = len(errors) or scores.get("groups", 0)
        return share_with_surrogate(wilks, errors, self._settings.half_width, groups)

    def with_half_width(self, half_width: float) -> "SurrogateModel":
        return SurrogateModel(self._bundle, self._sweep, self._name, half_width)

    def run_batch(self, inputs: Inputs) -> Outputs:
        """Predict each sample's peak with its interval. One outside the domain gets a cause and NaN."""
        surrogate = Surrogate(self._bundle)
        samples, points = sample_count(inputs), max(len(self.axis), 1)
        columns = {name: np.repeat(self._numbers(name, values), points) for name, values in inputs.items()}
        if self.axis_name is not None:
            columns[self.axis_name] = np.tile(self.axis, samples)
        if columns.keys() != set(surrogate.inputs):
            takes, given = ", ".join(surrogate.inputs), ", ".join(columns)
            raise InputError(f"the surrogate takes {takes}; the study gives {given}")
        rows = np.column_stack([columns[name] for name in surrogate.inputs])
        predicted = surrogate.predict(rows, self._half_width)
        mean, lower, upper = (part.reshape(samples, points) for part in predicted[:3])
        outside = predicted.outside.reshape(samples, points)
        causes = np.full(samples, None, dtype=object)
        for sample in np.flatnonzero(outside.any(axis=1)):
            why = surrogate.why_outside(rows[sample * points + outside[sample].argmax()])
            causes[sample] = f"it lies outside the surrogate's domain: {why}"
            mean[sample] = lower[sample] = upper[sample] = np.nan
        return Outputs(mean.max(1), lower.max(1), upper.max(1), mean[:, : len(self.axis)], causes)

    def _numbers(self, name: str, values: NDArray[Any]) -> Floats:
        categories = self._settings.categories.get(name)
        if categories is None:
            if values.dtype.kind not in "if":
                raise InputError(f"fixed.{name}: the surrogate takes a number")
            return values.astype(float)
        indices = category_indices(values, categories)
        if np.isnan(indices).any():
            raise InputError(f"{name} is a category: fix it at one of {', '.join(categories)}")
        return indices
