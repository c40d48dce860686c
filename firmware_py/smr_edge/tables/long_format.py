"""Tables with one row for each tag and time, as most historians export them, turned into wide ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.tables import headings, quality, times
from smr_edge.tables.arrow import MAX_CELLS
from smr_edge.tables.cells import Column, Mask, Rows, numbered, rows_by_code
from smr_edge.tables.records import MAX_COLUMNS
from smr_edge.tables.table import Table
from smr_edge.tables.time_column import usual_step_s

# Folded headings, the likeliest first.
_TAG_NAMES = (
    *("tag", "tagname", "tagpath", "point", "pointname", "channel", "channelname", "sensor", "sensorname"),
    *("signal", "signalname", "variable", "item", "itemname", "parameter", "metric", "field", "name"),
    *("tagid", "pointid", "sensorid", "itemid", "nodeid", "measurement"),
)
_VALUE_NAMES = ("value", "val", "reading", "tagvalue", "numericvalue", "floatvalue", "wert")

_SHORT_STEP_QUANTILE = 0.1  # a tag that is stored on change shows its scan period in its shortest steps
_REPEATED_SHARE = 0.4  # of the rows; with two tags, every second row repeats the time
_LEAST_POLLED_SAMPLES = 10  # fewer do not show whether a tag is polled
_JITTER_SHARE = 0.25  # of a period: a step that differs by no more is still one period
_REGULAR_SHARE = 0.9  # of the steps or scans must fit a pattern for it to count
_MOST_HELD_STEPS = 10  # of a polled tag; a longer silence is an outage


class LongLayout(NamedTuple):
    """Which columns of a long table hold the tag, the value and the quality."""

    tag: str
    value: str
    quality: str | None


def value_column(table: Table) -> str | None:
    return next(filter(None, map(table.find, _VALUE_NAMES)), None)


def find_layout(table: Table) -> LongLayout | None:
    """The layout that the user gave or that the headings show. None for a wide table."""
    if table.options.long:
        tag, value, *given_quality = table.require(*table.options.long)
        if table.time_column() is None:
            raise InputError(f"{table.source}: a long table needs a time column; name it with --time")
        return LongLayout(tag, value, given_quality[0] if given_quality else _quality_column(table))
    taken = {table.group_column(), *map(table.find, table.options.data_columns)}
    tags = [name for name in map(table.find, _TAG_NAMES) if name is not None and name not in taken]
    found_value = value_column(table)
    if not tags or found_value is None or found_value in taken or table.time_column() is None:
        return None
    return LongLayout(tags[0], found_value, _quality_column(table))


def _quality_column(table: Table) -> str | None:
    plain_data = set(map(table.find, table.options.data_columns))
    names = [name for name in table.names if quality.names_quality(name) and name not in plain_data]
    # Where there are several, OPC's own codes are the ones that need no explanation.
    names.sort(key=lambda name: ("opc" not in name.casefold(), quality.is_vague(name)))
    return names[0] if names else None


def check_not_long(table: Table) -> None:
    """Refuse a table that is long under unknown headings: all its tags would be read as one channel."""
    time, channels = table.time_column(), table.channel_names()
    if time is None or len(channels) != 1 or table.rows < _LEAST_POLLED_SAMPLES:
        return
    same_moment = table.columns[time][1:] == table.columns[time][:-1]
    if (group := table.group_column()) is not None:
        same_moment &= table.columns[group][1:] == table.columns[group][:-1]
    if channels[0] == value_column(table) and not table.text_names() and same_moment.mean() > _REPEATED_SHARE:
        raise InputError(
            f"{table.source}: has several values at each time, but no column of tags; name one with --long"
        )
    for name in table.text_names():
        other_word = table.columns[name][1:] != table.columns[name][:-1]
        if name not in table.options.data_columns and (same_moment & other_word).mean() > _REPEATED_SHARE:
            raise InputError(
                f"{table.source}: has a row for each {name} at each time; if those are tags, give "
                f"--long '{name},{channels[0]}', and if they are runs, --group '{name}'"
            )


class TagSamples(NamedTuple):
    """The rows of a long table, as arrays of equal length."""

    tags: Rows  # an index into the tags' names
    times_s: Floats
    values: Floats
    bad: Mask


def widen(table: Table, layout: LongLayout) -> Table:
    """Give each tag a column, and each moment of each run a row.

    Tags that are sampled at different moments share a row if they fall in one scan period. A tag keeps its
    last value until its next sample, as it does in the historian.
    """
    time = table.time_column()
    assert time is not None
    names, tags = _tags(table, layout)
    runs = list(table.runs().values())
    # A series is the rows of one tag in one run.
    series_of_runs = [[rows[part] for part in rows_by_code(tags[rows]) if len(part)] for rows in runs]
    all_series = [series for series_of_run in series_of_runs for series in series_of_run]
    times_s = table.instants_s(time, dates_matter=False, series=all_series)
    bad = quality.bad_cells(table, [layout.quality])[0] if layout.quality else np.zeros(table.rows, bool)
    samples = TagSamples(tags, times_s, table.plain_numbers(layout.value), bad)

    # For each row of the wide table, the last row of the long table that belongs to it.
    last_rows = [_last_of_each_scan(samples, rows) for rows in runs]
    wide_rows = sum(map(len, last_rows))
    if wide_rows * len(names) > MAX_CELLS:
        raise InputError(f"{table.source}: makes more than {MAX_CELLS:,} cells; export fewer tags or days")
    values = np.full((len(names), wide_rows), np.nan)
    bad_quality = np.zeros(values.shape, dtype=bool)
    start = held_count = used_count = 0
    for series_of_run, last in zip(series_of_runs, last_rows, strict=True):
        for series in series_of_run:
            series = series[np.argsort(times_s[series], kind="stable")]
            tag = tags[series[0]]
            _check_one_value_at_a_time(table, samples, series, names[tag])
            rows, sources = _latest_samples(times_s, series, times_s[last])
            values[tag, start + rows] = samples.values[sources]
            bad_quality[tag, start + rows] = samples.bad[sources]
            distinct = int(np.count_nonzero(np.diff(sources, prepend=-1)))
            used_count += distinct
            held_count += len(sources) - distinct
        start += len(last)

    kept = _row_columns(table, layout)
    if clash := set(kept) & set(names):
        raise InputError(f"{table.source}: {clash.pop()!r} is both a tag and a column")
    remarks = _remarks(table, layout, list(kept), len(names), wide_rows, held_count, table.rows - used_count)
    sample_counts = np.bincount(tags)
    if sample_counts.max() >= _LEAST_POLLED_SAMPLES and (sample_counts == 1).any():
        lone = [names[tag] for tag in np.flatnonzero(sample_counts == 1)]
        remarks.append(f"Tags with a single sample, perhaps misspelled: {headings.quoted(lone)}")
    frame = replace(table, columns=kept, bad_quality={}).of_rows(np.concatenate(last_rows))
    return replace(
        frame,
        columns={**frame.columns, **dict(zip(names, values, strict=True))},
        bad_quality=dict(zip(names, bad_quality, strict=True)),
        options=replace(table.options, time=time, long=()),
        remarks=(*table.remarks, *remarks),
    )


def _tags(table: Table, layout: LongLayout) -> tuple[list[str], Rows]:
    names, tags = numbered(table.text(layout.tag))
    if "" in names:
        raise InputError(f"{table.place(int(np.argmax(tags == names.index(''))))}: {layout.tag} is empty")
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{table.source}: has more than {MAX_COLUMNS:,} tags in {layout.tag!r}")
    return names, tags


def _row_columns(table: Table, layout: LongLayout) -> dict[str, Column]:
    """The columns that belong to a moment rather than to a tag: times, the run, and labels."""
    labels = map(table.find, (*headings.LABEL_NAMES, *table.options.data_columns))
    wanted = {table.time_column(), table.group_column(), *labels, *filter(headings.names_a_time, table.names)}
    return {name: column for name, column in table.columns.items() if name in wanted and name not in layout}


def _last_of_each_scan(samples: TagSamples, rows: Rows) -> Rows:
    """Divide a run into scans, by the period of its busiest tag, and give the last sample of each."""
    rows = rows[np.argsort(samples.times_s[rows], kind="stable")]
    times_s, tags = samples.times_s[rows], samples.tags[rows]
    busiest_s = times_s[tags == np.bincount(tags).argmax()]
    period_s = usual_step_s(np.diff(busiest_s), _SHORT_STEP_QUANTILE)
    steps_s = np.diff(times_s)
    ends_scan = steps_s > 0
    if period_s is not None and (steps_s[ends_scan] < period_s * (1 - _JITTER_SHARE)).any():
        ends_scan = _ends_of_scans(times_s, period_s, len(busiest_s))
    return rows[np.append(ends_scan, True)]


def _ends_of_scans(times_s: Floats, period_s: float, least_scans: int) -> Mask:
    """For each step between sorted times, whether it leads into the next scan."""
    # A logger reads its tags in a burst and then rests. The rests mark the scans, even if its clock drifts.
    is_rest = np.diff(times_s) > period_s / 2
    starts_s, ends_s = times_s[np.append(True, is_rest)], times_s[np.append(is_rest, True)]
    if len(starts_s) >= _REGULAR_SHARE * least_scans and (ends_s - starts_s).max() < period_s:
        return is_rest
    # Otherwise time is cut into periods, at the phase that is furthest from any sample.
    elapsed = (times_s - times_s[0]) / period_s
    phases = np.sort(elapsed % 1)
    gaps = np.diff(phases, append=phases[0] + 1)
    widest = np.flatnonzero(gaps >= 0.99 * gaps.max())[-1]  # the last of any that are equal but for rounding
    scan_numbers = np.floor(elapsed - phases[widest] - gaps[widest] / 2)
    return np.diff(scan_numbers) > 0


def _latest_samples(times_s: Floats, series: Rows, row_times_s: Floats) -> tuple[Rows, Rows]:
    """The wide rows in which a tag has a value, and for each the sample that gives it."""
    own_s = times_s[series]
    latest = np.searchsorted(own_s, row_times_s, side="right") - 1
    has_value = latest >= 0
    step_s = usual_step_s(np.diff(own_s))
    if step_s is not None and len(series) >= _LEAST_POLLED_SAMPLES:
        # Silence means no change in a tag that is stored on change, and an outage in one that is polled.
        is_polled = np.isclose(np.diff(own_s), step_s, rtol=_JITTER_SHARE).mean() >= _REGULAR_SHARE
        if is_polled:
            has_value &= row_times_s - own_s[latest] <= _MOST_HELD_STEPS * step_s
    rows = np.flatnonzero(has_value)
    return rows, series[latest[rows]]


def _check_one_value_at_a_time(table: Table, samples: TagSamples, series: Rows, tag: str) -> None:
    """Overlapping exports repeat samples, which is harmless. Two different values are not."""
    values = np.where(samples.bad[series], np.nan, samples.values[series])
    clashes = np.flatnonzero((np.diff(samples.times_s[series]) == 0) & (np.abs(np.diff(values)) > 0))
    if not len(clashes):
        return
    earlier, row = series[clashes[0] : clashes[0] + 2]
    if table.options.zone is None and times.may_be_daylight_saving(*samples.times_s[[earlier, row]]):
        advice = "local time repeats an hour when daylight saving ends; give --zone, such as Europe/Berlin"
    else:
        advice = "export finer times, or name the runs with --group"
    raise InputError(
        f"{table.place(row)}: {tag} has another value for the same time ({table.place(earlier)}); {advice}"
    )


def _remarks(
    table: Table, layout: LongLayout, kept: Sequence[str], tags: int, rows: int, held: int, unused: int
) -> list[str]:
    remarks = [f"Read {table.rows:,} samples of {tags:,} tags as {rows:,} rows."]
    if held:
        remarks.append(f"Cells that repeat their tag's last sample, for want of a newer one: {held:,}")
    if unused:
        remarks.append(f"Samples left out, as a later one of their tag falls in the same row: {unused:,}")
    if others := [name for name in table.names if name not in (*kept, *layout)]:
        names = headings.quoted(others)
        remarks.append(
            f"Columns left out, as they are not time, tag, value or quality ({len(others)}): {names}"
        )
    return remarks
