"""SKAB by its leaderboard's protocol: fit on each file's first 400 rows, and score the rest row by row."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.errors import InputError
from smr_edge.diagnosis.detection.empirical import predict_table
from smr_edge.tables.reader import read_table
from smr_edge.tables.table import Table
from smr_training.anomaly.training import AnomalyOptions, train_anomaly
from smr_training.columns import sensor_columns

TRAINING_ROWS = 400


def alarms(table: Table, track_drift: bool) -> NDArray[np.bool_]:
    """The detector sees the sensor columns alone: no label and no timestamp."""
    columns = {name: table.numbers(name) for name in sensor_columns(table, None)}
    if table.rows <= TRAINING_ROWS or not columns:
        raise InputError(f"{table.source}: not a SKAB file, which has sensors and over {TRAINING_ROWS} rows")
    first, rest = (
        Table(table.source, {name: column[rows] for name, column in columns.items()})
        for rows in (slice(TRAINING_ROWS), slice(TRAINING_ROWS, None))
    )
    return predict_table(train_anomaly(first, AnomalyOptions(track_drift=track_drift)), rest)["alarm"] > 0


def _anomalous(table: Table) -> NDArray[np.bool_]:
    labels = table.numbers("anomaly")
    for row in np.flatnonzero(~np.isin(labels, (0, 1))):
        raise InputError(f"{table.place(int(row))}: anomaly is neither 0 nor 1")
    return labels > 0


def scores(alarm: NDArray[np.bool_], truth: NDArray[np.bool_]) -> tuple[float, float, float]:
    """F1, and the false and missed alarm rates."""
    hits, false, missed = (alarm & truth).sum(), (alarm & ~truth).sum(), (~alarm & truth).sum()
    return hits / (hits + (false + missed) / 2), false / (~truth).sum(), missed / truth.sum()


def measure(folder: Path) -> Iterator[str]:
    """Score the anomaly model on the SKAB files, with and without drift tracking. Yields the lines."""
    tables = [read_table(path) for path in sorted(folder.rglob("*.csv"))]
    labelled = [table for table in tables if table.find("anomaly")]
    if not labelled:
        raise InputError(f"{folder}: holds no CSV file with an `anomaly` column")
    truth = np.concatenate([_anomalous(table)[TRAINING_ROWS:] for table in labelled])
    if truth.all() or not truth.any():
        raise InputError(f"{folder}: needs both normal and anomalous rows after the first {TRAINING_ROWS}")
    yield f"{len(labelled)} labelled files: {len(truth):,} scored rows, {truth.sum():,} anomalous"
    yield f"always in alarm: F1 {scores(np.ones_like(truth), truth)[0]:.3f}"
    for title, track_drift in (("default", False), ("--track-drift", True)):
        f1, false, missed = scores(np.concatenate([alarms(table, track_drift) for table in labelled]), truth)
        yield f"{title}: F1 {f1:.3f}, false alarms {false:.2%}, missed {missed:.2%}"
        for table in tables:
            if not table.find("anomaly"):
                share = alarms(table, track_drift).mean()
                yield f"  healthy run {Path(table.source).name}: {share:.2%} in alarm"
