"""From healthy rows to a bundle: fit a model, set its thresholds on other rows, and measure its alarms."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from smr_edge.bundles.bundle import Bundle, Input, Manifest, digest_of
from smr_edge.config.schema import Schema
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.diagnosis.detection.empirical import PERIOD_TOLERANCE, AnomalySettings, Method
from smr_edge.diagnosis.detection.residual_tests import Tuning
from smr_edge.tables.table import Table
from smr_training.anomaly.held_out import FOLDS, Flags, RawRows, fitted_rows, regional_folds
from smr_training.anomaly.linear import LAGS, fit_linear, linear_residuals, with_frozen_tests
from smr_training.anomaly.measurement import Basis, measure
from smr_training.anomaly.preparation import Prepared, prepare
from smr_training.anomaly.regions import RegionalRows, residual_statistics
from smr_training.anomaly.residuals import ResidualModel
from smr_training.anomaly.thresholds import set_thresholds, set_wide_thresholds
from smr_training.columns import sensor_columns, varying_labels

MOST_CHANNELS = 500
MOST_REGIONAL_CHANNELS = 100  # each region has weights of its own
FEWEST_ROWS = 50
FEWEST_REGIONAL_ROWS = 400
LONG_ROWS = 2000  # a table this long can spare a quarter for the thresholds
ROWS_PER_CHANNEL = 5  # at least, so that the covariance can be estimated
HIGHEST_RATE = 0.2  # of false alarms, that may be asked for
DRIFT_ROWS = 300.0  # the time constant with which `track_drift` follows a drift
# A short table shows only part of what is normal, and nothing of how the plant settles after an upset.
SHORT_TUNING = Tuning(windows=(8.0,), cap=100.0, clear=0.6, hold_rows=23, recovery=0.7)


class AnomalyOptions(Schema):
    """The options of `smr train anomaly`."""

    method: Method = "linear"
    inputs: Sequence[str] = ()  # every sensor column when empty
    targets: Sequence[str] = ()  # what a network predicts
    low_pass_s: float = Field(default=0.0, ge=0)  # the time constant of a network's inputs
    time: str | None = None
    group: str | None = None
    period_s: float | None = Field(default=None, gt=0)
    false_alarm_rate: float = Field(default=0.01, ge=0, le=HIGHEST_RATE)
    track_drift: bool = False
    seed: int = Field(default=0, ge=0, lt=2**32)
    operating_point: Sequence[str] = ()  # the channels that set it; the others are judged given these


class _Rows(NamedTuple):
    """The prepared rows of the training table, followed by those of the calibration table."""

    standard: list[Floats]  # standardised stretches
    runs: NDArray[np.intp]  # the number of each row's run
    fitted: Flags


class _Candidate(NamedTuple):
    """A model that has no thresholds yet."""

    model: ResidualModel  # with the residuals that will set them
    runs: NDArray[np.intp]  # of those residuals
    # With operating points: the arrays of each fold's model, and the training rows that it did not see.
    folds: Sequence[tuple[dict[str, NDArray[Any]], Flags]] = ()


def train_anomaly(table: Table, options: AnomalyOptions, calibration: Table | None = None) -> Bundle:
    """Learn every row of `table` as healthy. The manifest's scores hold what `measurement` found."""
    names = columns_of(table, options)
    point = list(dict.fromkeys(table.require(*options.operating_point)))
    fewest = max(FEWEST_REGIONAL_ROWS if point else FEWEST_ROWS, ROWS_PER_CHANNEL * len(names))
    healthy = _prepared(table, names, options, options.period_s, fewest)
    stretches, runs = list(healthy.values), healthy.run_numbers
    short = calibration is None and healthy.rows < LONG_ROWS and not point
    if calibration is not None:
        other = _prepared(calibration, names, options, healthy.period_s, FEWEST_ROWS)
        stretches += other.values
        runs = np.concatenate([runs, runs[-1] + 1 + other.run_numbers])
        fitted = np.arange(len(runs)) < healthy.rows
    elif point or (short and options.method == "linear"):
        fitted = np.ones(healthy.rows, bool)
    else:
        fitted = fitted_rows(healthy)

    centre, scale = _centre_and_scale(table, np.vstack(stretches)[fitted])
    rows = _Rows([(stretch - centre) / scale for stretch in stretches], runs, fitted)
    if point:
        candidate = _fit_regional(table, rows, healthy, [names.index(name) for name in point])
    elif options.method == "linear":
        candidate = _fit_linear(rows, short)
    else:
        candidate = _fit_network(rows, options, healthy.period_s or 1.0)

    tuning, rate = _tuning(options, short), options.false_alarm_rate
    if short:
        limits, upper_bound = set_wide_thresholds(candidate.model, tuning, rate), None
    else:
        limits, upper_bound = set_thresholds(candidate.model, candidate.runs, tuning, rate)
    settings = AnomalySettings(method=options.method, tuning=tuning, operating_point=tuple(point))
    manifest = Manifest(
        kind="anomaly",
        inputs=tuple(Input(name=name) for name in names),
        sample_period_s=healthy.period_s,
        data_digest=digest_of(*stretches),
        seed=options.seed,
        settings=settings.model_dump(mode="json"),
    )
    arrays = candidate.model.arrays | limits | {"centre": centre, "scale": scale}
    if options.method == "linear" and not short and not point:
        arrays = with_frozen_tests(arrays, np.vstack(stretches))
    bundle = Bundle(manifest, arrays)

    if calibration is None:
        raw = RawRows.of(table, healthy, options.time, options.group)
        basis, trials = _trials(bundle, candidate, raw, fitted)
    else:
        raw = RawRows.of(calibration, other, options.time, options.group)
        basis, trials = Basis.CALIBRATION, [(bundle, np.ones(calibration.rows, bool))]
    scores = measure(raw, basis, trials) | {
        "preparation": healthy.summary(),
        "fitted_rows": int(fitted.sum()),
        "short_table": short,
        "asked_alarm_share": rate,
        "alarm_share_upper_bound": upper_bound,
        "varying_labels": varying_labels(table),
    }
    return replace(bundle, manifest=manifest.model_copy(update={"scores": scores}))


def columns_of(table: Table, options: AnomalyOptions) -> list[str]:
    """The model's channels: the targets, if any, then the inputs and the operating point."""
    if (options.method == "linear") == bool(options.targets):
        raise InputError("--target goes with --method feedforward or autoregressive; each needs the other")
    if options.operating_point and options.method != "linear":
        raise InputError("--operating-point goes with --method linear only")
    targets, point = table.require(*options.targets), table.require(*options.operating_point)
    inputs = table.require(*options.inputs) or sensor_columns(table, options.group, options.time)
    names = list(dict.fromkeys([*targets, *inputs, *point]))
    count = len(names) - len({*targets, *point})
    most = MOST_REGIONAL_CHANNELS if point else MOST_CHANNELS
    if not 0 < count <= most:
        besides = " besides the operating point" if point else ""
        raise InputError(f"{table.source}: has {count} inputs{besides}; 1 to {most} are needed")
    return names


def _prepared(
    table: Table, names: list[str], options: AnomalyOptions, period_s: float | None, fewest: int
) -> Prepared:
    row_period_s = table.period_s(options.time, options.group)
    if period_s and row_period_s and row_period_s > PERIOD_TOLERANCE * period_s:
        raise InputError(
            f"{table.source}: its rows are {row_period_s:g} s apart, "
            f"which is too slow for a model that runs every {period_s:g} s"
        )
    prepared = prepare(table, names, options.time, options.group, period_s)
    usable = sum(max(0, len(stretch) - LAGS) for stretch in prepared.values)
    if usable < fewest:
        raise InputError(
            f"{table.source}: has {usable} usable rows in unbroken stretches; at least {fewest} are needed"
        )
    return prepared


def _centre_and_scale(table: Table, values: Floats) -> tuple[Floats, Floats]:
    centre = values.mean(axis=0)
    constant = np.ptp(values, axis=0) == 0
    if constant.all():
        raise InputError(f"{table.source}: no channel ever changes, so there is nothing to learn")
    return centre, np.where(constant, np.maximum(abs(centre), 1.0), values.std(axis=0))


def _tuning(options: AnomalyOptions, short: bool) -> Tuning:
    tuning = SHORT_TUNING if short else Tuning()
    if options.track_drift:
        # The baseline trails a drift, and a long window would alarm on that gap.
        return tuning.model_copy(update={"drift_rows": DRIFT_ROWS, "windows": tuning.windows[:1]})
    return tuning


def _fit_linear(rows: _Rows, short: bool) -> _Candidate:
    """Fit the linear model. Its residuals are cross-validated ones, then those of the rows left out."""
    # Cut the rows wherever a stretch ends, and wherever fitted rows meet rows that are left out.
    ends = np.cumsum([len(stretch) for stretch in rows.standard])
    cuts = np.union1d(ends[:-1], np.flatnonzero(np.diff(rows.fitted)) + 1).astype(np.intp)
    pieces, piece_runs = np.split(np.vstack(rows.standard), cuts), np.split(rows.runs, cuts)
    is_fitted = rows.fitted[[0, *cuts]]
    model = fit_linear(list(compress(pieces, is_fitted)), short)
    runs = [each[LAGS:] for each in compress(piece_runs, is_fitted)]
    if not is_fitted.all():
        left_out = linear_residuals(model.arrays, list(compress(pieces, ~is_fitted)))
        model = model._replace(residuals=np.vstack([model.residuals, left_out]))
        runs += compress(piece_runs, ~is_fitted)
    return _Candidate(model, np.concatenate(runs))


def _fit_network(rows: _Rows, options: AnomalyOptions, period_s: float) -> _Candidate:
    from smr_training.anomaly.networks import fit_network  # scikit-learn is slow to import

    recurrent, targets = options.method == "autoregressive", len(set(options.targets))
    low_pass_rows = options.low_pass_s / period_s
    model = fit_network(rows.standard, rows.fitted, targets, recurrent, low_pass_rows, options.seed)
    return _Candidate(model._replace(residuals=model.residuals[~rows.fitted]), rows.runs[~rows.fitted])


def _fit_regional(table: Table, rows: _Rows, healthy: Prepared, point_columns: list[int]) -> _Candidate:
    """Fit a model for each operating point, on every training row. Its residuals come from folds."""
    regional = RegionalRows(rows.standard, point_columns)
    arrays = regional.fit(rows.fitted)
    residuals = np.zeros((len(rows.runs), len(arrays["owners"])))
    inside = np.zeros(len(rows.runs), bool)
    residuals[~rows.fitted], inside[~rows.fitted] = regional.residuals(arrays, ~rows.fitted)
    fold_numbers = np.full(len(rows.runs), -1)
    fold_numbers[rows.fitted] = regional_folds(healthy)
    folds = []
    for left_out in fold_numbers == np.arange(FOLDS)[:, None]:
        fold_arrays = regional.fit(rows.fitted & ~left_out)
        residuals[left_out], inside[left_out] = regional.residuals(fold_arrays, left_out)
        folds.append((fold_arrays, left_out))
    if inside.mean() < 0.5:
        raise InputError(
            f"{table.source}: most rows are at an operating point that the other rows do not show; "
            "record each point for longer, or name fewer channels in --operating-point"
        )
    residuals = residuals[inside]
    model = ResidualModel(
        arrays | residual_statistics(residuals), np.ones(residuals.shape[1], bool), residuals
    )
    return _Candidate(model, rows.runs[inside], folds)


def _trials(
    bundle: Bundle, candidate: _Candidate, raw: RawRows, fitted: Flags
) -> tuple[Basis, list[tuple[Bundle, Flags]]]:
    """Which model is to be tried on which raw rows of the training table."""
    if candidate.folds:
        return Basis.FOLDS, [
            (replace(bundle, arrays={**bundle.arrays, **arrays}), raw.matching(left_out))
            for arrays, left_out in candidate.folds
        ]
    if fitted.all():
        return Basis.FITTED, [(bundle, np.ones(len(raw.values), bool))]
    return Basis.HELD_OUT, [(bundle, raw.matching(~fitted))]
