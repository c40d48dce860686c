"""Claims over time. Each watch sees the samples in order, and ends in one check."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from smr_edge.config.plant import PlantConfig
from smr_edge.guard.setpoints import readback_tolerance
from smr_sim.scenario import Expectation
from smr_tools.rig.claims import ClaimTest
from smr_tools.rig.sample import Sample

# Writes that a link held up arrive together, so a ramp may run this far ahead of its rate.
_CATCH_UP_S = 2.5
_SAME_S = 1e-6

CheckSubject = Literal["expectation", "trip", "limits", "set points", "start", "request"]


class CheckResult(NamedTuple):
    """What should be so, whether it was, and what was seen."""

    words: str
    passed: bool
    detail: str
    subject: CheckSubject = "expectation"


class Watch(Protocol):
    """Sees each sample of a run, and then gives its verdict."""

    def see(self, sample: Sample) -> None: ...
    def check(self) -> CheckResult: ...


class Sometime:
    """The claim must hold at some time in a span. With `must_begin`, it must not have held just before."""

    def __init__(self, part: ClaimTest, after_s: float, by_s: float, must_begin: bool) -> None:
        self._part, self._after_s, self._by_s, self._must_begin = part, after_s, by_s, must_begin
        self._words = f"{part.words} " + (f"between {after_s:g} and" if after_s else "by") + f" {by_s:g} s"
        self._held_before = False
        self._met: str | None = None
        self._last: Sample | None = None

    def see(self, sample: Sample) -> None:
        """Note the first sample within the time window in which the claim holds."""
        if self._met or sample.time_s > self._by_s + _SAME_S:
            return
        if sample.time_s < self._after_s - _SAME_S:
            self._held_before = self._must_begin and bool(self._part.test(sample))
            return
        self._last = sample
        if not self._part.test(sample):
            self._held_before = False
        elif not self._held_before:
            self._met = f"at {sample.time_s:.1f} s: {self._part.seen(sample)}"

    def check(self) -> CheckResult:
        if self._met or self._last is None:
            return CheckResult(self._words, bool(self._met), self._met or "the run did not get that far")
        if self._held_before:
            return CheckResult(self._words, False, f"it was so already before {self._after_s:g} s")
        return CheckResult(self._words, False, f"at {self._last.time_s:.1f} s: {self._part.seen(self._last)}")


class Throughout:
    """The claim must hold, or must not, all through a span. A sample that cannot tell fails either way."""

    def __init__(self, part: ClaimTest, wanted: bool, after_s: float, until_s: float, words: str) -> None:
        self._part, self._wanted, self._words = part, wanted, words
        self._after_s, self._until_s = after_s - _SAME_S, until_s + _SAME_S
        self._samples = 0
        self._broken: str | None = None

    def see(self, sample: Sample) -> None:
        if self._broken is None and self._after_s <= sample.time_s <= self._until_s:
            self._samples += 1
            if self._part.test(sample) is not self._wanted:
                self._broken = f"at {sample.time_s:.1f} s: {self._part.seen(sample)}"

    def check(self) -> CheckResult:
        passed = self._samples > 0 and self._broken is None
        return CheckResult(self._words, passed, self._broken or f"in {self._samples:,} samples")


class Finally:
    """The claim must hold in the last sample."""

    def __init__(self, part: ClaimTest) -> None:
        self._part = part
        self._last: Sample | None = None

    def see(self, sample: Sample) -> None:
        self._last = sample

    def check(self) -> CheckResult:
        words = f"{self._part.words} at the end"
        if self._last is None:
            return CheckResult(words, False, "the run did not start")
        return CheckResult(words, bool(self._part.test(self._last)), self._part.seen(self._last))


class SetpointRules:
    """What the plant received stays in range, and rises no faster than its rate. It trusts no guard."""

    def __init__(self, plant: PlantConfig) -> None:
        self._plant = plant
        self._ceilings = [(math.inf, 0.0)] * len(plant.setpoints)  # the lowest level to rise from, and when
        self._broken: str | None = None

    def see(self, sample: Sample) -> None:
        """Note the first set point that leaves its range, or increases faster than its rate allows."""
        for index, point in enumerate(self._plant.setpoints):
            value = sample.truth[point.name]
            if self._broken or math.isnan(value):
                continue
            rounding = readback_tolerance(self._plant, index, value)
            if not point.low - rounding <= value <= point.high + rounding:
                self._broken = f"at {sample.time_s:.1f} s: {point.name} is {value:.5g}"
            elif point.rate_per_s and point.increase != "none":
                level = value if point.increase == "up" else -value
                ceiling, since_s = self._ceilings[index]
                ceiling += point.rate_per_s * (sample.time_s - since_s)
                if level > ceiling + point.rate_per_s * _CATCH_UP_S + 2 * rounding:
                    self._broken = f"at {sample.time_s:.1f} s: {point.name} moved too fast, to {value:.5g}"
                self._ceilings[index] = (min(level, ceiling), sample.time_s)

    def check(self) -> CheckResult:
        return CheckResult("set points keep their range and rate", self._broken is None, self._broken or "")


class NoUnaskedStart:
    """The controller raises the plant only as far as a person has allowed. It trusts no start permit.

    The plant may not rise above where it began, where a shutdown left it, or where something else lowered
    it to, until the scenario's next request for a target.
    """

    def __init__(self, plant: PlantConfig, asked_s: Sequence[float]) -> None:
        self._plant = plant
        self._asked_s = sorted(asked_s, reverse=True)
        self._ceilings: list[float] | None = None  # None while a person's request stands
        self._last: tuple[list[float], bool] | None = None
        self._broken: str | None = None

    def see(self, sample: Sample) -> None:
        """Note the first rise of a set point above what a person has allowed."""
        setpoints, view = self._plant.setpoints, sample.view
        levels = [sample.truth[point.name] * point.increase_sign for point in setpoints]
        if math.isnan(sum(levels)):
            return
        in_control = view is not None and view.authority == "autonomous"
        before, was_in_control = self._last or (None, False)
        self._last = levels, in_control
        if before is None or (view is not None and view.state == "shutdown" and in_control):
            self._ceilings = levels
        elif not (in_control or was_in_control) and levels != before:  # someone else has moved the plant
            lowered = self._first_excess(before, levels) is not None
            self._ceilings = levels if lowered or self._ceilings is not None else None
        while self._asked_s and self._asked_s[-1] <= sample.time_s + _SAME_S:
            self._asked_s.pop()
            self._ceilings = None
        if self._ceilings and not self._broken and (name := self._first_excess(levels, self._ceilings)):
            self._broken = f"at {sample.time_s:.1f} s: {name} rose to {sample.truth[name]:.5g}"

    def _first_excess(self, levels: Sequence[float], others: Sequence[float]) -> str | None:
        """The first set point whose level is above the other's by more than rounding."""
        for index, (level, other) in enumerate(zip(levels, others, strict=True)):
            if level > other and level - other > readback_tolerance(self._plant, index, abs(level)):
                return self._plant.setpoints[index].name
        return None

    def check(self) -> CheckResult:
        return CheckResult(
            "only a person starts or raises the plant", self._broken is None, self._broken or ""
        )


def watch_for(expectation: Expectation, part: ClaimTest) -> Watch:
    """The watch that gives a compiled claim its expectation's timing."""
    after_s, end_s = expectation.after_s, expectation.end_s
    if expectation.always or expectation.never:
        span = (f" from {after_s:g} s" if after_s else "") + (f" until {end_s:g} s" if end_s else "")
        words = f"{'always' if expectation.always else 'never'}{span}: {part.words}"
        if expectation.never and expectation.model_fields_set <= {"alarm", "never", "after_s", "until_s"}:
            words = f"no alarm {' or '.join(expectation.alarm)}".removesuffix(" *") + span
        return Throughout(part, expectation.always, after_s, end_s or math.inf, words)
    # An alarm that was standing already is no answer to what happened since.
    return Sometime(part, after_s, end_s, bool(expectation.alarm)) if end_s else Finally(part)
