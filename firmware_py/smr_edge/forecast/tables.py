"""Forecasts for the rows of a table. The trainer prepares its rows with the same functions."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from smr_edge.core.errors import InputError
from smr_edge.core.frame import Flags, Floats
from smr_edge.forecast.model import Forecast, ForecastModel, Indices, Origins, Response
from smr_edge.tables.cells import Column
from smr_edge.tables.table import Table

_GAP_PERIODS = 10  # no forecast is carried across a longer gap between rows
_ON_TIME = 0.25  # of a step: a row that is stamped so much after its turn still counts for it
_MOST_STEPS_PER_ROW = 100
_ROWS_AT_ONCE = 8192
REMEMBERED_HORIZONS = 60  # nothing that is older than so many longest horizons still shows in the lags


class Stretch(NamedTuple):
    """A part of a run without gaps, sampled evenly."""

    run: str
    readings: Floats  # (steps, channels); NaN where there is none
    setpoints: Floats  # (steps, set points); always known
    rows: Indices  # of the table
    steps: Indices  # for each of those rows, the step that it falls in


def held(values: Floats, before: Floats | float) -> Floats:
    """Each NaN in (rows, columns) replaced by the last number above it, or by `before`."""
    known = np.isfinite(values)
    last = np.maximum.accumulate(np.where(known, np.arange(len(values))[:, None], -1), axis=0)
    return np.where(last >= 0, np.take_along_axis(values, last, axis=0), before)


def stretches_of(
    table: Table,
    channels: Sequence[str],
    setpoints: Sequence[str],
    step_s: float,
    usable: Flags | None = None,
) -> Iterator[Stretch]:
    """The table's runs, sampled as a box does: each step has the latest row. A set point holds its value."""
    readings, demands, times_s = table.matrix(channels), table.matrix(setpoints), table.times_s()
    row_period_s = table.period_s() or step_s
    if row_period_s > _MOST_STEPS_PER_ROW * step_s:
        raise InputError(
            f"{table.source}: its rows are {row_period_s:g} s apart, and the model's {step_s:g} s"
        )
    for run, rows in table.runs().items():
        demands[rows] = held(demands[rows], np.nan)
        rows = rows[np.isfinite(demands[rows]).all(axis=1) & (True if usable is None else usable[rows])]
        gaps = np.flatnonzero(np.diff(times_s[rows]) > _GAP_PERIODS * max(step_s, row_period_s)) + 1
        for part in filter(len, np.split(rows, gaps)):
            steps = np.ceil((times_s[part] - times_s[part[0]]) / step_s - _ON_TIME).astype(np.intp)
            latest = part[np.searchsorted(steps, np.arange(steps[-1] + 1), side="right") - 1]
            yield Stretch(run, readings[latest], demands[latest], part, steps)


class History(NamedTuple):
    """What a model makes of a stretch. It is what the stage's `Tracker` holds after each step."""

    response: Response  # it runs on past the last reading, with the set points held
    residuals: Floats  # (steps, lags, 1 + TRAITS, channels)

    def origins(self, model: ForecastModel, steps: Indices) -> Origins:
        return model.origins(self.response.at(steps), self.residuals[steps])

    def forecast(self, model: ForecastModel, steps: Indices, places: Sequence[int]) -> Forecast:
        """From each of the `steps` to the horizons at `places`, with the later set points as the plan."""
        then = self.response.at(steps[:, None] + np.array(model.layout.steps)[list(places)])
        return model.forecast(self.origins(model, steps), then, np.array(places))


def history_of(model: ForecastModel, readings: Floats, setpoints: Floats) -> History:
    """Run the chains along evenly spaced rows. The plant is taken to have been steady before the first.

    `setpoints` may run on past the readings.
    """
    plan = np.pad(setpoints, [(0, model.layout.steps[-1]), (0, 0)], mode="edge")
    response = model.response(model.setpoint_chain.run(model.setpoint_chain.at_rest(plan[0]), plan))
    signals = response.at(slice(len(readings))).beside(readings)
    signals[:, 0] = held(signals[:, 0], 0.0)
    flat, chain = signals.reshape(len(signals), -1), model.residual_chain
    states = chain.run(chain.at_rest(flat[0]), flat)
    return History(response, states.reshape(len(signals), chain.size, *signals.shape[1:]))


def heading(channel: str, horizon_s: float) -> str:
    return f"{channel}+{horizon_s:.10g}s"


class TableForecast(NamedTuple):
    """A forecast for each row of a table. The arrays have the shape (rows, horizons, channels)."""

    values: Floats
    half_width: Floats
    outcome: Floats  # what was read at that later time; NaN past the end of a stretch
    outside: Flags  # (rows,)

    def columns(self, model: ForecastModel) -> dict[str, Column]:
        """What `smr predict` writes."""
        columns: dict[str, Column] = {}
        for channel, name in enumerate(model.layout.channels):
            for horizon, horizon_s in enumerate(model.layout.horizons_s):
                values, width = self.values[:, horizon, channel], self.half_width[:, horizon, channel]
                title = heading(name, horizon_s)
                columns |= {title: values, f"{title}_lower": values - width, f"{title}_upper": values + width}
        return columns | {"outside": self.outside}

    def scores(self, model: ForecastModel) -> dict[str, dict[str, float]]:
        """For each forecast that later rows can check: its RMS error, and the share that its band covers."""
        scores = {}
        for channel, name in enumerate(model.layout.channels):
            for horizon, horizon_s in enumerate(model.layout.horizons_s):
                errors = np.abs(self.outcome[:, horizon, channel] - self.values[:, horizon, channel])
                if (known := np.isfinite(errors)).any():
                    scores[heading(name, horizon_s)] = {
                        "rms_error": float(np.sqrt(np.mean(errors[known] ** 2))),
                        "cover": float(np.mean(errors[known] <= self.half_width[known, horizon, channel])),
                    }
        return scores


def score_lines(model: ForecastModel, scores: Mapping[str, Mapping[str, float]], outside: Flags) -> list[str]:
    """The scores of `TableForecast.scores` in a few words."""
    lines = []
    for horizon_s in model.layout.horizons_s:
        titles = (heading(name, horizon_s) for name in model.layout.channels)
        if covers := [scores[title]["cover"] for title in titles if title in scores]:
            lines.append(f"+{horizon_s:g} s: the bands cover {np.mean(covers):.1%} of the later readings.")
    return [*lines, f"{outside.mean():.1%} of the rows are outside what the model learned."]


def forecast_table(model: ForecastModel, table: Table) -> TableForecast:
    """Forecast from every row. Later rows' set points are the plan, and no later reading is used."""
    layout = model.layout
    if table.time_column() is None:
        raise InputError(f"{table.source}: a forecast needs a column of times; name it with --time")
    shape = (table.rows, len(layout.horizons_s), len(layout.channels))
    answer = TableForecast(
        np.full(shape, np.nan), np.full(shape, np.nan), np.full(shape, np.nan), np.ones(table.rows, bool)
    )
    # Rows that are closer than the model's period form several series, each of which has that period.
    series = max(1, round(layout.period_s / (table.period_s() or layout.period_s)))
    for stretch in stretches_of(table, layout.channels, layout.setpoints, layout.period_s / series):
        for phase in range(min(series, len(stretch.readings))):
            mine = stretch.steps % series == phase
            readings, setpoints = stretch.readings[phase::series], stretch.setpoints[phase::series]
            _fill(answer, model, readings, setpoints, stretch.rows[mine], stretch.steps[mine] // series)
    return answer


def _fill(
    answer: TableForecast,
    model: ForecastModel,
    readings: Floats,
    setpoints: Floats,
    rows: Indices,
    steps: Indices,
) -> None:
    """Write the forecasts from the `steps` of one series into `rows` of the answer."""
    layout = model.layout
    places = [layout.place_of(horizon_s) for horizon_s in layout.horizons_s]
    later = np.pad(readings, [(0, layout.steps[-1]), (0, 0)], constant_values=np.nan)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        into, origins = rows[start : start + _ROWS_AT_ONCE], steps[start : start + _ROWS_AT_ONCE]
        # Only as much of a long series as these rows depend on is in memory at a time.
        first = max(int(origins[0]) - REMEMBERED_HORIZONS * layout.steps[-1], 0)
        history = history_of(
            model, readings[first : origins[-1] + 1], setpoints[first : origins[-1] + layout.steps[-1] + 1]
        )
        forecast = history.forecast(model, origins - first, places)
        outside = forecast.outside.any(axis=1) | model.unusual(history.origins(model, origins - first)).any(
            axis=1
        )
        unread = np.isnan(readings[origins])[:, None, :]
        answer.values[into] = np.where(unread, np.nan, forecast.values)
        answer.half_width[into], answer.outside[into] = forecast.half_width, outside
        answer.outcome[into] = later[origins[:, None] + np.array(layout.steps)[places]]
