"""What a study samples through: the reflood physics, or any surrogate bundle."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from smr_edge.bundles.bundle import Bundle, load_bundle
from smr_edge.config.loading import shipped
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.margins.surrogate import Surrogate
from smr_sim.reflood.accuracy import PEAK_ERRORS_K, PEAK_ERRORS_SOURCE
from smr_sim.reflood.case import Case, load_case
from smr_training.parallel import parallel_map
from smr_training.uq.study import ModelChoice, ModelError, Sweep

REFLOOD_ERROR = ModelError(source=PEAK_ERRORS_SOURCE, errors=PEAK_ERRORS_K)
_CURVE_POINTS = 201


@dataclass(frozen=True)
class Outputs:
    """A row for each sample. `lower` and `upper` are a surrogate's own 95 % interval around `value`."""

    value: Floats
    lower: Floats
    upper: Floats
    curves: Floats  # along the model's axis; no columns when it has none
    flagged: NDArray[np.bool_]  # see the model's `flag_meaning`


class Model(Protocol):
    description: str
    output: str
    axis_name: str
    axis: Floats
    batch: int  # samples worth sending to a worker
    flag_meaning: str
    error: ModelError | None  # against experiments, if the model knows it

    def __call__(self, inputs: Mapping[str, Floats]) -> Outputs: ...


class Physics:
    output = "peak_clad_temperature_k"
    axis_name = "time_s"
    batch = 200
    flag_meaning = "have no peak: the clad melts, or is still heating at the case's duration_s"
    error: ModelError | None = REFLOOD_ERROR

    def __init__(self, case: Case, elevation_m: float | None = None, name: str = "") -> None:
        self._case = case.varied(
            {}, elevations_m=[case.elevations_m[0] if elevation_m is None else elevation_m]
        )
        self._anywhere = elevation_m is None
        where = "the hottest point of the bundle" if elevation_m is None else f"elevation {elevation_m:g} m"
        self.description = f"the reflood physics, case {name}, at {where}"
        self.axis = np.linspace(0.0, case.duration_s, _CURVE_POINTS)

    def __call__(self, inputs: Mapping[str, Floats]) -> Outputs:
        from smr_sim.reflood.model import simulate  # numba is slow to import, and surrogates need none

        peaks_k, curves_k, flagged = [], [], []
        for row in np.column_stack(list(inputs.values())).tolist():
            try:
                run = simulate(self._case.varied(dict(zip(inputs, row, strict=True))))
            except InputError as error:
                raise InputError(f"a sample cannot be run: {error}") from None
            history_k = run.hottest_k if self._anywhere else run.clad_k[:, 0]
            peaks_k.append(history_k.max())
            curves_k.append(np.interp(self.axis, run.time_s, history_k))
            flagged.append(run.melted or history_k[-1] > history_k[-2] + 1e-6)
        value = np.array(peaks_k)
        return Outputs(value, value, value, np.array(curves_k), np.array(flagged))


class Fitted:
    flag_meaning = "lie outside the surrogate's training domain; narrow the distributions or train on more"

    def __init__(self, bundle: Bundle, sweep: Sweep | None = None, name: str = "") -> None:
        self._surrogate = Surrogate(bundle)
        self.description = f"the surrogate {name} (digest {bundle.digest})"
        self.axis_name = sweep.input if sweep else ""
        self.axis = np.linspace(sweep.start, sweep.stop, sweep.points) if sweep else np.empty(0)
        self.output = ("peak of " if sweep else "") + self._surrogate.settings.target
        self.batch = 500_000 // max(len(self.axis), 1)
        known = bundle.manifest.scores.get("model_error")
        self.error = None if known is None else ModelError.model_validate(known)

    def __call__(self, inputs: Mapping[str, Floats]) -> Outputs:
        samples, points = len(next(iter(inputs.values()))), max(len(self.axis), 1)
        columns = {name: np.repeat(values, points) for name, values in inputs.items()}
        if self.axis_name:
            columns[self.axis_name] = np.tile(self.axis, samples)
        if columns.keys() != set(self._surrogate.inputs):
            takes, given = ", ".join(self._surrogate.inputs), ", ".join(columns)
            raise InputError(f"the surrogate takes {takes}; the study gives {given}")
        predicted = self._surrogate.predict(
            np.column_stack([columns[name] for name in self._surrogate.inputs])
        )
        mean, lower, upper = (part.reshape(samples, points) for part in predicted[:3])
        outside = np.logical_or.reduce(predicted.outside.reshape(samples, points), axis=1)
        return Outputs(mean.max(1), lower.max(1), upper.max(1), mean[:, : len(self.axis)], outside)


def load_model(choice: ModelChoice, folder: Path) -> Model:
    """Paths in `choice` are relative to `folder`."""
    if choice.surrogate is None:
        name = choice.case or ""
        return Physics(load_case(name, folder), choice.elevation_m, name)
    own, ours = folder / choice.surrogate, shipped("models", choice.surrogate)
    bundle = load_bundle(ours if ours.is_dir() and not own.exists() else own, "surrogate")
    return Fitted(bundle, choice.sweep, choice.surrogate)


def _evaluate_batch(model: Model, names: Sequence[str], curves: bool, rows: Floats) -> Outputs:
    outputs = model(dict(zip(names, rows.T, strict=True)))
    return outputs if curves else replace(outputs, curves=np.empty((len(rows), 0)))


def evaluate(
    model: Model, names: Sequence[str], rows: Floats, jobs: int | None = None, *, curves: bool = True
) -> Outputs:
    """Run the model on every row. One that it cannot answer is an error: dropping it would bias the bound."""
    batches = [rows[start : start + model.batch] for start in range(0, len(rows), model.batch)]
    parts = list(parallel_map(partial(_evaluate_batch, model, names, curves), batches, "Sampling", jobs))
    outputs = Outputs(
        **{field: np.concatenate([vars(part)[field] for part in parts]) for field in vars(parts[0])}
    )
    if outputs.flagged.any():
        first = zip(names, rows[outputs.flagged.argmax()], strict=True)
        raise InputError(
            f"{outputs.flagged.sum()} of {len(rows)} samples {model.flag_meaning}. "
            f"The first has {', '.join(f'{name} {value:.5g}' for name, value in first)}"
        )
    return outputs
