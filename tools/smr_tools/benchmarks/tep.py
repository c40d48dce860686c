"""The Tennessee Eastman process: fit on d00, calibrate on d00_te, and run each fault from a fresh state."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.diagnosis.empirical import predict_table
from smr_edge.tables.table import Table
from smr_training.anomaly.training import Options, train_anomaly

VARIABLES = 52
NORMAL_ROWS = 160  # before each fault
FAINT = ("d03", "d09", "d15")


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
    normal = _read(folder, "d00_te")
    bundle = train_anomaly(_table(_read(folder, "d00")), Options(), _table(normal))
    faults = sorted({path.name[:3] for path in folder.glob("d??_te.dat*")} - {"d00"})
    if not faults:
        raise InputError(f"{folder}: holds no fault file, such as d01_te.dat")
    detected, false, clearing = {}, [], []
    for fault in faults:
        values = _read(folder, f"{fault}_te")
        # The faults never end, so normal rows are appended to show that the alarm does.
        alarm = predict_table(bundle, _table(np.vstack([values, normal[:NORMAL_ROWS]])))["alarm"]
        before, during, after = np.split(alarm, [NORMAL_ROWS, len(values)])
        detected[fault] = during.mean()
        false.append(before.mean())
        clearing.append(np.inf if after.all() else int(after.argmin()))
        yield f"{fault}: detected {during.mean():.1%}, false {before.mean():.1%}, {_clears(clearing[-1])}"
    plain = [rate for fault, rate in detected.items() if fault not in FAINT]
    yield (
        f"mean of {len(faults)} faults: detected {np.mean(list(detected.values())):.1%} "
        f"({np.mean(plain or np.nan):.1%} without the faint ones), false alarms {np.mean(false):.2%}, "
        f"{_clears(max(clearing))}"
    )
