"""The stage that forecasts the channels, and governs planned moves by that forecast and the constraints."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Self

from smr_edge.bundles.bundle import load_bundle
from smr_edge.config.controller import Config
from smr_edge.config.forecast import ForecastSettings
from smr_edge.config.supervision import Rule
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Findings, Margin, PlannedTransition, Ramp
from smr_edge.core.frame import Floats
from smr_edge.core.state import Saved
from smr_edge.core.timer import PeriodTimer
from smr_edge.forecast.departure import DEPARTURE, DepartureWatch
from smr_edge.forecast.expected import (
    LIMIT_AHEAD,
    MARGIN_AHEAD,
    Expected,
    LimitsAhead,
    margins_at,
    margins_expected,
)
from smr_edge.forecast.governor import FULL_PACE, Pace
from smr_edge.forecast.lookahead import Lookahead
from smr_edge.forecast.plans import planned_series
from smr_edge.forecast.plant import PlantForecaster, Present, Tracker
from smr_edge.stages.stage import Move, Restraint, Stage

_IDLE_STEPS = 3  # of the model; set points that stand still for longer are not following the plan


@dataclass
class ForecastOutlook:
    """What the last check of the forecast found."""

    outside: bool = False
    expected: tuple[Expected, ...] = ()
    margins: list[tuple[float, tuple[Margin, ...]]] = field(default_factory=list)  # by horizon


@dataclass
class ForecastState:
    """What the stage keeps between cycles: the last check's result, and the governor's pace."""

    outlook: ForecastOutlook = field(default_factory=ForecastOutlook)
    outlook_due: bool = False
    turn: int = 0  # the horizon whose margins were last renewed
    moved_s: float = float("-inf")  # when a set point last changed
    checked_s: float = float("-inf")  # when a check of the forecast was last due
    pace: Pace = FULL_PACE
    paced: tuple[Ramp, ...] | None = None  # the ramps that `pace` is for; None once the model has stepped
    unsteady_s: dict[str, float] = field(default_factory=dict)  # by channel; see `DepartureWatch.observe`


def _check_consequences(config: Config) -> None:
    """A prediction may rest on one wrong sensor, and it always leaves time for less than a shutdown."""
    for row, rule in config.supervision.consequences.items():
        shuts_down = "shutdown" in (rule.consequence, rule.escalate and rule.escalate.to)
        if shuts_down and row.partition(":")[0] in (LIMIT_AHEAD, MARGIN_AHEAD):
            raise InputError(
                f"supervision.consequences.{row}: a prediction may hold or run back, and no more"
            )


class ForecastStage(Stage):
    """Runs if there is a section `stages.forecast`, or any `constraints`."""

    name = "forecast"
    model_kind = "forecast"
    rules = {
        LIMIT_AHEAD: Rule(priority="medium", delay_s=20, clear_s=30),
        MARGIN_AHEAD: Rule(priority="medium", delay_s=20, clear_s=30),
        DEPARTURE: Rule(consequence="refuse_increase", priority="high", clear_s=0),
    }

    state: Annotated[ForecastState, Saved("state")]
    tracker: Annotated[Tracker | None, Saved("tracker")]  # None without a bundle
    _watch: Annotated[DepartureWatch | None, Saved("watch")]
    _timer: Annotated[PeriodTimer | None, Saved("timer")]

    def __init__(self, config: Config) -> None:
        self.state = ForecastState()
        self._is_governing = bool(config.constraints)
        self.tracker = self._watch = self._timer = plant = None
        if self.name in config.stages:
            settings = self.read_settings(config, ForecastSettings)
            _check_consequences(config)
            plant = PlantForecaster(load_bundle(settings.bundle, "forecast"), config.plant)
            self.tracker = Tracker(plant, len(config.plant.setpoints), config.period_s)
            self._timer = PeriodTimer(settings.period_s, max(plant.layout.period_s, config.period_s))
            self._limits = LimitsAhead(plant, config.plant, config.supervision.limits)
            if settings.stops_moves:
                self._watch = DepartureWatch(plant, config.plant, settings.retry_s)
        self.plant, self.lookahead = plant, Lookahead(config, plant)
        self.after_restore()

    @property
    def present(self) -> Present | None:
        """Where a forecast starts from; None without a bundle, and before the plant has been read."""
        return self.tracker.present if self.tracker else None

    @classmethod
    def is_configured(cls, config: Config) -> bool:
        return cls.name in config.stages or bool(config.constraints)

    def step(self, findings: Findings) -> None:
        """Advance the model when it is due, check its forecast, and report what that finds."""
        state, tracker, watch = self.state, self.tracker, self._watch
        if tracker:
            # The check waits for the cycle after the model's step, so that no one cycle does all the work.
            if state.outlook_due and tracker.present:
                self._check_outlook(tracker.present, findings)
            before, frame = tracker.present, findings.frame
            if tracker.step(frame.time_s, findings.readings.values, frame.readbacks):
                self._take_step(before, findings)
            findings.facts += self._facts
            if watch and watch.stop:
                watch.report(watch.stop, findings)
        if state.pace is not FULL_PACE and not findings.planned:
            state.paced = None
            self._set_pace(FULL_PACE)
        findings.reports[self.name] = self._report

    def _take_step(self, before: Present | None, findings: Findings) -> None:
        assert self.tracker and self.tracker.present and self._timer
        state, present, time_s = self.state, self.tracker.present, findings.frame.time_s
        if before and before.setpoints.tolist() != present.setpoints.tolist():
            state.moved_s = time_s
        if before and self._watch:
            self._watch.observe(before, present, findings, state.moved_s, state.unsteady_s)
        state.paced = None
        state.outlook_due = bool(self._timer.elapsed_s(time_s)) and not self._check_can_wait(findings)
        if state.outlook_due:
            state.checked_s = time_s

    def _check_can_wait(self, findings: Findings) -> bool:
        """A plant at rest is checked once in each shortest horizon, as its forecast then hardly changes."""
        assert self.plant
        state, time_s, horizons_s = self.state, findings.frame.time_s, self.plant.layout.horizons_s
        is_at_rest = not findings.planned and time_s - state.moved_s > max(horizons_s)
        return is_at_rest and not state.outlook.expected and 0 <= time_s - state.checked_s < min(horizons_s)

    def plan_ahead(self, present: Present, planned: Sequence[PlannedTransition], time_s: float) -> Floats:
        """The set points to come: the plan at its present pace, or as they are if they stand still."""
        assert self.plant
        idle_s = _IDLE_STEPS * self.plant.layout.period_s + (planned[0].settle_s if planned else 0.0)
        stands = time_s - self.state.moved_s > idle_s or (self._watch is not None and self._watch.stop)
        share = 0.0 if stands else self.state.pace.share
        return planned_series(present.setpoints, planned, share, self.plant.plan_times_s)

    def _check_outlook(self, present: Present, findings: Findings) -> None:
        assert self.plant
        forecast = self.plant.ahead(
            present, self.plan_ahead(present, findings.planned, findings.frame.time_s)[None]
        )
        # Each check renews the margins of one horizon, in turn.
        state, horizons_s = self.state, self.plant.layout.horizons_s
        state.turn = (state.turn + 1) % len(horizons_s)
        renewed = {horizons_s[state.turn]: margins_at(self.plant, forecast, findings, horizons_s[state.turn])}
        by_horizon = dict(state.outlook.margins) | renewed
        margins = [(each, by_horizon[each]) for each in horizons_s if by_horizon.get(each)]
        expected = (*self._limits.expected(forecast, findings), *margins_expected(findings.margins, margins))
        outside = bool(forecast.outside.any() or self.plant.model.unusual(present.origin).any())
        state.outlook, state.outlook_due = ForecastOutlook(outside, expected, margins), False
        self.after_restore()

    def after_restore(self) -> None:
        """Rebuild what each cycle reports."""
        outlook, pace = self.state.outlook, self.state.pace
        self._facts = [each.fact() for each in outlook.expected]
        governor = {"share": pace.share, "reason": pace.reason or None, "binding": pace.binding}
        self._report: dict[str, object] = {"governor": governor if self._is_governing else None}
        if self.plant:
            self._report |= {
                "outside": outlook.outside,
                "expected": [
                    {"alarm": f"{each.kind}:{each.name}", "in_s": each.in_s} for each in outlook.expected
                ],
                "margins": [
                    {
                        "name": margin.name,
                        "horizon_s": horizon_s,
                        "status": margin.status,
                        "bound": margin.bound,
                    }
                    for horizon_s, margins in outlook.margins
                    for margin in margins
                ],
            }

    def review_move(self, move: Move, findings: Findings) -> Restraint | None:
        """How far to slow or stop this cycle's planned move, or None to let it pass."""
        stop = self._watch.stop if self._watch else None
        if stop and stop.paused_goal:
            return Restraint(0.0, stop.message)
        if not (self._is_governing and move.planned):
            return None
        state, ramps = self.state, move.planned[0].ramps
        if ramps != state.paced or self.present is None:
            state.paced = ramps
            self._set_pace(
                self.lookahead.pace(self.present, move.current, ramps, findings.readings.values.tolist())
            )
        return Restraint(state.pace.share, state.pace.reason) if state.pace.share < 1 else None

    def _set_pace(self, pace: Pace) -> None:
        changed, self.state.pace = pace != self.state.pace, pace
        if changed:
            self.after_restore()

    @classmethod
    def model_slots(cls, config: Config) -> dict[str, Path | None]:
        return super().model_slots(config) if cls.name in config.stages else {}

    def verdict(self, findings: Findings, slot: str) -> str:
        return "outside" if self.state.outlook.outside else super().verdict(findings, slot)

    def inherit(self, predecessor: Self, slot: str) -> None:
        """A move that was stopped stays stopped under another model."""
        if self._watch and predecessor._watch:
            self._watch.restore(predecessor._watch.snapshot())
            self._watch.ignore_after(predecessor.state.moved_s)  # this model may have missed that move
