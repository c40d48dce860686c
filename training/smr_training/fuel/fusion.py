"""One Gaussian process for the logarithm of the true conductivity, from sources of any fidelity.

Each source's values are the true ones plus a smooth systematic error of its own, plus scatter.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from smr_edge.bundles.bundle import Bundle, Input, Manifest, digest_of
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.margins.fuel import CONDUCTIVITY, TEMPERATURE
from smr_edge.margins.gaussian import Kernel, Posterior, Shape
from smr_edge.margins.regressors import Process
from smr_edge.margins.surrogate import Z_95, Axis, SurrogateSettings
from smr_training.fuel.sources import Source
from smr_training.surrogate.axes import standard_axis
from smr_training.surrogate.process import Search, condition, fit_kernel

MOST_POINTS = 1500
MOST_INPUTS = 20
_FEWEST_POINTS = 3
_TUNING_POINTS = 400  # the kernel is fitted on a sample of this size
_TUNING_ROUNDS = 3
# The kernel's length scales.
_ERROR_LENGTH = 4.0  # standard deviations of an input: about its whole range
_SHORT_LENGTH = 0.6  # lets the curve bend sharply
_LONG_LENGTH = 50.0  # lets an input have almost no effect
_LEAST_VARIANCE = 0.5  # a vaguer prior than any stated error, so that it cannot explain one away
_JITTER = 1e-7  # a variance added to the diagonal, which keeps the matrix invertible


class _Points:
    """The points of all sources in one standardised table, with each point's stated errors."""

    def __init__(self, sources: Sequence[Source], assumed: Mapping[str, float]) -> None:
        self.names = list(dict.fromkeys(name for source in sources for name in source.inputs))
        for name in set(assumed) - set(self.names):
            raise InputError(f"--assume {name}: the inputs are {', '.join(self.names)}")
        self.raw = np.vstack([_matrix(source, self.names, assumed) for source in sources])
        if not _FEWEST_POINTS <= len(self.raw) <= MOST_POINTS or len(self.names) > MOST_INPUTS:
            raise InputError(
                f"{sources[0].name}: {len(self.raw):,} points of {len(self.names)} inputs; a model takes "
                f"{_FEWEST_POINTS} to {MOST_POINTS:,} points of at most {MOST_INPUTS} inputs"
            )
        self.axes = [standard_axis(column) for column in self.raw.T]
        self.x = np.column_stack([axis.forward(v) for axis, v in zip(self.axes, self.raw.T, strict=True)])
        self.values = np.concatenate([source.conductivity_w_mk for source in sources])
        self.target_axis = Axis(warp="log", centre=float(np.log(self.values).mean()))
        self.y = self.target_axis.forward(self.values)
        self.source = np.repeat(range(len(sources)), [len(source.conductivity_w_mk) for source in sources])
        self.systematic = log_sigma(np.concatenate([source.uncertainty_percent for source in sources]))
        self.noise = log_sigma(np.concatenate([source.noise_percent for source in sources]))
        self.measured = np.array([float(source.measured) for source in sources])[self.source]

    def errors(self, lengths: Floats, shape: Shape, inflation: float = 1.0, scatter: float = 0.0) -> Floats:
        """The covariance matrix of the points' errors, in logarithms.

        `inflation` multiplies the systematic errors, and `scatter` is a variance added to measured points.
        """
        smooth = Kernel(np.maximum(lengths, _ERROR_LENGTH), 1, 0, shape).correlation(self.x, self.x)
        # If a source's error followed its stated size exactly, the fit could recognise that shape and remove
        # it. So the source's smallest stated error is a separate part, which has no such shape.
        least_by_source = [self.systematic[self.source == one].min() for one in np.unique(self.source)]
        least = np.array(least_by_source)[self.source]
        excess = np.sqrt(self.systematic**2 - least**2)
        same_source = self.source[:, None] == self.source
        shared = (np.outer(least, least) + np.outer(excess, excess)) * same_source * smooth
        return inflation**2 * shared + np.diag(self.noise**2 + scatter * self.measured + _JITTER)

    def offsets(self, posterior: Posterior) -> Floats:
        """How far each source lies from the fused curve on average, in logarithms."""
        return self.by_source(self.y - posterior.mean(self.x))

    def by_source(self, values: Floats) -> Floats:
        return np.bincount(self.source, values) / np.bincount(self.source)


def log_sigma(percent: Any) -> Any:
    """The standard deviation of a logarithm, from half of a 95 % interval in percent."""
    return percent / 100 / Z_95


def _matrix(source: Source, names: Sequence[str], assumed: Mapping[str, float]) -> Floats:
    for name in names:
        if name not in source.inputs and name not in assumed:
            raise InputError(f"{source.name}: has no {name}; give its value with --assume {name}=VALUE")
    rows = len(source.conductivity_w_mk)
    return np.column_stack(
        [source.inputs[n] if n in source.inputs else np.full(rows, assumed[n]) for n in names]
    )


def _disagreement(points: _Points, posterior: Posterior, scatter: float) -> float:
    """Birge's ratio: by how much the stated errors must grow to explain the gaps between sources."""
    counts = np.bincount(points.source)
    noise = points.by_source(points.noise**2 + scatter * points.measured + _JITTER) / counts
    expected = points.by_source(points.systematic) ** 2 + noise
    chi_square = float((points.offsets(posterior) ** 2 / expected).sum())
    return max(1.0, chi_square / (len(counts) - 1)) ** 0.5 if len(counts) > 1 else 1.0


def fuse(
    sources: Sequence[Source], assumed: Mapping[str, float] | None = None, shape: Shape = "matern"
) -> Bundle:
    """Fit one model to all sources. Its interval is for the true conductivity, not for a new measurement.

    `assumed` gives the value of an input for the sources that lack it.
    """
    points = _Points(sources, assumed or {})
    # The truth must be free to bend as sharply as a correlation's stated error does.
    bends = any(np.ptp(source.uncertainty_percent) for source in sources if not source.measured)
    temperature_length = _SHORT_LENGTH if bends else _ERROR_LENGTH
    longest = np.array([temperature_length if name == TEMPERATURE else _LONG_LENGTH for name in points.names])
    search = Search(shape, longest, (_LEAST_VARIANCE, 1e3), (1e-8, 1.0))
    tuned = np.random.default_rng(0).permutation(len(points.y))[:_TUNING_POINTS]
    lengths, inflation = np.full(len(longest), _ERROR_LENGTH), 1.0
    # The errors depend on the kernel and on the disagreement, and both depend on the errors.
    for _ in range(_TUNING_ROUNDS):
        errors = points.errors(lengths, shape, inflation)[np.ix_(tuned, tuned)]
        noises = [np.diag(points.measured[tuned])]
        kernel, (scatter,) = fit_kernel(points.x[tuned], points.y[tuned], search, noises, errors)
        lengths = kernel.lengths
        posterior = condition(kernel, points.x, points.y, points.errors(lengths, shape, inflation, scatter))
        inflation = _disagreement(points, posterior, scatter)
    posterior = condition(kernel, points.x, points.y, points.errors(lengths, shape, inflation, scatter))
    settings = SurrogateSettings(
        version=2,
        target=CONDUCTIVITY,
        unit="W/mK",
        method="gp",
        axes=tuple(points.axes),
        target_axis=points.target_axis,
        half_width=Z_95,
        low=tuple(points.raw.min(0)),
        high=tuple(points.raw.max(0)),
        origin="; ".join(source.name for source in sources),
    )
    offsets = 100 * np.expm1(points.offsets(posterior))
    scores: dict[str, Any] = {
        "sources": [
            {"name": source.name, "points": len(source.conductivity_w_mk), "offset_percent": float(offset)}
            for source, offset in zip(sources, offsets, strict=True)
        ],
        "inflation": inflation,
        "unstated_noise_percent": 100 * Z_95 * scatter**0.5 if points.measured.any() else 0.0,
    }
    manifest = Manifest(
        kind="surrogate",
        inputs=tuple(Input(name=name, unit="K" if name == TEMPERATURE else None) for name in points.names),
        data_digest=digest_of(points.raw, points.values),
        seed=0,
        scores=scores,
        settings=settings.model_dump(mode="json"),
    )
    return Bundle(manifest, Process.arrays(posterior, 0.0))
