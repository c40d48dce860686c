"""The Tennessee Eastman process: fit on d00, calibrate on d00_te, and run each fault from a fresh state."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.diagnosis.detection.empirical import predict_table
from smr_edge.tables.table import Table
from smr_training.anomaly.training import AnomalyOptions, train_anomaly

VARIABLES = 52
NORMAL_ROWS = 160  # before each fault
FAINT = ("d03", "d09", "d15")
UNSEEN = ("d02", "d05", "d09", "d11", "d13", "d17", "d19")  # no setting was chosen on these files


class _Result(NamedTuple):
    detected_share: float
    false_alarm_share: float
    clearing_rows: float


def _read(folder: Path, stem: str) -> Floats:
    path = next(iter(sorted(folder.glob(f"{stem}.dat*"))), folder / f"{stem}.dat")
    try:
        with warnings.catch_warnings(action="ignore"):  # of an empty file, which is refused below
            values = np.loadtxt(path, ndmin=2, encoding="utf-8-sig")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path}: {error}") from None
    if VARIABLES not in values.shape or max(values.shape) <= NORMAL_ROWS:
        raise InputError(f"{path}: expected {VARIABLES} variables and over {NORMAL_ROWS} rows")
    return values if values.shape[1] == VARIABLES else values.T


def _table(values: Floats) -> Table:
    return Table("Tennessee Eastman", {f"x{index + 1}": column for index, column in enumerate(values.T)})


def _clears(rows: float) -> str:
    return f"clears within {rows} rows" if rows < np.inf else f"still in alarm {NORMAL_ROWS} rows after it"


def measure(folder: Path) -> Iterator[str]:
    """Train once, score every fault file in the folder, and yield the lines to print."""
    normal = _read(folder, "d00_te")
    bundle = train_anomaly(_table(_read(folder, "d00")), AnomalyOptions(), _table(normal))
    faults = sorted({path.name[:3] for path in folder.glob("d??_te.dat*")} - {"d00"})
    if not faults:
        raise InputError(f"{folder}: holds no fault file, such as d01_te.dat")
    results = {}
    for fault in faults:
        values = _read(folder, f"{fault}_te")
        # The faults never end, so normal rows are appended to show that the alarm does.
        alarm = predict_table(bundle, _table(np.vstack([values, normal[:NORMAL_ROWS]])))["alarm"]
        before, during, after = np.split(alarm, [NORMAL_ROWS, len(values)])
        clearing = np.inf if after.all() else int(after.argmin())
        results[fault] = _Result(during.mean(), before.mean(), clearing)
        yield f"{fault}: detected {during.mean():.1%}, false {before.mean():.1%}, {_clears(clearing)}"
    for unseen, title in ((False, "that chose the settings"), (True, "that only report")):
        if group := {fault: result for fault, result in results.items() if (fault in UNSEEN) == unseen}:
            yield f"mean of {len(group)} faults {title}: {_means(group)}"


def _means(results: dict[str, _Result]) -> str:
    detected, false_alarms, clearing = np.transpose(list(results.values()))
    plain = [result.detected_share for fault, result in results.items() if fault not in FAINT]
    return (
        f"detected {detected.mean():.1%} ({np.mean(plain or np.nan):.1%} without the faint ones), "
        f"false alarms {false_alarms.mean():.2%}, {_clears(clearing.max())}"
    )
