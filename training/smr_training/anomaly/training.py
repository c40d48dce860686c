"""From healthy rows to a bundle: fit a model, then set its thresholds on rows that it was not fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from smr_edge.bundles.bundle import Bundle, Input, Manifest, digest_of
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.diagnosis.empirical import Method, Settings
from smr_edge.diagnosis.watching import Latch, Tests, Tuning
from smr_edge.tables.table import Table
from smr_training.anomaly.linear import LAGS, fit_linear
from smr_training.anomaly.preparation import Prepared, prepare
from smr_training.anomaly.residuals import LEAST_VARIANCE, Fitted, mean_product, persistence, replay
from smr_training.columns import sensor_columns

MOST_CHANNELS = 500
FEWEST_ROWS = 50
LONG_ROWS = 2000  # a table this long can spare a quarter for the thresholds
SHIFT_SIGMAS = 4.1
SHIFT_PERSISTENCE = 0.75  # how steeply the limit of a slow residual widens
PATTERN_FLOOR = 1.0  # in deviations of one row's distance, which is over four of their average
UNEXPLAINED = 0.5
DRIFT_ROWS = 300.0
# A short table shows only part of what is normal, and nothing of how the plant settles after an upset.
SHORT_TUNING = Tuning(windows=(8.0,), cap=100.0, clear=0.6, hold_rows=23, recovery=0.7)
SHORT_UNEXPLAINED = 0.3
SHORT_SHIFT_DOUBT = 12.0  # limits widen by this times the share of the table that one window spans
SHORT_PATTERN_DOUBT = 30.0


@dataclass(frozen=True)
class Options:
    method: Method = "linear"
    inputs: Sequence[str] = ()  # every sensor column when empty
    targets: Sequence[str] = ()  # what a network predicts
    low_pass_s: float = 0.0  # the time constant of a network's inputs
    time: str | None = None
    group: str | None = None
    period_s: float | None = None
    false_alarm_rate: float = 0.01
    track_drift: bool = False
    seed: int = 0


def columns_of(table: Table, options: Options) -> list[str]:
    """The targets, if any, then the inputs."""
    if (options.method == "linear") == bool(options.targets):
        raise InputError("--target goes with --method feedforward or autoregressive; each needs the other")
    targets = table.require(*options.targets)
    inputs = table.require(*options.inputs) or sensor_columns(table, options.group, options.time)
    names = list(dict.fromkeys([*targets, *inputs]))
    if not len(set(targets)) < len(names) <= MOST_CHANNELS:
        raise InputError(
            f"{table.source}: has {len(names) - len(targets)} inputs; 1 to {MOST_CHANNELS} are needed"
        )
    return names


def train_anomaly(table: Table, options: Options, calibration: Table | None = None) -> Bundle:
    names = columns_of(table, options)
    healthy = prepare(table, names, options.time, options.group, options.period_s)
    _check_enough(table, healthy, max(FEWEST_ROWS, 5 * len(names)))
    stretches, short = list(healthy.values), calibration is None and healthy.rows < LONG_ROWS
    if calibration is not None:
        other = prepare(calibration, names, options.time, options.group, healthy.period_s)
        _check_enough(calibration, other, FEWEST_ROWS)
        stretches += other.values
        fitted = np.arange(healthy.rows + other.rows) < healthy.rows
    else:
        fitted = np.ones(healthy.rows, bool) if short and options.method == "linear" else split(healthy)

    rows = np.vstack(stretches)[fitted]
    centre = rows.mean(axis=0)
    constant = np.ptp(rows, axis=0) == 0
    if constant.all():
        raise InputError(f"{table.source}: no channel ever changes, so there is nothing to learn")
    scale = np.where(constant, np.maximum(abs(centre), 1.0), rows.std(axis=0))
    standard = [(stretch - centre) / scale for stretch in stretches]
    model = _fit(standard, fitted, options, healthy.period_s or 1.0, short)
    held_out = seen = model.residuals
    if options.method != "linear":
        held_out = seen[~fitted]
    elif not short:
        held_out = replay(model.arrays, standard)[~fitted]
        seen = np.vstack([seen, held_out])

    tuning = SHORT_TUNING if short else Tuning()
    if options.track_drift:
        # The baseline trails a drift, and a long window would alarm on that gap.
        tuning = tuning.model_copy(update={"drift_rows": DRIFT_ROWS, "windows": tuning.windows[:1]})
    limits, alarm_share = _calibrate(model, seen, held_out, tuning, options.false_alarm_rate, short)
    manifest = Manifest(
        kind="anomaly",
        inputs=tuple(Input(name=name) for name in names),
        sample_period_s=healthy.period_s,
        data_digest=digest_of(*stretches),
        seed=options.seed,
        scores={
            "preparation": healthy.summary(),
            "fitted_rows": int(fitted.sum()),
            "held_out_rows": len(held_out),
            "held_out_alarm_share": alarm_share,
            "short_table": short,
        },
        settings=Settings(method=options.method, tuning=tuning).model_dump(mode="json"),
    )
    return Bundle(manifest, model.arrays | limits | {"centre": centre, "scale": scale})


def _check_enough(table: Table, prepared: Prepared, fewest: int) -> None:
    usable = sum(max(0, len(stretch) - LAGS) for stretch in prepared.values)
    if usable < fewest:
        raise InputError(
            f"{table.source}: has {usable} usable rows in unbroken stretches; at least {fewest} are needed"
        )


def split(healthy: Prepared) -> NDArray[np.bool_]:
    """Hold out every fourth run, or with fewer runs, three of twelve blocks of time."""
    runs = list(dict.fromkeys(healthy.runs))
    parts = np.repeat([runs.index(run) for run in healthy.runs], list(map(len, healthy.values)))
    if not 0.1 < np.mean(parts % 4 == 3) < 0.4:
        parts = np.arange(healthy.rows) * 12 // healthy.rows
    return parts % 4 != 3


def _fit(
    standard: Sequence[Floats], fitted: NDArray[np.bool_], options: Options, period_s: float, short: bool
) -> Fitted:
    if options.method == "linear":
        ends = np.cumsum([len(stretch) for stretch in standard])
        cuts = np.union1d(ends[:-1], np.flatnonzero(np.diff(fitted)) + 1).astype(np.intp)
        pieces = np.split(np.vstack(standard), cuts)
        taught = [piece for piece, kept in zip(pieces, fitted[[0, *cuts]], strict=True) if kept]
        return fit_linear(taught, SHORT_UNEXPLAINED if short else UNEXPLAINED)
    from smr_training.anomaly.networks import fit_network

    recurrent, targets = options.method == "autoregressive", len(set(options.targets))
    return fit_network(standard, fitted, targets, recurrent, options.low_pass_s / period_s, options.seed)


def _calibrate(
    model: Fitted, seen: Floats, held_out: Floats, tuning: Tuning, rate: float, short: bool
) -> tuple[dict[str, NDArray[Any]], float]:
    """Limits that keep the held-out rows in alarm for no more than `rate`, and the share that they are."""
    distances = ((held_out @ model.arrays["whitening"].T) ** 2).sum(axis=1)
    limits = {
        "shift_limits": np.array([_shift_limits(seen, window, short) for window in tuning.windows]),
        "usual_distance": distances.mean(),
        "pattern_limit": max(distances.std(), LEAST_VARIANCE),
    }
    limits["shift_limits"][:, ~model.shift_tested] = np.inf
    tests = Tests(model.arrays | limits, tuning.model_copy(update={"cap": np.inf, "related_cap": np.inf}), ())
    scores = np.array([tests.step(row) for row in held_out])
    shifts, patterns = scores[:, :-1].max(axis=1), scores[:, -1]
    shift_gain, shift_share = _gain(shifts, 1.0, tuning, rate / 2)
    pattern_gain, pattern_share = _gain(patterns, 0.5 if short else PATTERN_FLOOR, tuning, rate / 2)
    limits["shift_limits"] *= shift_gain
    limits["pattern_limit"] *= pattern_gain * (SHORT_PATTERN_DOUBT if short else 1.0)
    return limits, shift_share + (0.0 if short else pattern_share)


def _shift_limits(residuals: Floats, window: float, short: bool) -> Floats:
    averages = lfilter([1 / window], [1, 1 / window - 1], residuals, axis=0)[int(window) :]
    white = np.maximum(mean_product(residuals, residuals), LEAST_VARIANCE) / (2 * window - 1)
    spread = np.sqrt(np.maximum(mean_product(averages, averages), white))
    del averages  # as large as the table
    doubt = 1 + SHORT_SHIFT_DOUBT * window / len(residuals) if short else 1.0
    return SHIFT_SIGMAS * doubt * spread / (1 - persistence(residuals)) ** SHIFT_PERSISTENCE


def _gain(scores: Floats, least: float, tuning: Tuning, rate: float) -> tuple[float, float]:
    """The lowest threshold, from `least` up, at which the alarm itself is on for no more than `rate`."""
    lowest = max(least, float(np.quantile(scores, 1 - rate)))
    candidates = np.geomspace(lowest, max(lowest, 1.001 * scores.max()), 24)
    latch, alarmed = Latch(tuning, 1, candidates.shape), np.zeros(len(candidates))
    for score in scores:
        latch.update(score / candidates[None])
        alarmed += latch.active
    chosen = int(np.argmax(alarmed <= rate * len(scores)))
    return float(candidates[chosen]), float(alarmed[chosen] / len(scores))
