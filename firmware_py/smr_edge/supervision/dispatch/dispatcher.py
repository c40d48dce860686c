"""Chooses the target. A person's request comes first, then the demand signal, then the dated schedule."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, NamedTuple

from smr_edge.config.controller import Config
from smr_edge.core.decision import Dispatch, Mode, ScheduleRow, Source
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Fact, Findings
from smr_edge.core.frame import Quality
from smr_edge.core.state import Saved, Stateful
from smr_edge.core.timer import PeriodTimer
from smr_edge.supervision.dispatch.demand import MOST_REVERSALS, REVERSAL_WINDOW_S, DemandFilter
from smr_edge.supervision.dispatch.output import OutputCurve
from smr_edge.supervision.dispatch.targets import Target, TargetReader, in_unit
from smr_edge.supervision.dispatch.timetable import MOST_ROWS, Timetable
from smr_edge.supervision.situation import Situation

_PERIOD_S = 1.0  # how often the demand and the schedule are looked at
_LEAD_PERIOD_S = 10.0  # how often the time that the next scheduled move will take is worked out
_LONGEST_LEAD_S = 4 * 3600.0  # no move starts earlier than this before its scheduled time
_DEMAND_HELD_S = 300.0  # a faulty demand keeps its last value for so long, and then the schedule takes over
_BEYOND_RANGE_SHARE = 0.1  # a demand further than this outside the range of levels is absurd
_TRIM_DEADBANDS = 0.6  # the level is not corrected for an error of the output by less than this
_OUT_OF_REACH_DEADBANDS = 2  # an output that needs a level this far outside the range is reported as missed
_SCHEDULE_ENDED_S = 86400.0  # a schedule whose last row is older than this has run out
_FURTHEST_ROW_S = 5 * 365 * 86400.0  # from now; a board whose clock is not set starts in 1970, 2000 or 2010
_DEMAND_FAULTS = {
    "lost": "has no good reading",
    "absurd": "asks for something far outside the plant's range",
    "noisy": f"is noisy, or has turned more than {MOST_REVERSALS} times in {REVERSAL_WINDOW_S:g} s",
}


class Order(NamedTuple):
    """A target for the sequencer."""

    name: str
    mode: Mode | None
    is_trim: bool = False  # it only corrects the level for an output that was asked for before


class Signals(NamedTuple):
    """The name and unit of each signal that the dispatcher's saved numbers are values of."""

    setpoint: tuple[str, str]
    output: tuple[str, str] | None
    demand: tuple[str, str] | None


@dataclass
class DispatchState:
    """The present target, where it came from, and when to start for the next scheduled one."""

    following: bool = True  # False from a person's target until a person says to follow again
    source: Source | None = None
    asked: str | None = None  # the present target as its source gave it
    mode: Mode | None = None  # and the mode that came with it, if it is a schedule's
    level: float = math.nan  # what that came to, if it is a level or an output
    clock_offset_s: float = 0.0  # Unix time minus controller time
    lead_s: float = 0.0  # how early to start for the next scheduled row
    lead_for_s: float = math.nan  # and that row's time


class Dispatcher(Stateful):
    """Turns requests, the demand signal and the dated schedule into targets for the sequencer.

    A target is a named operating point, a level (a value of the dispatched set point), or an output (a
    measured quantity such as electric power, for which the level is worked out). `duration_s` gives the time
    that a move to an operating point would take from where the plant is.
    """

    state: Annotated[DispatchState, Saved("state")]
    _signals: Annotated[Signals, Saved("signals")]
    _timetable: Annotated[Timetable, Saved("timetable")]
    _demand: Annotated[DemandFilter, Saved("demand")]
    _curve: Annotated[OutputCurve, Saved("output")]
    _timer: Annotated[PeriodTimer, Saved("timer")]
    _lead_timer: Annotated[PeriodTimer, Saved("lead_timer")]
    facts: Annotated[list[Fact], Saved("facts")]
    shown: Annotated[Dispatch, Saved("shown")]

    def __init__(
        self, config: Config, duration_s: Callable[[str, Mode | None, Situation], float | None]
    ) -> None:
        plant, settings = config.plant, config.dispatch
        self._reader = TargetReader(config)
        assert settings is not None and self._reader.levels is not None
        self._settings, self._duration_s = settings, duration_s
        self.levels = levels = self._reader.levels
        self._channel_index = plant.channel_index
        self._deadband = settings.deadband_for(plant)
        self._demand_unit = (
            plant.channels[plant.channel_index[settings.demand]].unit if settings.demand else ""
        )
        units = {point.name: point.unit for point in plant.channels}
        self._signals = self._configured_signals = Signals(
            (settings.setpoint, levels.setpoint.unit),
            (settings.output, units[settings.output]) if settings.output else None,
            (settings.demand, units[settings.demand]) if settings.demand else None,
        )
        self.state = DispatchState()
        self._timetable, self._demand = Timetable(), DemandFilter()
        self._curve = OutputCurve(levels.high - levels.low, settings.output_settle_s)
        self._timer = PeriodTimer(_PERIOD_S, config.period_s)
        self._lead_timer = PeriodTimer(_LEAD_PERIOD_S, max(_PERIOD_S, config.period_s))
        self.facts, self.shown = [], Dispatch()

    def after_restore(self) -> None:
        """Drop what has lost its meaning, as the configuration may have been edited since."""
        saved, configured = self._signals, self._configured_signals
        if saved.setpoint != configured.setpoint:
            self._timetable = Timetable()
        if (saved.setpoint, saved.output) != (configured.setpoint, configured.output):
            self._curve.forget()
        if saved != configured:
            self._signals, self._demand = configured, DemandFilter()
            self.forget_target()
        if self.state.asked is not None and not self._is_readable(self.state.asked):
            self.forget_target()

    def _is_readable(self, text: str) -> bool:
        try:
            self._reader.read(text)
        except InputError:
            return False
        return True

    @property
    def has_sources(self) -> bool:
        """Whether there is anything to follow."""
        return bool(self._settings.demand or self._timetable.rows)

    def point_of(self, text: str) -> str:
        """The operating point or level that a target comes to. Raises an InputError if there is none."""
        target = self._reader.read(text)
        if target.kind == "output":
            level = self._curve.level_for(target.value)
            if math.isnan(level):
                raise InputError("the output has not yet been read at any level; ask for a level first")
            if not self._is_plausible(level):
                lowest, highest = map(self._curve.output_at, (self.levels.low, self.levels.high))
                raise InputError(
                    f"{text} is out of reach; the plant gives about {lowest:.3g} to {highest:.3g}"
                )
        name = self._point_for(target)
        if name is None:
            raise InputError(f"no edge of the graph passes through the level that gives {text}")
        return name

    def take_request(self, text: str, by_person: bool) -> None:
        """Make a requested target the present one. Raises an InputError if another source comes first."""
        if not by_person and self.state.source in ("demand", "schedule"):
            raise InputError(f"the plant is following the {self.state.source}, which comes first")
        self._adopt("request", text, self._reader.read(text))
        if by_person:
            self.state.following = False
            self._curve.accept_next()
        self.publish()

    def follow(self) -> None:
        """Follow the demand and the schedule again, after a person's target has overridden them."""
        self.state.following = True
        self._curve.accept_next()

    def forget_target(self) -> None:
        self.state.source, self.state.asked, self.state.level = None, None, math.nan

    def replace_schedule(self, rows: Sequence[ScheduleRow], from_now: bool, time_s: float) -> None:
        """Load a schedule. With `from_now`, its times are shifted so that the first row is due now.

        Raises an InputError, and keeps the old schedule, if any row cannot be followed.
        """
        if len(rows) > MOST_ROWS:
            raise InputError(f"a schedule may have at most {MOST_ROWS} rows")
        read = cache(self._reader.read)  # a long schedule repeats its targets
        for number, row in enumerate(rows, 1):
            try:
                read(row.target)
            except InputError as error:
                raise InputError(f"row {number} of the schedule: {error}") from None
            if number > 1 and not row.unix_s > rows[number - 2].unix_s:
                raise InputError(f"row {number} of the schedule is not later than the one before")
        unix_s = time_s + self.state.clock_offset_s
        if rows and from_now:
            rows = [row._replace(unix_s=unix_s + (row.unix_s - rows[0].unix_s)) for row in rows]
        if rows and rows[-1].unix_s < unix_s - _SCHEDULE_ENDED_S:
            raise InputError("the schedule's last row is more than a day old; check its dates, and the clock")
        if not all(abs(row.unix_s - unix_s) < _FURTHEST_ROW_S for row in rows):
            raise InputError(
                "the schedule has a row over five years from now; check its dates, and the clock"
            )
        self._timetable.replace(rows, unix_s)
        self.state.lead_for_s = math.nan

    def update(self, findings: Findings, now: Situation, is_shut_down: bool) -> Order | None:
        """Once a second, look at the sources. Returns the target if it should change."""
        elapsed_s = self._timer.elapsed_s(now.time_s)
        if not elapsed_s:
            return None
        state, order = self.state, None
        level = self.levels.present_level(now.current)
        output = self._reading(self._settings.output, findings)
        curve_renewed = self._curve.observe(math.nan if level is None else level, output, elapsed_s)
        if self._settings.demand:
            self._observe_demand(findings, now.time_s)
        self._timetable.read_clock(now.time_s + state.clock_offset_s)
        row = self._scheduled_row(now, is_at_a_level=level is not None)

        if is_shut_down:
            self.forget_target()
        elif state.following:
            order = self._follow_sources(row, level is not None, now.time_s)
        if order is None and curve_renewed and state.asked is not None:
            order = self._trim(self._reader.read(state.asked))
        self.facts = self._find_facts(output, level is not None)
        self.publish()
        return order

    def _reading(self, channel: str | None, findings: Findings) -> float:
        """A channel's own reading, or NaN if it is not good or a detector blames it."""
        if channel is None or channel in findings.set_aside:
            return math.nan
        row, readings = self._channel_index[channel], findings.validated
        return readings.values.item(row) if readings.quality.item(row) == Quality.GOOD else math.nan

    def _demand_as_output(self, value: float) -> float | None:
        """The demand in the output's unit, or None if it is given as a level."""
        output = self._reader.output
        return in_unit(value, self._demand_unit, output.unit) if output else None

    def _observe_demand(self, findings: Findings, time_s: float) -> None:
        """Pass the demand to its filter, with limits in the same unit: the level's or the output's."""
        sample = self._reading(self._settings.demand, findings)
        margin = _BEYOND_RANGE_SHARE * (self.levels.high - self.levels.low)
        low, high, deadband = self.levels.low - margin, self.levels.high + margin, self._deadband
        if (output := self._demand_as_output(sample)) is None:
            level = in_unit(sample, self._demand_unit, self.levels.setpoint.unit)
            assert level is not None  # the configuration has been checked
            self._demand.observe(level, low, high, deadband, time_s)
        elif not math.isnan(slope := self._curve.state.slope):
            low, high = self._curve.output_at(low), self._curve.output_at(high)
            self._demand.observe(output, low, high, deadband * slope, time_s)

    def _scheduled_row(self, now: Situation, is_at_a_level: bool) -> ScheduleRow | None:
        """The row to follow now. A move between levels starts early, so as to arrive on time."""

        def lead_s(row: ScheduleRow) -> float:
            """How early to start for a row. It is zero for a start-up or a shutdown."""
            if self._lead_timer.elapsed_s(now.time_s):
                duration_s = None
                is_near = row.unix_s - self._timetable.unix_s < _LONGEST_LEAD_S
                if is_at_a_level and is_near and self._is_readable(row.target):
                    name = self._point_for(self._reader.read(row.target))
                    is_level = name is not None and self.levels.level_of(name) is not None
                    duration_s = self._duration_s(name, row.mode, now) if name and is_level else None
                self.state.lead_s = self._settings.lead_share * (duration_s or 0.0)
                self.state.lead_for_s = row.unix_s
            return self.state.lead_s if self.state.lead_for_s == row.unix_s else 0.0

        return self._timetable.in_force(lead_s)

    def _follow_sources(self, row: ScheduleRow | None, is_at_a_level: bool, time_s: float) -> Order | None:
        """The new target from the demand, or else from the schedule, or None if it is unchanged.

        The demand counts only while the plant is at a level, so it can neither start nor stop the plant.
        """
        demand = self._demand.state
        if is_at_a_level and not math.isnan(demand.value) and not demand.fault:
            return self._order_if_new("demand", self._demand_text(demand.value), None)
        is_held = demand.fault is not None and time_s - demand.fault_since_s < _DEMAND_HELD_S
        if self.state.source == "demand" and (is_held or row is None):
            return None
        if row is None and self.state.source == "schedule":  # withdrawn or waiting, so the plant stays
            self.state.source = None
        return self._order_if_new("schedule", row.target, row.mode) if row else None

    def _demand_text(self, value: float) -> str:
        output = self._reader.output
        if output and self._demand_as_output(value) is not None:
            return f"{min(max(value, output.low), output.high):.6g} {output.unit}"
        return f"{self._within_range(value):.6g}"

    def _order_if_new(self, source: Source, text: str, mode: Mode | None) -> Order | None:
        state = self.state
        if (source, text, mode) == (state.source, state.asked, state.mode) or not self._is_readable(text):
            return None
        name = self._adopt(source, text, self._reader.read(text), mode)
        return None if name is None else Order(name, mode)

    def _adopt(self, source: Source, text: str, target: Target, mode: Mode | None = None) -> str | None:
        """Make a target the present one, unless no operating point can be found for it."""
        name = self._point_for(target)
        if name is not None:
            level = self.levels.level_of(name)
            self.state.source, self.state.asked, self.state.mode = source, text, mode
            self.state.level = math.nan if level is None else level
        return name

    def _trim(self, target: Target) -> Order | None:
        """The corrected level for an output target after a new measurement, if it differs enough."""
        name = self._point_for(target) if target.kind == "output" else None
        level = None if name is None else self.levels.level_of(name)
        if name is None or level is None or abs(level - self.state.level) < _TRIM_DEADBANDS * self._deadband:
            return None
        self.state.level = level
        return Order(name, None, is_trim=True)

    def _point_for(self, target: Target) -> str | None:
        if target.kind != "output":
            return target.name
        level = self._curve.level_for(target.value)
        if math.isnan(level):
            return None
        rounded = float(f"{self._within_range(level):.4g}")  # the level's digits are its name
        return self.levels.name_of(rounded)

    def _within_range(self, level: float) -> float:
        return min(max(level, self.levels.low), self.levels.high)

    def _is_plausible(self, level: float) -> bool:
        beyond = abs(level - self._within_range(level))
        return beyond <= _BEYOND_RANGE_SHARE * (self.levels.high - self.levels.low)

    def _find_facts(self, output: float, is_at_a_level: bool) -> list[Fact]:
        state, settings, facts = self.state, self._settings, []
        if settings.demand and (fault := self._demand.state.fault):
            message = f"the demand {settings.demand} {_DEMAND_FAULTS[fault]}, and is not followed"
            facts.append(Fact("demand_failed", settings.demand, message))
        if not state.following and self.has_sources:
            message = "a person's target stands in the way of the demand or the schedule, until `smr follow`"
            facts.append(Fact("dispatch_overridden", settings.setpoint, message))
        rows = self._timetable.rows
        if rows and (why := self._why_schedule_is_ignored()):
            facts.append(Fact("schedule_ignored", settings.setpoint, why))
        elif rows and self._timetable.unix_s - rows[-1].unix_s > _SCHEDULE_ENDED_S:
            message = "the schedule's last row is more than a day old, and still holds"
            facts.append(Fact("schedule_ended", settings.setpoint, message))
        if settings.output and (why := self._why_output_is_missed(output, is_at_a_level)):
            facts.append(Fact("output_missed", settings.output, why))
        return facts

    def _why_schedule_is_ignored(self) -> str | None:
        if not self._timetable.trusts_clock:
            return (
                "the clock has jumped, or the controller was off for over a day, so the schedule is not "
                "followed; check the clock, and load the schedule again"
            )
        row = self._timetable.due
        if row and not self._is_readable(row.target):
            return f"the schedule asks for {row.target}, which this configuration lacks; load another"
        return None

    def _why_output_is_missed(self, output: float, is_at_a_level: bool) -> str | None:
        state, row = self.state, self._timetable.due
        follows_an_output = (
            state.following and self._settings.demand and self._demand_as_output(0) is not None
        )
        if follows_an_output and is_at_a_level and math.isnan(self._curve.state.slope):
            return "the output has not yet been read at any level, so the demand is not followed"
        text = state.asked
        if state.following and row and state.source != "demand" and self._is_readable(row.target):
            text = row.target
        if text is None or (target := self._reader.read(text)).kind != "output":
            return None
        level = self._curve.level_for(target.value)
        if math.isnan(level):
            return f"{text} is due, but the output has not yet been read at any level; request a level"
        if self._curve.state.doubted:
            return f"the output does not fit the level, so the level is not corrected to {text}"
        if math.isnan(output):
            return f"the output has no good reading, so the level is not corrected to {text}"
        if abs(level - self._within_range(level)) > _OUT_OF_REACH_DEADBANDS * self._deadband:
            return f"{text} is out of reach, so the plant goes to the end of its range"
        return None

    def publish(self) -> None:
        """Rebuild `shown`, the summary that goes into each decision."""
        state = self.state
        target = self._reader.read(state.asked) if state.asked is not None else None
        self.shown = Dispatch(
            source=state.source,
            asked=state.asked,
            level=None if math.isnan(state.level) else state.level,
            output=target.value if target and target.kind == "output" else None,
            following=state.following,
            has_sources=self.has_sources,
            upcoming=self._timetable.upcoming,
        )
