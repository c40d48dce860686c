"""The paper's review of a history: two models of one channel, and K-means on each one's errors."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.stats import median_abs_deviation
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from smr_edge.config.diagnosis import DiagnosisConfig
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.formulas import Filters, Formulas
from smr_edge.tables.table import Table
from smr_training.anomaly.entropy import Rank, rank_causes
from smr_training.anomaly.networks import fit_network, low_passed
from smr_training.anomaly.preparation import Prepared, prepare, stretches
from smr_training.columns import sensor_columns

Flags = NDArray[np.bool_]
Network = Literal["autoregressive", "feedforward"]

CLUSTERS = 5  # as in the paper
NOISE_SIGMAS = 5.0  # an error within this many standard deviations of the noise is ordinary
JOIN_ROWS = 24  # flagged rows this close together are one event
SETTLING = 4  # time constants at the start of a run, which are not judged
FEWEST_ROWS = 200
MOST_CHANNELS = 60
COARSE_REPEATS, COARSE_CHANGES = 0.25, 20  # a coarse sensor repeats this share of its readings, yet flickers
SEARCHED_ROWS = 20_000  # that the search for the time constant looks at


@dataclass(frozen=True)
class ReviewOptions:
    """The options of `smr review`."""

    target: str
    inputs: Sequence[str] = ()
    network: Network = "autoregressive"
    low_pass_s: float | None = None  # fitted when not given
    when: str = ""  # the rows to judge, or all, as the paper leaves out its outages
    every_cluster: bool = False  # the paper's rule: flag all but the cluster nearest the origin
    time: str | None = None
    group: str | None = None
    seed: int = 0


class ModelErrors(NamedTuple):
    """One model's errors along the history, their clusters, and the rows that it flags."""

    errors: Floats  # measured less predicted
    features: Floats  # squared error and squared error step
    clusters: NDArray[np.intp]  # numbered outward from the origin; -1 where not judged
    flagged: Flags


class ReviewEvent(NamedTuple):
    """A range of flagged rows, its largest error, and which of the two models flagged it."""

    start: int
    stop: int
    peak_error: float
    empirical: bool
    hybrid: bool

    @property
    def found_by(self) -> str:
        return "both" if self.empirical and self.hybrid else "empirical" if self.empirical else "hybrid"


@dataclass(frozen=True)
class Review:
    """The result of a review: the prepared history, both models' errors, the events and the causes."""

    history: Prepared
    times_s: Floats
    measured: Floats
    low_pass_s: float
    coefficients: Floats  # of the hybrid model: one for each input, then the offset
    empirical: ModelErrors
    hybrid: ModelErrors
    events: list[ReviewEvent]
    causes: list[Rank]

    def agreement(self) -> tuple[float, float]:
        """The share of judged rows, and of rows that either model flags, on which the two agree."""
        one, other = (each.flagged[each.clusters >= 0] for each in (self.empirical, self.hybrid))
        either = np.count_nonzero(one | other)
        return float(np.mean(one == other)), np.count_nonzero(one & other) / either if either else np.nan


def review(table: Table, options: ReviewOptions) -> Review:
    """Fit an empirical and a hybrid model of the target, and find the events at which they miss."""
    inputs = table.require(*options.inputs) or sensor_columns(table, options.group, options.time)
    names = list(dict.fromkeys([*table.require(options.target), *inputs]))
    if not 1 < len(names) <= MOST_CHANNELS:
        raise InputError(
            f"{table.source}: name 1 to {MOST_CHANNELS - 1} columns besides the target in --inputs"
        )
    history = prepare(table, names, options.time, options.group)
    values, period_s = np.asfortranarray(np.vstack(history.values)), history.period_s or 1.0
    run_of = np.repeat(history.runs, list(map(len, history.values)))
    starts = np.flatnonzero(run_of[1:] != run_of[:-1]) + 1
    judged = _rows_judged(options.when, names, values, period_s)
    if judged.sum() < FEWEST_ROWS or np.ptp(values[:, 0]) == 0:
        raise InputError(f"{table.source}: needs {FEWEST_ROWS} rows to judge, over which {names[0]} varies")

    runs = np.split(values, starts)
    given = options.low_pass_s
    rows = _best_low_pass(runs, judged) if given is None else given / period_s
    settled = np.concatenate([np.arange(len(run)) >= min(SETTLING * rows, len(run) / 2) for run in runs])
    judged, rounding = judged & settled, _rounding(values[:, 0])
    # A history holds the very events that are sought, so each fit leaves out the misses of the one before.
    coefficients, hybrid_errors = _regress_robustly(
        _lagged_inputs(runs, rows), values[:, 0], judged, rounding
    )
    fitted = _ordinary(hybrid_errors, judged, rounding)
    fitted = _ordinary(_network_errors(runs, fitted, rows, options), judged, rounding)
    network_errors = _network_errors(runs, fitted, rows, options)
    # A sample taken a little early or late is off by up to a step, so a smaller error tells of nothing.
    usual_step = float(np.median(abs(np.diff(values[:, 0]))[judged[1:]]))
    resolution = np.sqrt(12) * rounding  # a rounding error is uniform over one step of the sensor
    least_error = max(usual_step, resolution)
    empirical, hybrid = (
        _cluster(errors, judged, starts, rounding, least_error, options)
        for errors in (network_errors, hybrid_errors)
    )
    events = _events(empirical, hybrid, starts)
    times_s, causes = np.concatenate(history.times_s), rank_causes(names, values)
    return Review(
        history, times_s, values[:, 0], rows * period_s, coefficients, empirical, hybrid, events, causes
    )


def _rows_judged(when: str, names: list[str], values: Floats, period_s: float) -> Flags:
    if not when:
        return np.ones(len(values), bool)
    condition = Formulas({"--when": when}, names, DiagnosisConfig())
    filters = Filters(condition, ())
    return np.array([abs(filters.evaluate(period_s, row)[0]) > 0 for row in values])


def _lagged_inputs(runs: list[Floats], low_pass_rows: float) -> Floats:
    return np.vstack([low_passed(run[:, 1:], low_pass_rows) for run in runs])


def _regress(lagged: Floats, measured: Floats, fitted: Flags | slice = slice(None)) -> tuple[Floats, Floats]:
    """The paper's equation 2: the target is linear in the lagged inputs."""
    design = np.column_stack([lagged, np.ones(len(lagged))])
    coefficients = np.linalg.lstsq(design[fitted], measured[fitted])[0]
    return coefficients, measured - design @ coefficients


def _regress_robustly(
    lagged: Floats, measured: Floats, judged: Flags, rounding: float
) -> tuple[Floats, Floats]:
    """Regress three times, leaving out the rows that the fit before missed by more than noise."""
    coefficients, errors = _regress(lagged, measured, judged)
    for _ in range(2):
        coefficients, errors = _regress(lagged, measured, _ordinary(errors, judged, rounding))
    return coefficients, errors


def _best_low_pass(runs: list[Floats], judged: Flags) -> float:
    """The time constant, in rows, with the least absolute error: C over the sum of UA in equation 1."""
    rows = np.flatnonzero(judged)[:: 1 + judged.sum() // SEARCHED_ROWS]
    measured = np.concatenate([run[:, 0] for run in runs])[rows]

    def error(log_rows: float) -> float:
        return float(abs(_regress(_lagged_inputs(runs, np.exp(log_rows))[rows], measured)[1]).mean())

    grid = np.linspace(-2, np.log(max(map(len, runs)) / 50 + 1), 16)
    best = grid[np.argmin([error(point) for point in grid])]
    bounds = (best - (grid[1] - grid[0]), min(best + (grid[1] - grid[0]), grid[-1]))
    return float(np.exp(minimize_scalar(error, bounds=bounds, method="bounded").x))


def _network_errors(
    runs: list[Floats], fitted: Flags, low_pass_rows: float, options: ReviewOptions
) -> Floats:
    values = np.vstack(runs)
    scale = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1.0)
    standard = [(run - values.mean(axis=0)) / scale for run in runs]
    model = fit_network(standard, fitted, 1, options.network == "autoregressive", low_pass_rows, options.seed)
    return model.residuals[:, 0] * scale[0]


def _rounding(measured: Floats) -> float:
    """The standard deviation of a coarse sensor's rounding error, or 0 if the sensor is not coarse.

    Most errors of such a sensor are alike, so a median would hide that noise.
    """
    steps = abs(np.diff(measured))
    coarse = np.mean(steps == 0) > COARSE_REPEATS and np.count_nonzero(steps) >= COARSE_CHANGES
    return float(np.median(steps[steps > 0]) / np.sqrt(12)) if coarse else 0.0


def _noise(series: Floats, least: float) -> float:
    return max(float(median_abs_deviation(series, scale="normal")), least) or float(series.std())


def _ordinary(errors: Floats, judged: Flags, rounding: float) -> Flags:
    """The judged rows whose error is within the noise."""
    noise = _noise(errors[judged], rounding)
    return judged & (abs(errors - np.median(errors[judged])) <= NOISE_SIGMAS * noise)


def _cluster(
    errors: Floats,
    judged: Flags,
    starts: NDArray[np.intp],
    rounding: float,
    least_error: float,
    options: ReviewOptions,
) -> ModelErrors:
    """Cluster the rows by squared error and squared error step, and flag those of the outer clusters."""
    steps = np.diff(errors, prepend=errors[0])
    steps[starts] = 0.0
    features = np.column_stack([errors, steps]) ** 2
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        means = KMeans(CLUSTERS, n_init=5, random_state=options.seed).fit(features[judged])
    outward = np.argsort(np.linalg.norm(means.cluster_centers_, axis=1))
    clusters = np.full(len(errors), -1)
    clusters[judged] = np.argsort(outward)[means.labels_]
    flagged = clusters > 0
    if not options.every_cluster:
        # K-means finds five clusters in pure noise too, and one large event can hide the small ones.
        noise = np.array([_noise(errors[judged], rounding), _noise(steps[judged], np.sqrt(2) * rounding)])
        sigmas = np.sqrt((features / np.maximum(noise, 1e-12) ** 2).max(axis=1))
        flagged = (flagged & (sigmas > NOISE_SIGMAS)) | (judged & (sigmas > 2 * NOISE_SIGMAS))
        flagged &= abs(errors) > least_error
    return ModelErrors(errors, features, clusters, flagged)


def _events(empirical: ModelErrors, hybrid: ModelErrors, starts: NDArray[np.intp]) -> list[ReviewEvent]:
    spans: list[list[int]] = []
    for start, stop in stretches(empirical.flagged | hybrid.flagged).tolist():
        near = spans and start - spans[-1][1] <= JOIN_ROWS
        if near and not ((starts >= spans[-1][1]) & (starts <= start)).any():
            spans[-1][1] = stop
        else:
            spans.append([start, stop])
    return [_event(start, stop, empirical, hybrid) for start, stop in spans]


def _event(start: int, stop: int, empirical: ModelErrors, hybrid: ModelErrors) -> ReviewEvent:
    """The event over these rows. Its size is the peak flagged error; the smaller one if both flag it."""
    flagged_errors = [model.errors[start:stop][model.flagged[start:stop]] for model in (empirical, hybrid)]
    peaks = [max(errors, key=abs) for errors in flagged_errors if len(errors)]
    return ReviewEvent(
        start, stop, float(min(peaks, key=abs)), *(len(errors) > 0 for errors in flagged_errors)
    )
