"""PRONTO, a multiphase flow rig: two splits, each with and without naming the operating point.

The table has `run` (one spell of one label; 2xx is day 2 and 4xx is day 4), `time_s`, `label` and channels.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.errors import InputError
from smr_edge.diagnosis.detection.empirical import predict_table
from smr_edge.tables.reader import read_table
from smr_edge.tables.table import Table
from smr_training.anomaly.scoring import score_lines, score_predictions
from smr_training.anomaly.training import AnomalyOptions, train_anomaly
from smr_training.columns import sensor_columns

Flags = NDArray[np.bool_]

OPERATING_POINT = ("AirIn", "WaterIn")
HEALTHY = "Normal"
BLOCK_S = 120
TRAINING_RUNS = (402, 404)  # of the second split


def splits(table: Table) -> dict[str, tuple[Flags, Flags]]:
    """The training rows and the test rows of each split."""
    runs, healthy = table.numbers("run"), table.text("label") == HEALTHY
    most_blocks = healthy & (table.numbers("time_s") // BLOCK_S % 4 != 3)
    two_runs = healthy & np.isin(runs, TRAINING_RUNS)
    return {
        f"Split 1, every fourth healthy block of {BLOCK_S} s left out": (most_blocks, ~most_blocks),
        "Split 2, runs 402 and 404 against the rest of day 4": (two_runs, (runs // 100 == 4) & ~two_runs),
    }


def _unlabelled(table: Table, rows: Flags) -> Table:
    names = ["run", "time_s", *sensor_columns(table, None)]
    return Table(table.source, {name: table.numbers(name)[rows] for name in names})


def measure(path: Path) -> Iterator[str]:
    """Train and score the default detector on each split, and yield the lines to print."""
    table = read_table(path / "pronto.parquet" if path.is_dir() else path)
    table.require("run", "time_s", "label", *OPERATING_POINT)
    for title, (training, test) in splits(table).items():
        if not training.any() or not test.any():
            raise InputError(f"{table.source}: lacks the rows for {title}")
        tested = _unlabelled(table, test)
        for point in (OPERATING_POINT, ()):
            bundle = train_anomaly(_unlabelled(table, training), AnomalyOptions(operating_point=point))
            scores = score_predictions(
                predict_table(bundle, tested), table.text("label")[test], tested.runs()
            )
            yield f"{title}, " + (f"--operating-point {','.join(point)}" if point else "no operating point")
            yield from (f"  {line}" for line in score_lines(scores))
