"""Fits the coefficients of configured balances to healthy rows, and sets their limits."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from smr_edge.config.diagnosis import DiagnosisConfig
from smr_edge.config.editing import EditableYaml
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.diagnosis.detection.balances import Balances
from smr_edge.tables.table import Table
from smr_training.anomaly.balance_history import BalanceHistory
from smr_training.anomaly.held_out import fitted_rows
from smr_training.anomaly.preparation import Prepared, prepare

MOST_ROWS = 30_000  # that a fit looks at
ROWS_PER_COEFFICIENT = 10


class Fit(NamedTuple):
    """The fitted coefficients by name, and each fitted balance's limits (by window) and held-out error."""

    coefficients: dict[str, float]
    limits: dict[str, dict[float, float]]
    held_out_rms: dict[str, float]


class _Sample(NamedTuple):
    """Rows together with the outputs of the lag and rate filters, so that a fit need not filter again."""

    values: Floats
    lagged: Floats
    rates: Floats
    judged: NDArray[np.bool_]


def _without_blame(config: DiagnosisConfig) -> DiagnosisConfig:
    """The configuration without the expressions that only blame uses, so a table may lack their channels."""
    balances = {
        name: balance.model_copy(update={"process": "1"}) for name, balance in config.balances.items()
    }
    return config.model_copy(update={"balances": balances, "upset": "0"})


def healthy_rows(table: Table, config: DiagnosisConfig, time: str | None, group: str | None) -> Prepared:
    """Prepare the table's rows for a fit, with only the channels that the balances read."""
    names = table.channel_names(time, group)
    try:
        used = Balances(names, _without_blame(config), config.period_s).formulas.uses.any(axis=0)
    except InputError as error:
        raise InputError(f"{table.source}: {error}") from None
    if not used.any():
        raise InputError("the configuration has no balance to fit")
    period_s = max(config.period_s, table.period_s(time, group) or 0.0)
    # A balance must see a real transient whole, so nothing is taken for an outlier.
    return prepare(table, np.array(names)[used].tolist(), time, group, period_s, keep_outliers=True)


def _side_by_side(healthy: Prepared) -> Iterator[tuple[Floats, NDArray[np.bool_]]]:
    """Stretches of like length as (rows, channels, stretches), with the flags of their fitted rows."""
    flags = np.split(fitted_rows(healthy), np.cumsum(list(map(len, healthy.values)))[:-1])
    # Stretches whose lengths are within a factor of two share a block, so that little of it is padding.
    sizes = np.array([len(stretch).bit_length() for stretch in healthy.values])
    for size in np.unique(sizes):
        members = np.flatnonzero(sizes == size)
        longest = max(len(flags[member]) for member in members)
        block = np.full((longest, len(healthy.names), len(members)), np.nan)
        fitted = np.zeros((longest, len(members)), bool)
        for column, member in enumerate(members):
            block[: len(flags[member]), :, column] = healthy.values[member]
            fitted[: len(flags[member]), column] = flags[member]
        yield block, fitted


def _sample(healthy: Prepared, config: DiagnosisConfig, period_s: float) -> _Sample:
    stride, samples = healthy.rows // MOST_ROWS + 1, []
    for block, fitted in _side_by_side(healthy):
        chosen = fitted & (np.arange(len(block)) % stride == 0)[:, None]
        for chunk in BalanceHistory(healthy.names, config, period_s, block.shape[2]).chunks(block):
            parts = (chunk.values, chunk.lagged, chunk.rates, np.isfinite(chunk.residuals))
            samples.append([part[:, chosen[chunk.rows]] for part in parts])
    return _Sample(*map(np.hstack, zip(*samples, strict=True)))


def _fit_coefficients(
    sample: _Sample, names: Sequence[str], config: DiagnosisConfig
) -> tuple[dict[str, float], list[str]]:
    """Every coefficient, and the balances that apply in enough rows. The others stay as they were."""
    formulas = Balances(names, config, config.period_s).formulas
    coefficients, count = formulas.coefficients.copy(), len(config.balances)

    fitted = []

    def errors(guess: Floats, row: int, own: list[int], rows: _Sample) -> Floats:
        coefficients[own] = guess
        with np.errstate(all="ignore"):
            outputs = formulas.evaluate(
                rows.values, lambda at, _: (rows.lagged[at], rows.rates[at]), coefficients
            )
            return outputs[row] / outputs[count + row]  # the residual over its scale

    for row, (name, balance) in enumerate(config.balances.items()):
        rows = _Sample._make(part[:, sample.judged[row]] for part in sample)
        own = [list(config.coefficients).index(key) for key in balance.coefficients]
        if rows.values.shape[1] < ROWS_PER_COEFFICIENT * (len(own) + 1):
            continue
        fitted.append(name)
        if own:
            coefficients[own] = least_squares(
                errors, coefficients[own], x_scale="jac", args=(row, own, rows)
            ).x
    rounded = (float(f"{value:.6g}") for value in coefficients)
    return dict(zip(config.coefficients, rounded, strict=True)), fitted


def with_fit(config: DiagnosisConfig, fit: Fit) -> DiagnosisConfig:
    """A copy of the configuration with the fit's coefficients and limits."""
    balances = {
        name: balance.model_copy(
            update={
                "coefficients": {key: fit.coefficients[key] for key in balance.coefficients},
                "limits": fit.limits.get(name, balance.limits),
            }
        )
        for name, balance in config.balances.items()
    }
    return config.model_copy(update={"balances": balances})


def fit_balances(healthy: Prepared, config: DiagnosisConfig, margin: float) -> Fit:
    """Fit the coefficients on three quarters of the rows, and set the limits from all of them.

    Each limit is `margin` times the largest average that the balance reaches on any row.
    """
    period_s, config = healthy.period_s or config.period_s, _without_blame(config)
    coefficients, names = _fit_coefficients(_sample(healthy, config, period_s), healthy.names, config)
    fit = Fit(coefficients, {}, {})
    given, config = config, with_fit(config, fit)
    worst = np.zeros(sum(len(balance.limits) for balance in config.balances.values()))
    squares, counts = np.zeros((2, len(config.balances)))
    for block, fitted in _side_by_side(healthy):
        for chunk in BalanceHistory(healthy.names, config, period_s, block.shape[2]).chunks(block):
            worst = np.maximum(worst, abs(chunk.averages).max(axis=(1, 2)))
            held_out = chunk.residuals[:, ~fitted[chunk.rows]]
            squares += np.nansum(held_out**2, axis=1)
            counts += np.isfinite(held_out).sum(axis=1)
    limits = iter(np.maximum(margin * worst, 1e-9))
    for row, (name, balance) in enumerate(config.balances.items()):
        found = {window_s: float(f"{next(limits):.3g}") for window_s in balance.limits}
        if name in names and counts[row]:
            fit.limits[name], fit.held_out_rms[name] = found, float(np.sqrt(squares[row] / counts[row]))
    if not fit.limits:
        raise InputError(
            "no balance applies in enough of the rows; check `when` and `settle_s`, or give more rows"
        )
    # A fit that no held-out row has checked is not adopted.
    for name in config.balances.keys() - fit.limits.keys():
        fit.coefficients.update(given.balances[name].coefficients)
    return fit


def rewritten(source: Path, fit: Fit, folder: Path) -> str:
    """The configuration's text with new numbers, for a file in `folder`. Comments stay."""
    file = EditableYaml(source)
    document = file.content
    for name, balance in document["balances"].items():
        if balance.get("coefficients"):
            balance["coefficients"] = {key: fit.coefficients[key] for key in balance["coefficients"]}
        if name in fit.limits:
            balance["limits"] = {key: fit.limits[name][float(key)] for key in balance["limits"]}
    if folder.resolve() != source.parent.resolve():
        for name, model in document.get("models", {}).items():
            moved = os.path.relpath(source.parent / model["bundle"], folder)
            document["models"][name] = model | {"bundle": moved}
    return file.edited_text()
