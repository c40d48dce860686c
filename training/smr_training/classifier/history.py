"""Recorded history as labelled runs: labels and exclusions by time interval, suspect sensors left out."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from smr_edge.bundles.bundle import Bundle
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.diagnosis.recognition.classifier import ConditionClassifier
from smr_edge.diagnosis.recognition.features import Mask, Rows
from smr_edge.diagnosis.recognition.recogniser import check_period, due_rows
from smr_edge.diagnosis.recognition.streams import MOST_MISSING_SHARE
from smr_edge.tables.cells import TEXT, Column
from smr_edge.tables.table import Table
from smr_training.classifier.runs import ColumnRoles, LabelledRuns, encode_labels, input_names, readings_of

EXCLUDE = "exclude"
SUSPECT_AFTER_S = 60.0
SUSPECT_LEAD_DAYS = 7.0  # a sensor has often been wrong for a while when it is caught


class LabelledHistory(NamedTuple):
    """A recorded history as runs for retraining."""

    data: LabelledRuns
    left_out: dict[str, float]  # for each suspect sensor, the share of its rows


def read_history(
    current: Bundle,
    table: Table,
    intervals: Table | None,
    columns: ColumnRoles,
    new_classes: Sequence[str] = (),
    lead_days: float = SUSPECT_LEAD_DAYS,
) -> LabelledHistory:
    """The history in the current model's inputs, classes and sample period.

    The sensors in `columns.ignore` are left out throughout.
    """
    model, names = ConditionClassifier.of(current), current.input_names
    check_period(current, table.period_s(columns.time, columns.group), table.source)
    times_s = table.times_s(columns.time, columns.group, model.period_s)
    values, cells, left_out = _readings_and_labels(table, intervals, columns, names, times_s, lead_days)
    known = (*model.settings.classes, *new_classes)
    classes, labels = encode_labels(cells, known)
    if strangers := [name for name in classes if name not in known]:
        raise InputError(
            f"{(intervals or table).source}: the label {strangers[0]!r} is none of {', '.join(known)}; "
            "correct it, or add it with --new-fault"
        )
    data = LabelledRuns(
        table.source,
        current.manifest.inputs,
        classes,
        model.settings.healthy,
        model.period_s,
        values,
        times_s,
        labels,
        [],
    )
    runs = [due_rows(times_s, rows, model.period_s) for rows in table.runs(columns.group).values()]
    return LabelledHistory(data.of_runs(runs), left_out)


def labelled_by(
    table: Table, intervals: Table, columns: ColumnRoles, period_s: float | None
) -> tuple[Table, dict[str, float]]:
    """The table with a label column from the intervals, for a first model. Also the suspect sensors."""
    names = input_names(table, columns)
    times_s = table.times_s(columns.time, columns.group, period_s or 1.0)
    everything = columns._replace(ignore=())
    values, cells, left_out = _readings_and_labels(
        table, intervals, everything, names, times_s, SUSPECT_LEAD_DAYS
    )
    label_column = table.find(columns.label) or columns.label
    readings = dict(zip(names, values.T, strict=True))
    return table.with_columns({label_column: cells, **readings}), left_out


def _readings_and_labels(
    table: Table,
    intervals: Table | None,
    columns: ColumnRoles,
    names: Sequence[str],
    times_s: Floats,
    lead_days: float,
) -> tuple[Floats, Column, dict[str, float]]:
    """The readings without suspect ones, each row's label, and each sensor's share of suspect rows."""
    values = readings_of(table, names)
    suspect = _suspect(values, times_s, list(table.runs(columns.group).values()), 86_400 * lead_days)
    for name in columns.ignore:
        suspect[:, _channel(names, name, "--suspect")] = True
    has_labels = intervals is None or table.find(columns.label) is not None
    cells = table.text(columns.label) if has_labels else np.full(table.rows, "", dtype=TEXT)
    if intervals is not None:
        cells = _apply_intervals(
            intervals, _clock_s(table, intervals, times_s, columns), cells, suspect, names
        )
    values[suspect] = np.nan
    too_many_missing = np.isnan(values).sum(axis=1) > max(1, MOST_MISSING_SHARE * len(names))
    cells[too_many_missing] = ""
    left_out = {name: float(share) for name, share in zip(names, suspect.mean(axis=0), strict=True) if share}
    if (cells == "").all():
        cause = f"; suspect sensors: {', '.join(left_out)}" if left_out else ""
        raise InputError(f"{table.source}: no row has both a label and enough sound readings{cause}")
    return values, cells, left_out


def suspect_notes(left_out: Mapping[str, float]) -> list[str]:
    """A line for the user about each suspect sensor."""
    return [
        f"Suspect sensor {name}: {100 * share:.3g} % of its rows left out."
        for name, share in left_out.items()
    ]


def _channel(names: Sequence[str], name: str, place: str) -> int:
    if name not in names:
        raise InputError(f"{place}: {name!r} is not an input of the model")
    return names.index(name)


def _suspect(values: Floats, times_s: Floats, runs: Sequence[Rows], lead_s: float) -> Mask:
    """A sensor is suspect up to the end of any long spell in which it was out while most others were read."""
    out = np.isnan(values)
    out &= out.mean(axis=1, keepdims=True) <= 0.5
    suspect = np.zeros_like(out)
    for rows in runs:
        run_s = times_s[rows]
        for channel in np.flatnonzero(out[rows].any(axis=0)):
            spells = np.flatnonzero(np.diff(out[rows, channel], prepend=False, append=False)).reshape(-1, 2)
            for first, end in spells[np.diff(spells)[:, 0] >= 5]:
                if run_s[end - 1] - run_s[first] >= SUSPECT_AFTER_S:
                    suspect[rows[np.searchsorted(run_s, run_s[first] - lead_s) : end], channel] = True
    return suspect


def _clock_s(table: Table, intervals: Table, times_s: Floats, columns: ColumnRoles) -> Floats:
    """The rows' times as the intervals give them. An export has both seconds and timestamps."""
    if intervals.require("start", "end", "label")[0] in intervals.numeric_names():
        return times_s
    column = table.find("timestamp") or table.time_column(columns.time)
    if column is None:
        raise InputError(f"{intervals.source}: gives dates, but {table.source} has no time column")
    return table.instants_s(column)


def _apply_intervals(
    intervals: Table, clock_s: Floats, cells: Column, suspect: Mask, names: Sequence[str]
) -> Column:
    """Label the rows from each start up to, but not including, its end. Exclusions win."""
    starts_s, ends_s = intervals.instants_s("start"), intervals.instants_s("end")
    channels = intervals.text("channel").tolist() if intervals.find("channel") else [""] * intervals.rows
    order = np.argsort(clock_s, kind="stable")
    spans = np.searchsorted(clock_s[order], [starts_s, ends_s]).T
    labels = intervals.text("label").tolist()
    given_by, excluded = np.full(len(cells), -1), np.zeros(len(cells), dtype=bool)
    for index, (label, channel, (first, end)) in enumerate(zip(labels, channels, spans, strict=True)):
        place, rows = intervals.place(index), order[first:end]
        if ends_s[index] <= starts_s[index]:
            raise InputError(f"{place}: the end is not after the start")
        if not len(rows):
            raise InputError(
                f"{place}: no row of the history lies in this interval (without --zone, dates are UTC)"
            )
        if not label or (channel and label.casefold() != EXCLUDE):
            raise InputError(f"{place}: give a class and no channel, or the label {EXCLUDE!r}")
        if channel:
            suspect[rows, _channel(names, channel, place)] = True
        elif label.casefold() == EXCLUDE:
            excluded[rows] = True
        else:
            for other in np.unique(given_by[rows]):
                if other >= 0 and labels[other].casefold() != label.casefold():
                    raise InputError(
                        f"{place}: overlaps the interval of {labels[other]!r} ({intervals.place(other)})"
                    )
            cells[rows], given_by[rows] = label, index
    cells[excluded] = ""
    return cells
