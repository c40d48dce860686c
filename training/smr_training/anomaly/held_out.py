"""Which healthy rows are left out of a fit, and what `smr predict` gives on them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smr_edge.bundles.bundle import Bundle
from smr_edge.core.frame import Floats
from smr_edge.diagnosis.detection.empirical import Predictions, predict_rows
from smr_edge.diagnosis.detection.regions import STRAY_ROWS
from smr_edge.tables.table import Table
from smr_training.anomaly.preparation import Prepared, stretches

Flags = NDArray[np.bool_]

FOLDS = 4
TIME_BLOCKS = 12  # a table with too few runs is split into this many blocks of time
# Whole runs are held out only if they make up a share of the rows between these two.
LEAST_FOLD_SHARE, MOST_FOLD_SHARE = 0.1, 0.4
# Short blocks, so that leaving one out seldom leaves out a whole operating point.
REGIONAL_TIME_BLOCKS = 48
REGIONAL_FEWEST_RUNS = 12


def fitted_rows(healthy: Prepared) -> Flags:
    """Flags all rows but every fourth run's, or with fewer runs, all but three of twelve blocks of time."""
    parts = healthy.run_numbers
    held_out_share = np.mean(parts % FOLDS == FOLDS - 1)
    if not LEAST_FOLD_SHARE < held_out_share < MOST_FOLD_SHARE:
        parts = np.arange(healthy.rows) * TIME_BLOCKS // healthy.rows
    return parts % FOLDS != FOLDS - 1


def regional_folds(healthy: Prepared) -> NDArray[np.intp]:
    """The fold of each row, for a model with operating points: whole runs if there are many, else blocks."""
    folds = healthy.run_numbers % FOLDS
    has_many_runs = len(set(healthy.runs)) >= REGIONAL_FEWEST_RUNS
    if has_many_runs and np.bincount(folds).max() < MOST_FOLD_SHARE * healthy.rows:
        return folds
    return np.arange(healthy.rows) * REGIONAL_TIME_BLOCKS // healthy.rows % FOLDS


class RawRows(NamedTuple):
    """A table as `smr predict` reads it, with its outliers and gaps, beside its prepared form."""

    values: Floats
    times_s: Floats
    runs: dict[str, NDArray[np.intp]]
    prepared: Prepared

    @classmethod
    def of(cls, table: Table, prepared: Prepared, time: str | None, group: str | None) -> "RawRows":
        times_s = table.times_s(time, group, prepared.period_s or 1.0)
        return cls(table.matrix(prepared.names), times_s, table.runs(group), prepared)

    def matching(self, flags: Flags) -> Flags:
        """Carry flags over from the prepared rows to the raw ones. Each takes that of the next in its run."""
        prepared_times_s = np.concatenate(self.prepared.times_s)
        ends = np.cumsum(np.bincount(self.prepared.run_numbers))
        matched = np.zeros(len(self.values), bool)
        for run, start, stop in zip(dict.fromkeys(self.prepared.runs), [0, *ends], ends, strict=False):
            rows = self.runs[run]
            following = np.searchsorted(prepared_times_s[start : stop - 1], self.times_s[rows])
            matched[rows] = flags[start + following]
        return matched

    def predict(self, bundle: Bundle, chosen: Flags) -> Predictions:
        """What `smr predict` gives on a file of the chosen rows alone. The other rows get zeros.

        A model that waits for the plant to settle also gets the rows just before, to see that it moved.
        """
        if settle_rows := int(bundle.arrays.get("settle_rows", 0)):
            raw_per_prepared_row = math.ceil(len(self.values) / self.prepared.rows)
            lead_rows = (settle_rows + STRAY_ROWS + 1) * raw_per_prepared_row
            chosen = chosen.copy()
            for start, _ in stretches(chosen):
                chosen[max(start - lead_rows, 0) : start] = True
        runs = [rows[chosen[rows]] for rows in self.runs.values() if chosen[rows].any()]
        return predict_rows(bundle, self.values, self.times_s, runs)


def row_ranges(chosen: Flags) -> list[list[int]]:
    """The first and the last row of each stretch of chosen rows, counted from 1."""
    return [[start + 1, stop] for start, stop in stretches(chosen).tolist()]
