"""The classifier on NPPAD (Qi et al., 2022), with default settings, on runs left out of training."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from smr_edge.core.errors import InputError
from smr_edge.diagnosis.recognition.classifier import ConditionClassifier
from smr_edge.tables.reader import read_table
from smr_edge.tables.table import Table
from smr_training.classifier.evaluation import Evaluation, noisy, share, try_out
from smr_training.classifier.recipe import Recipe
from smr_training.classifier.report import percent
from smr_training.classifier.runs import ColumnRoles, LabelledRuns, Split, from_table, split_runs
from smr_training.classifier.study import run_study
from smr_training.classifier.training import train
from smr_training.report import Grid

LEFT_OUT = ("FLB", "LLB", "LR", "SLBIC", "SLBOC")
_FAULTS = (*LEFT_OUT, "LOCA", "LOCAC", "RI", "RW", "SGATR", "SGBTR")
# What a plant can measure. The source also has break flows and other values that only a simulator knows.
_CHANNELS = (
    *("P", "TAVG", "THA", "THB", "TCA", "TCB", "WRCA", "WRCB", "PSGA", "PSGB", "WFWA", "WFWB", "WSTA"),
    *("WSTB", "LVPZ", "LSGA", "LSGB", "NSGA", "NSGB", "TBLD", "PWNT", "SCMA", "PRB", "TRB", "LWRB", "WHPI"),
    *("WCHG", "WLD", "WSPY", "WCSP", "HTR", "TKLV", "PPM", "RM1", "RM2", "RM3", "RM4", "RC87"),
)
_PUBLISHED = "Operation_csv_data"
_ONSET_S, _END_S = 100.0, 1000.0


def load(folder: Path) -> LabelledRuns:
    extract = folder / "nppad.parquet"
    published = folder / _PUBLISHED if (folder / _PUBLISHED).is_dir() else folder
    table = read_table(extract) if extract.exists() else _gathered(published)
    return from_table(table, ColumnRoles(inputs=_CHANNELS))


def _gathered(folder: Path) -> Table:
    """The published files, a folder for each class. Faults act after 100 s; `MD/1` shows none."""
    parts = []
    for kind in (*_FAULTS, "Normal", "MD"):
        for path in sorted((folder / kind).glob("1.csv" if kind == "MD" else "*.csv")):
            table = read_table(path)
            times_s, run = table.instants_s("TIME"), f"{kind}/{path.stem}"
            if times_s.max() > _ONSET_S and run != "LOCAC/26":  # that one is a copy of SLBIC/26
                labels = np.where((times_s > _ONSET_S) & (kind in _FAULTS), kind, "Normal")
                columns = {"run": np.full(table.rows, run), "label": labels, "time_s": times_s}
                columns |= {name: table.numbers(name) for name in _CHANNELS}
                parts.append({name: column[times_s <= _END_S] for name, column in columns.items()})
    if not parts:
        raise InputError(
            f"{folder}: holds no {_PUBLISHED}, no folders such as LOCA with CSV files, and no extract"
        )
    return Table(str(folder), {name: np.concatenate([part[name] for part in parts]) for name in parts[0]})


def measure(folder: Path, seeds: Sequence[int]) -> Iterator[str]:
    """Train and test both classifier recipes on the NPPAD data. Yields the result's lines."""
    data = load(folder)
    if absent := [name for name in _FAULTS if name not in data.classes]:
        raise InputError(f"{folder}: has no run of {', '.join(absent)}; the download is not whole")
    yield f"{len(data.runs)} runs, {len(data.labels):,} rows. Mean and range over seeds {list(seeds)}."
    studies = [run_study(data, Recipe(seed)) for seed in seeds]
    figures = [[_figures(study.evaluations[method]) for study in studies] for method in ("paper", "default")]
    rows = [
        [name, *(_spread([split[name] for split in method]) for method in figures)] for name in figures[0][0]
    ]
    shuffled = [
        study.bundles["paper"].manifest.model_dump()["scores"]["shuffled_row_accuracy"] for study in studies
    ]
    rows.append(["Shuffled rows: accuracy", _spread(shuffled), ""])
    yield Grid(["", "Paper's recipe", "Default"], rows).as_text()
    healthy, faulty = map(_spread, zip(*(repeated(data, study.split) for study in studies), strict=True))
    yield f"\nTest rows that equal a training row: {healthy} of the healthy ones, {faulty} of the others."
    yield "\nRows flagged unknown when a fault is left out of training (with 0.5 % noise in brackets):"
    left_out = [_left_out(data, name, seed) for seed, name in enumerate(LEFT_OUT, seeds[0])]
    yield Grid(["Left out", "Its rows", "Known test rows"], left_out).as_text()


def repeated(data: LabelledRuns, split: Split) -> tuple[float, float]:
    """The source has no noise, and most of its runs begin alike, so a split by run still shares rows."""
    kinds = np.unique(data.values, axis=0, return_inverse=True)[1]
    seen = np.isin(kinds, kinds[split.training])
    return share(seen[split.test & data.is_healthy]), share(seen[split.test & ~data.is_healthy])


def _figures(evaluation: Evaluation) -> dict[str, float]:
    figures = {f"{name}: accuracy": trial.accuracy for name, trial in evaluation.trials.items()}
    figures["Worst channel stuck: accuracy"] = min(evaluation.stuck.values())
    figures["Worst channel missing: accuracy"] = min(evaluation.missing.values())
    for name, trial in evaluation.trials.items():
        if trial.data.is_healthy.any():
            figures[f"{name}: healthy rows called a fault"] = trial.false_fault_share
        figures[f"{name}: flagged unknown"] = trial.unknown_share
    return figures | {"As recorded: calibration error": evaluation.clean.calibration_error}


def _spread(shares: Sequence[float]) -> str:
    return f"{percent(float(np.mean(shares)))} ({100 * min(shares):.2f} to {100 * max(shares):.2f})"


def _left_out(data: LabelledRuns, name: str, seed: int) -> tuple[str, str, str]:
    """No row of the fault's runs is trained on, not even the healthy ones before it."""
    label = data.classes.index(name)
    known = data.of_runs([rows for rows in data.runs if label not in data.labels[rows]])
    classes = tuple(other for other in data.classes if other != name)
    known = replace(known, classes=classes, labels=known.labels - (known.labels > label))
    split = split_runs(known, seed)
    model = ConditionClassifier.of(train(known, split, Recipe(seed)))
    its, others = (
        "{} ({})".format(*(percent(try_out(model, copy).unknown_share) for copy in (part, noisy(part))))
        for part in (data.only(data.labels == label), known.only(split.test))
    )
    return name, its, others
