"""Predicting and scoring the rows of a table with a surrogate bundle of one target or of several."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smr_edge.bundles.bundle import Bundle
from smr_edge.core.frame import Floats
from smr_edge.margins.surrogate import Surrogate, category_indices
from smr_edge.margins.surrogate_targets import split_targets
from smr_edge.tables.table import Table

_PARTS = ("mean", "lower", "upper")


def input_rows(table: Table, inputs: Sequence[str], categories: Mapping[str, Sequence[str]]) -> Floats:
    """The table's inputs as `Surrogate` takes them. NaN stands for a missing cell or an unknown category."""
    table.require(*inputs)
    columns = [
        category_indices(table.text(name), categories[name]) if name in categories else table.numbers(name)
        for name in inputs
    ]
    return np.column_stack(columns)


def _column_names(target: str, target_count: int) -> list[str]:
    return [part if target_count == 1 else f"{target}_{part}" for part in _PARTS]


def predict_table(bundle: Bundle, table: Table) -> dict[str, NDArray[Any]]:
    """The columns `mean`, `lower`, `upper` and `outside`; with several targets, `TARGET_mean` and so on."""
    targets = split_targets(bundle)
    columns: dict[str, NDArray[Any]] = {}
    outside = np.zeros(table.rows, dtype=bool)
    for target, own_bundle in targets.items():
        model = Surrogate(own_bundle)
        predicted = model.predict(input_rows(table, model.inputs, model.settings.categories))
        columns.update(zip(_column_names(target, len(targets)), predicted[:3], strict=True))
        outside |= predicted.outside
    return columns | {"outside": outside.astype(np.int8)}


def accuracy(truth: Floats, predicted: Floats) -> dict[str, float]:
    """The root mean square error, and the share of the variance that is explained."""
    mean_square = float(np.mean(np.square(truth - predicted)))
    return {"rmse": mean_square**0.5, "r2": 1 - mean_square / (float(truth.var()) or np.inf)}


def score_predictions(
    bundle: Bundle, predicted: Mapping[str, NDArray[Any]], table: Table
) -> dict[str, dict[str, float]]:
    """Score the result of `predict_table` for each target that the table holds.

    Each has the `rows` with both a value and a prediction, their `rmse` and `r2`, and the share `covered`
    by the interval.
    """
    targets = split_targets(bundle)
    scores = {}
    for target in targets:
        if table.find(target) is None:
            continue
        columns = [table.numbers(target), *(predicted[name] for name in _column_names(target, len(targets)))]
        known = np.isfinite(columns[0]) & np.isfinite(columns[1])
        if known.any():
            truth, mean, lower, upper = (column[known] for column in columns)
            covered = float(np.mean((lower <= truth) & (truth <= upper)))
            scores[target] = {"rows": len(truth), **accuracy(truth, mean), "covered": covered}
    return scores


def score_lines(scores: Mapping[str, Mapping[str, float]]) -> list[str]:
    """The result of `score_predictions` in words."""
    return [
        f"{target}: RMSE {score['rmse']:.4g}, R² {score['r2']:.4f}; "
        f"the 95 % interval covers {100 * score['covered']:.1f} % of {score['rows']:,} rows"
        for target, score in scores.items()
    ]
