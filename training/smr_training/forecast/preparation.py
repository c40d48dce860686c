"""Prepares a table for the forecast's trainer: its columns, its timing, its split, and the model's layout."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat

from smr_edge.config.schema import Schema
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Flags
from smr_edge.forecast.model import Layout
from smr_edge.forecast.tables import REMEMBERED_HORIZONS, Stretch
from smr_edge.tables.table import Table
from smr_training.classifier.runs import HEALTH_COLUMN
from smr_training.columns import sensor_columns

_USUAL_HORIZONS_S = (60.0, 600.0)
_SLOW_TABLE_HORIZONS = (3, 30)  # in rows, for a table that is too coarse for the usual ones
_STEPS_TO_FIRST_HORIZON = 12  # rows that are closer together than this needs are thinned
_MOST_STEPS = 2000
_HORIZON_SHARES = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 1.0)  # of the longest
_LAG_RATIO, _MEMORY_HORIZONS = 1.6, 3.0
_RESIDUAL_LAGS = 5
_LARGEST_SWITCH = 4  # a set point with whole values from 0 to this is taken as discrete
FEWEST_HORIZONS = 8  # a table, or a regime, with less time than so many longest horizons is not learned
_ROLES = "ftfhftff"  # fitting, tuning or held out, dealt to the parts in turn


class ForecastOptions(Schema):
    """The options of `smr train forecast`."""

    setpoints: tuple[str, ...] = Field(min_length=1)
    channels: tuple[str, ...] = ()
    horizons_s: tuple[PositiveFloat, ...] = Field((), max_length=20)
    period_s: PositiveFloat | None = None
    seed: int = Field(0, ge=0)


class Part(NamedTuple):
    """The steps of a stretch that serve one purpose. Those before them only give the lags their history."""

    stretch: Stretch
    start: int
    stop: int


class Split(NamedTuple):
    """The table's parts, divided into those for fitting, for tuning and for scoring."""

    fitting: list[Part]
    tuning: list[Part]  # chooses the penalties and when to stop, and calibrates the bands
    held_out: list[Part]  # only scored
    by_run: bool  # False if the runs were so few that they were cut into blocks of time


def healthy_rows(table: Table) -> Flags:
    """Each run up to its first row that the column `health` marks as anything but healthy."""
    usable = np.ones(table.rows, bool)
    if table.find(HEALTH_COLUMN) in table.text_names():
        healthy = np.isin(np.strings.lower(table.text(HEALTH_COLUMN)), ["healthy", ""])
        for rows in table.runs().values():
            usable[rows] = np.logical_and.accumulate(healthy[rows])
    return usable


def choose_columns(table: Table, options: ForecastOptions, usable: Flags) -> tuple[list[str], list[str]]:
    """The channels and the set points, as the table spells them."""
    setpoints = table.require(*options.setpoints)
    channels = table.require(*options.channels) or sensor_columns(table, None, *setpoints)
    for name, count in Counter([*channels, *setpoints]).items():
        if count > 1:
            raise InputError(f"{name!r} is named twice among the channels and set points")
    if not channels:
        raise InputError(f"{table.source}: has no column of readings besides the set points")
    for name in (*channels, *setpoints):
        if np.isnan(table.numbers(name)[usable]).all():
            raise InputError(f"{table.source}: the column {name!r} holds no reading of a healthy plant")
    values = table.matrix(setpoints)[usable]
    if (np.nanmin(values, axis=0) == np.nanmax(values, axis=0)).all():
        raise InputError(f"{table.source}: no set point ever moves, so the plant's answer cannot be learned")
    return channels, setpoints


def choose_timing(table: Table, options: ForecastOptions) -> tuple[float, list[float]]:
    """The model's period, and the horizons that it reports."""
    row_s = table.period_s()
    if row_s is None:
        raise InputError(f"{table.source}: a forecast needs a column of times; name it with --time")
    row_s = float(f"{options.period_s or row_s:.4g}")

    def is_whole(horizon_s: float, period_s: float) -> bool:
        return horizon_s >= 0.99 * period_s and abs(math.remainder(horizon_s, period_s)) <= 0.02 * horizon_s

    horizons_s = sorted(set(options.horizons_s or _USUAL_HORIZONS_S))
    if not options.horizons_s and not all(is_whole(each, row_s) for each in horizons_s):
        horizons_s = [float(f"{rows * row_s:.6g}") for rows in _SLOW_TABLE_HORIZONS]
    for horizon_s in horizons_s:
        if not is_whole(horizon_s, row_s):
            raise InputError(f"--horizons-s: {horizon_s:g} s is not a whole number of steps of {row_s:g} s")
    most_rows = (
        1 if options.period_s else min(int(horizons_s[0] / _STEPS_TO_FIRST_HORIZON / row_s + 1e-6), 10**5)
    )
    thinned_s = (float(f"{rows * row_s:.6g}") for rows in range(most_rows, 1, -1))
    exact_s = (
        each for each in thinned_s if all(abs(math.remainder(h, each)) < 1e-3 * each for h in horizons_s)
    )
    period_s = next(exact_s, row_s)
    if horizons_s[-1] > _MOST_STEPS * period_s:
        raise InputError(
            f"--horizons-s: {horizons_s[-1]:g} s is over {_MOST_STEPS} steps of {period_s:g} s; "
            "leave out the shortest horizon, or give a longer --period-s"
        )
    return period_s, horizons_s


def _block(stretch: Stretch, start: int, stop: int, longest_steps: int) -> Part:
    """A block of time, with only as much of the stretch before it as the lags remember."""
    first = max(start - REMEMBERED_HORIZONS * longest_steps, 0)
    kept = stretch._replace(readings=stretch.readings[first:stop], setpoints=stretch.setpoints[first:stop])
    return Part(kept, start - first, stop - first)


def split_stretches(stretches: Sequence[Stretch], longest_steps: int, random: np.random.Generator) -> Split:
    """Deal the runs to the three purposes; or blocks of time, if there are few runs."""
    runs = list(dict.fromkeys(stretch.run for stretch in stretches))
    parts: dict[str, list[Part]] = {role: [] for role in _ROLES}
    by_run = len(runs) >= len(_ROLES)
    if by_run:
        roles = {
            runs[index]: _ROLES[turn % len(_ROLES)]
            for turn, index in enumerate(random.permutation(len(runs)))
        }
        for stretch in stretches:
            parts[roles[stretch.run]].append(Part(stretch, 0, len(stretch.readings)))
    else:
        block = max(
            sum(len(stretch.readings) for stretch in stretches) // (3 * len(_ROLES)), 2 * longest_steps
        )
        blocks = [
            _block(stretch, int(steps[0]), int(steps[-1]) + 1, longest_steps)
            for stretch in stretches
            for steps in np.array_split(
                np.arange(len(stretch.readings)), max(len(stretch.readings) // block, 1)
            )
        ]
        for turn, part in enumerate(blocks):
            parts[_ROLES[turn % len(_ROLES)]].append(part)
    return Split(parts["f"], parts["t"], parts["h"], by_run)


def choose_layout(
    channels: list[str], setpoints: list[str], period_s: float, horizons_s: list[float], split: Split
) -> Layout:
    """The horizons to fit, lags that span them, and the regimes of which the table has enough."""
    longest_s = horizons_s[-1]
    fitted_s = [*horizons_s, *(share * longest_s for share in _HORIZON_SHARES)]
    steps = sorted({max(round(horizon_s / period_s), 1) for horizon_s in fitted_s})
    lags = 1 + math.ceil(math.log(2 * _MEMORY_HORIZONS * steps[-1], _LAG_RATIO))

    fitting, tuning = (
        np.concatenate([part.stretch.setpoints[part.start : part.stop] for part in parts])
        for parts in (split.fitting, split.tuning)
    )
    switches = np.array(np.isin(np.concatenate([fitting, tuning]), range(_LARGEST_SWITCH + 1)).all(axis=0))
    counts, tuning_counts = (
        Counter(map(tuple, each[:, switches].astype(int).tolist())) for each in (fitting, tuning)
    )
    regimes = [
        setting
        for setting, count in counts.most_common()
        if count >= FEWEST_HORIZONS / 2 * steps[-1] and tuning_counts[setting] > steps[-1]
    ]
    if not regimes:  # too little of any one setting, so one model serves them all
        switches, regimes = np.zeros_like(switches), [()]
    return Layout(
        period_s=period_s,
        channels=channels,
        setpoints=setpoints,
        discrete=[name for name, is_switch in zip(setpoints, switches, strict=True) if is_switch],
        regimes=regimes,
        horizons_s=horizons_s,
        steps=steps,
        setpoint_lags_s=(period_s / 2 * _LAG_RATIO ** np.arange(lags)).round(6).tolist(),
        residual_lags_s=np.geomspace(period_s, max(longest_s, 4 * period_s), _RESIDUAL_LAGS)
        .round(6)
        .tolist(),
    )
