"""Looking at a fuel model over a span of its inputs, and choosing where to measure next."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

from smr_edge.bundles.bundle import load_bundle
from smr_edge.config.loading import shipped
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.margins.fuel import CONDUCTIVITY, TEMPERATURE
from smr_edge.margins.regressors import Process
from smr_edge.margins.surrogate import Z_95, Surrogate
from smr_training.fuel.fusion import log_sigma
from smr_training.fuel.sources import CORRELATIONS

Spans = Mapping[str, tuple[float, float]]
_CANDIDATES = 512  # points over the spans, among which the measurements are chosen


class Suggestion(NamedTuple):
    """A point to measure, and the model's uncertainty before and after that measurement."""

    point: Floats
    before_percent: float  # half of the 95 % interval, as a root mean square over the spans
    after_percent: float


def load_fuel(name: str) -> Surrogate:
    """Load a fuel model from a bundle's folder, or by the name of a shipped fuel."""
    is_shipped = name.lower() in CORRELATIONS and not Path(name).exists()
    model = Surrogate(
        load_bundle(shipped("models", f"fuel-{name.lower()}") if is_shipped else Path(name), "surrogate")
    )
    settings = model.settings
    is_log_process = settings.method == "gp" and settings.target_axis.warp == "log"
    has_fuel_columns = settings.target == CONDUCTIVITY and TEMPERATURE in model.inputs
    if not (is_log_process and has_fuel_columns) or settings.baseline is not None:
        raise InputError(f"{name}: is not a model from `smr train fuel`")
    return model


def parse_spans(option: str, items: Sequence[str] | None) -> dict[str, tuple[float, float]]:
    """Read an option's items, each NAME=VALUE or NAME=LOW:HIGH, as the two ends for each name."""
    spans = {}
    for item in items or ():
        name, _, text = item.partition("=")
        try:
            ends = [float(end) for end in text.split(":", 1)]
        except ValueError:
            ends = [math.nan]
        if not -1e100 < ends[0] <= ends[-1] < 1e100:
            raise InputError(f"{option} {item}: expected NAME=VALUE, or NAME=LOW:HIGH with LOW first")
        spans[name.strip()] = ends[0], ends[-1]
    return spans


def box_of(model: Surrogate, spans: Spans) -> tuple[Floats, Floats]:
    """The lowest and the highest value of each input. One that is not in `spans` covers its domain."""
    for name in set(spans) - set(model.inputs):
        raise InputError(f"--at {name}: the model's inputs are {', '.join(model.inputs)}")
    domain = zip(model.inputs, model.settings.low, model.settings.high, strict=True)
    low, high = np.array([spans.get(name, (low, high)) for name, low, high in domain]).T
    if not np.isfinite(model.standardise(np.array([low]))).all() or low[model.inputs.index(TEMPERATURE)] <= 0:
        raise InputError("--at: a temperature, or an input on a logarithmic scale, must be above zero")
    return low, high


def next_measurements(
    model: Surrogate, spans: Spans, count: int, noise_percent: float, uncertainty_percent: float
) -> list[Suggestion]:
    """One after another, the points that most reduce the mean variance over the spans.

    They are taken to come from one laboratory, so they share its systematic error.
    """
    assert isinstance(model.regressor, Process)
    low, high = box_of(model, spans)
    # Stretching the sample a little puts candidates on the edges, where the variance is often largest.
    unit = np.clip(1.04 * qmc.Sobol(len(low), scramble=False).random(_CANDIDATES) - 0.02, 0, 1)
    candidates = low + unit * (high - low)
    scale = model.settings.target_axis.scale * model.settings.residual_axis.scale
    truth = scale**2 * model.regressor.posterior.covariance(model.standardise(candidates))
    # Covariances among readings, and between the truth and readings, as measurements accumulate.
    readings, cross = truth + log_sigma(uncertainty_percent) ** 2, truth.copy()
    variance, noise = float(truth.diagonal().mean()), log_sigma(noise_percent) ** 2 + 1e-8
    suggestions = []
    for _ in range(count):
        spread = readings.diagonal() + noise
        gains = np.square(cross).mean(0) / spread
        best = int(gains.argmax())
        after = max(variance - float(gains[best]), 0.0)
        suggestions.append(
            Suggestion(candidates[best], *(100 * Z_95 * math.sqrt(v) for v in (variance, after)))
        )
        # Condition both covariances on a reading at the chosen point.
        regression = readings[best] / spread[best]
        cross = cross - np.outer(cross[:, best], regression)
        readings = readings - np.outer(readings[best], regression)
        variance = after
    return suggestions
