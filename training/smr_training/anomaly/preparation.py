"""The paper's preparation of a history: outliers out, short gaps filled, one sample rate."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.diagnosis.detection.empirical import PERIOD_TOLERANCE
from smr_edge.diagnosis.detection.predictors import LONGEST_STEP
from smr_edge.tables.table import Table

BRIEF_ROWS = 12  # the longest stretch that counts as outliers, and the longest gap that is filled
OUTLIER_RANGES = 1.5  # beyond the central 90 % by this many times its width: 6.6 deviations, if normal
FEWEST_EVENTS = 4  # fewer excursions than this do not show that they recur
LIKE_SIZE = 3.0  # an excursion this many times the usual one is not one of the recurring events
REGULAR_SHARE, REGULAR_WITHIN = 0.75, 0.1  # this share of intervals is so close to the usual interval


@dataclass
class Prepared:
    """Stretches of complete, evenly spaced rows. No model looks across the end of one."""

    names: list[str]
    period_s: float | None
    values: list[Floats] = field(default_factory=list)
    times_s: list[Floats] = field(default_factory=list)
    runs: list[str] = field(default_factory=list)  # the run that each stretch is from
    outliers: int = 0
    filled: int = 0
    dropped_rows: int = 0

    @property
    def rows(self) -> int:
        return sum(map(len, self.values))

    @property
    def run_numbers(self) -> NDArray[np.intp]:
        """For each row, the number of its run, counted from 0 in order of appearance."""
        numbers = {run: number for number, run in enumerate(dict.fromkeys(self.runs))}
        return np.repeat([numbers[run] for run in self.runs], [len(stretch) for stretch in self.values])

    def summary(self) -> str:
        spacing = f" at {self.period_s:g} s" if self.period_s else ""
        return (
            f"{self.rows:,} rows{spacing} of {len(self.names)} channels; {self.outliers:,} outliers removed, "
            f"{self.filled:,} values filled in, {self.dropped_rows:,} rows in long gaps left out"
        )


def stretches(flags: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The start and the stop of each unbroken stretch of true flags."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def _brief(flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
    brief = np.zeros_like(flags)
    for start, stop in stretches(flags):
        brief[start:stop] = stop - start <= BRIEF_ROWS
    return brief


def _brief_excursions(column: Floats) -> NDArray[np.bool_]:
    """Flags the readings that are briefly far from the rest. A long stretch is an operating state."""
    flags = np.zeros(len(column), bool)
    known = np.flatnonzero(np.isfinite(column))
    low, high = np.quantile(column[known], [0.05, 0.95]) if len(known) else (0.0, 0.0)
    if low < high:
        far = abs(column[known] - (low + high) / 2) > (0.5 + OUTLIER_RANGES) * (high - low)
        flags[known] = _brief(far)
    return flags


def _recurring_events(
    column: Floats, excursions: NDArray[np.bool_], shared: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Flags the excursions that are part of healthy operation, such as a pump that runs now and then.

    They recur at a like size. They also come at regular times, or else look like a process: they last
    several rows or show in another channel too (`shared`), and are not one fixed number, as a marker is.
    """
    events = np.zeros(len(column), bool)
    known = np.flatnonzero(np.isfinite(column))
    spans = [known[start:stop] for start, stop in stretches(excursions[known])]
    if len(spans) < FEWEST_EVENTS:
        return events
    usual = np.median(column[known])
    sizes = np.array([abs(column[rows] - usual).max() for rows in spans])
    spans = [rows for rows, size in zip(spans, sizes, strict=True) if size <= LIKE_SIZE * np.median(sizes)]
    if len(spans) < FEWEST_EVENTS:
        return events
    rows = np.concatenate(spans)
    intervals = np.diff([span[0] for span in spans])
    regular = np.mean(abs(intervals / np.median(intervals) - 1) <= REGULAR_WITHIN) >= REGULAR_SHARE
    lasting = np.median([len(span) for span in spans]) > 1
    varied = len(np.unique(column[rows])) > 2
    events[rows] = regular or (varied and (lasting or shared[rows].mean() > 0.5))
    return events


def _remove_outliers(values: Floats, runs: Sequence[NDArray[np.intp]]) -> int:
    """Replace outliers by NaN, and count them. Events are sought in all runs together: each may have few."""
    outliers = np.zeros(values.shape, bool)
    for rows in runs:
        outliers[rows] = np.column_stack([_brief_excursions(column) for column in values[rows].T])
    shared = outliers.sum(axis=1) > 1
    for column, flags in zip(values.T, outliers.T, strict=True):
        flags &= ~_recurring_events(column, flags, shared)
    values[outliers] = np.nan
    return int(outliers.sum())


def _slowest_period(values: Floats, times: Floats, runs: Sequence[NDArray[np.intp]]) -> float:
    periods = []
    for column in values.T:
        steps = np.concatenate([np.diff(times[rows][np.isfinite(column[rows])]) for rows in runs])
        periods += [float(np.median(steps[steps > 0]))] if steps.any() else []
    return float(f"{max(periods, default=1.0):.4g}")


def _downsample(values: Floats, times: Floats, period: float) -> tuple[Floats, Floats]:
    """The latest sample of each channel in each period, as the stream takes it. Nothing is made up."""
    slots = np.ceil((times - times[0]) / period - 1e-6).astype(np.intp)
    taken, places = np.unique(slots, return_inverse=True)
    sampled = np.full((len(taken), values.shape[1]), np.nan)
    for source, target in zip(values.T, sampled.T, strict=True):
        known = np.flatnonzero(np.isfinite(source))
        latest = known[np.diff(places[known], append=-1) != 0]
        target[places[latest]] = source[latest]
    return sampled, times[0] + taken * period


def _fill(column: Floats, times: Floats) -> int:
    """Interpolate over a column's brief gaps, in place, and return how many values were filled in."""
    missing = np.isnan(column)
    if missing.all():
        return 0
    gaps = _brief(missing)
    column[gaps] = np.interp(times[gaps], times[~missing], column[~missing])
    return int(gaps.sum())


def prepare(
    table: Table,
    names: Sequence[str],
    time: str | None = None,
    group: str | None = None,
    period_s: float | None = None,
    keep_outliers: bool = False,
) -> Prepared:
    """Turn a table's named columns into stretches of complete, evenly spaced rows.

    `period_s` is that of the slowest channel unless given.
    """
    values, runs = table.matrix(names), table.runs(group)
    timed = table.time_column(time) is not None
    times = table.times_s(time, group, period_s or 1.0)
    for name, column in zip(names, values.T, strict=True):
        if np.isnan(column).all():
            raise InputError(f"{table.source}: the column {name!r} holds no reading")
    row_period = table.period_s(time, group) or period_s or 1.0
    period = period_s or (_slowest_period(values, times, list(runs.values())) if timed else 1.0)
    prepared = Prepared(list(names), period if timed else period_s)
    if period > PERIOD_TOLERANCE * row_period:
        sampled = [_downsample(values[rows], times[rows], period) for rows in runs.values()]
        values, times = (np.concatenate(parts) for parts in zip(*sampled, strict=True))
        ends = np.cumsum([len(clock) for _, clock in sampled])
        runs = dict(zip(runs, np.split(np.arange(len(times)), ends[:-1]), strict=True))
    emptiest = names[int(np.isnan(values).sum(axis=0).argmax())]
    if not keep_outliers:
        prepared.outliers = _remove_outliers(values, list(runs.values()))
    for run, rows in runs.items():
        part, clock = values[rows], times[rows]
        for column in part.T:
            prepared.filled += _fill(column, clock)
        complete = np.flatnonzero(np.isfinite(part).all(axis=1))
        prepared.dropped_rows += len(part) - len(complete)
        breaks = np.flatnonzero(np.diff(clock[complete]) > LONGEST_STEP * max(period, row_period)) + 1
        for stretch in filter(len, np.split(complete, breaks)):
            prepared.values.append(part[stretch])
            prepared.times_s.append(clock[stretch])
            prepared.runs.append(run)
    if prepared.dropped_rows > prepared.rows:
        raise InputError(
            f"{table.source}: most rows lack a reading, chiefly of {emptiest!r}; "
            "leave it out with --inputs, or if it is sampled more slowly, name the time with --time"
        )
    return prepared
