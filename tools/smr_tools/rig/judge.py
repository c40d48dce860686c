"""Judges one run as its samples arrive, and keeps a log and thinned trends for the report."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from smr_edge.config.controller import Config
from smr_edge.config.schema import Band
from smr_edge.core.decision import Reply
from smr_edge.core.errors import InputError
from smr_edge.supervision.dispatch.targets import TargetReader
from smr_sim.scenario import Scenario, TimedRequest
from smr_tools.rig.claims import compile_claim, require_exactly, within
from smr_tools.rig.sample import LogLine, Sample, changes
from smr_tools.rig.watches import (
    CheckResult,
    CheckSubject,
    NoUnaskedStart,
    SetpointRules,
    Throughout,
    Watch,
    watch_for,
)

SAMPLE_PERIOD_S = 1.0
_TREND_POINTS = 1200
_LOG_LINES = 400


def failure_in_words(check: CheckResult) -> str:
    """A check's own words say what should be so, which is the opposite of what a failed one found."""
    return f"expected: {check.words}; seen: {check.detail}"


@dataclass
class Outcome:
    """What one run came to."""

    scenario: Scenario
    connection: str
    limits: Mapping[str, Band] = field(default_factory=dict)  # the plant's own, and the scenario's
    checks: list[CheckResult] = field(default_factory=list)
    error: str | None = None  # why the run broke off
    skipped: str | None = None  # why it cannot be run this way
    log: list[LogLine] = field(default_factory=list)
    trend: list[Sample] = field(default_factory=list)
    figures: dict[str, float] = field(default_factory=dict)
    wall_s: float = 0.0

    @property
    def problems(self) -> list[str]:
        failed = [failure_in_words(check) for check in self.checks if not check.passed]
        return [self.error, *failed] if self.error else failed

    def passed(self, *subjects: CheckSubject) -> bool:
        """Whether all the checks on these subjects passed."""
        return all(check.passed for check in self.checks if check.subject in subjects)

    @property
    def figures_in_words(self) -> str:
        return "; ".join(f"{name}: {round(value, 2):g}" for name, value in self.figures.items())

    @property
    def verdict(self) -> Literal["passed", "failed", "error", "skipped"]:
        return (
            "skipped" if self.skipped else "error" if self.error else "failed" if self.problems else "passed"
        )


class RunJudge:
    """`untripped` and `limits` are the plant's own, and hold in every scenario unless it says otherwise."""

    def __init__(
        self,
        scenario: Scenario,
        config: Config,
        connection: str,
        truth_names: Collection[str],
        untripped: Mapping[str, Band],
        limits: Mapping[str, Band],
    ) -> None:
        self.outcome = Outcome(scenario, connection, {**limits, **scenario.limits})
        self.latest: Sample | None = None
        self._watches: list[tuple[CheckSubject, Watch]] = []
        self._answers: list[CheckResult] = []
        self._trend_due_s = 0.0
        place = ""
        try:
            for index, expectation in enumerate(scenario.expect):
                place = f"expect.{index}"
                part = compile_claim(expectation, config, truth_names)
                self._watches.append(("expectation", watch_for(expectation, part)))
            place = "limits"
            for name in self.outcome.limits:
                require_exactly(name, truth_names, "true value")
            read_target = cache(TargetReader(config).read)
            for index, timed in enumerate(scenario.requests):
                place = f"requests.{index}"
                if timed.target and not timed.refused:
                    read_target(timed.target)
                elif timed.schedule and not timed.refused:
                    for row in timed.request.rows:
                        read_target(row.target)
        except InputError as error:
            raise InputError(f"{scenario.name}, {place}: {error}") from None
        standing: dict[CheckSubject, tuple[str, Mapping[str, Band]]] = {
            "trip": ("no trip", {} if scenario.may_trip else untripped),
            "limits": ("limits kept", self.outcome.limits),
        }
        for subject, (words, bands) in standing.items():
            if bands:
                self._watches.append((subject, Throughout(within(bands), True, 0.0, math.inf, words)))
        self._watches.append(("set points", SetpointRules(config.plant)))
        asked_s = [
            timed.at_s
            for timed in scenario.requests
            if (timed.target or timed.action == "follow") and not (timed.refused or timed.automatic)
        ]
        self._watches.append(("start", NoUnaskedStart(config.plant, asked_s)))

    def see(self, sample: Sample) -> None:
        """Take the next sample: judge it, log what changed, and keep it if the trend is due a point."""
        for _, watch in self._watches:
            watch.see(sample)
        lines = list(changes(self.latest.view if self.latest else None, sample.view, sample.time_s))
        for line in lines:
            self.note(*line)
        if sample.time_s >= self._trend_due_s or (lines and len(self.outcome.log) < _LOG_LINES):
            self.outcome.trend.append(sample)
            # On a fixed grid, so that two runs of one scenario can be compared sample by sample.
            spacing_s = self.outcome.scenario.duration_s / _TREND_POINTS
            self._trend_due_s = (sample.time_s // spacing_s + 1) * spacing_s
        self.latest = sample

    def note(self, time_s: float, text: str, is_trouble: bool = False) -> None:
        log = self.outcome.log
        if len(log) <= _LOG_LINES:
            log.append(LogLine(time_s, text if len(log) < _LOG_LINES else "the log is full", is_trouble))

    def answered(self, time_s: float, timed: TimedRequest, reply: Reply | None) -> None:
        """`reply` is None if no controller was there to ask."""
        asked = " ".join(filter(None, (*timed.request[:2], timed.mode)))
        words = f"the request '{asked}' at {timed.at_s:g} s is {'refused' if timed.refused else 'accepted'}"
        detail = reply.message if reply else "the controller is not running"
        self._answers.append(
            CheckResult(words, reply is not None and reply.accepted != timed.refused, detail)
        )
        self.note(time_s, f"request {asked}: {detail}")

    def finish(self, error: str | None = None) -> Outcome:
        """Every check's verdict on the samples so far. `error` says why the run broke off, if it did."""
        outcome, answers = self.outcome, list(self._answers)
        if unsent := len(outcome.scenario.requests) - len(answers):
            answers.append(CheckResult("every request is answered", False, f"{unsent} were not"))
        outcome.checks = [watch.check()._replace(subject=subject) for subject, watch in self._watches]
        outcome.checks += [answer._replace(subject="request") for answer in answers]
        outcome.error = error
        outcome.log.sort(key=lambda line: line.time_s)  # a fault is noted at the sample after its onset
        if self.latest and outcome.trend[-1] is not self.latest:
            outcome.trend.append(self.latest)
        return outcome
