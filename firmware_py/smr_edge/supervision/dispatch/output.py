"""Learns which level gives which output, so that a target in MW is met as the plant fouls and ages."""

import math
from dataclasses import dataclass, field
from typing import Annotated

from smr_edge.core.state import Saved, Stateful

# As shares of the range of levels.
_SETTLED_SHARE = 0.004  # two means in a row that lie this close show that the output has settled
_SLOPE_SHARE = 0.1  # two levels must lie this far apart to give a slope
_MISMATCH_SHARE = 0.05  # at an unchanged level, a larger change of output is not accepted
_MISMATCH_PER_MOVE = 0.5  # and after a move, this share of the move may be added
_DRIFT_SHARE = 0.1  # the line is followed no further than this from where it first lay
_ANCHOR_SHARE = 0.15  # how far apart the levels are at which that is remembered


@dataclass
class OutputState:
    """The line from level to output, and the mean of the output that is being taken."""

    level: float = math.nan  # the last level at which the output was accepted
    output: float = math.nan  # and that output
    slope: float = math.nan  # output for each unit of level
    is_guess: bool = True  # the output has never settled, so the line only follows its latest readings
    is_settled: bool = False  # False while the next settled output is to be accepted, whatever it is
    doubted: bool = False  # the output does not fit the level
    unanswered: float = 0.0  # the sum of the latest moves of the level that the output did not follow
    window_level: float = math.nan  # the level at which the present mean is being taken
    window_s: float = 0.0
    window_sum: float = 0.0  # output times seconds
    last_mean: float = math.nan
    anchors: list[tuple[float, float]] = field(default_factory=list)  # levels, and their first outputs
    drift: float = 0.0  # how far the line has moved since then, in the level's unit


class OutputCurve(Stateful):
    """A straight line through the last settled pair of level and output."""

    state: Annotated[OutputState, Saved("state")]

    def __init__(self, level_range: float, settle_s: float) -> None:
        self._range, self._settle_s = level_range, settle_s
        self.forget()

    def forget(self) -> None:
        self.state = OutputState()

    def level_for(self, output: float) -> float:
        """The level that gives an output. It is NaN until the output has been read at some level."""
        return self.state.level + (output - self.state.output) / self.state.slope

    def output_at(self, level: float) -> float:
        return self.state.output + (level - self.state.level) * self.state.slope

    def accept_next(self) -> None:
        """If the output is in doubt, accept its next settled value. A person's new request calls this."""
        if self.state.doubted:
            self.state.is_settled = self.state.doubted = False
            self.state.anchors, self.state.drift = [], 0.0

    def observe(self, level: float, output: float, elapsed_s: float) -> bool:
        """Take in one reading; either value is NaN if there is none. True if the line has been renewed."""
        state = self.state
        if math.isnan(level) or math.isnan(output) or level != state.window_level:
            state.window_level, state.last_mean = level, math.nan
            state.window_s = state.window_sum = 0.0
        if math.isnan(level) or math.isnan(output):
            return False
        state.window_s += elapsed_s
        state.window_sum += output * elapsed_s
        mean, before = state.window_sum / state.window_s, state.last_mean
        if state.is_guess and level and mean / level > 0:
            state.level, state.output, state.slope = level, mean, mean / level
        if state.window_s < self._settle_s:
            return False
        state.window_s, state.window_sum, state.last_mean = 0.0, 0.0, mean
        has_settled = abs(mean - before) <= _SETTLED_SHARE * self._range * state.slope
        return has_settled and self._adopt(level, mean)

    def _adopt(self, level: float, output: float) -> bool:
        """Move the line to a settled measurement, unless that is implausibly far from it."""
        state = self.state
        moved = level - state.level
        mismatch = abs(self.level_for(output) - level)
        # A meter that has failed low must not drive the plant up.
        allowed = _MISMATCH_SHARE * self._range + _MISMATCH_PER_MOVE * abs(moved)
        # Nor must one that has frozen, and so asks for the same small correction again and again.
        is_unanswered = state.is_settled and moved and mismatch > _MISMATCH_PER_MOVE * abs(moved)
        unanswered = state.unanswered + moved if is_unanswered else 0.0
        # Nor must one that drifts, however slowly.
        drift = self._drift_at(level, output)
        state.doubted = state.is_settled and (
            mismatch > allowed
            or abs(unanswered) > _MISMATCH_SHARE * self._range
            or (drift is not None and abs(drift) > _DRIFT_SHARE * self._range)
        )
        if state.doubted:
            return False
        if abs(moved) >= _SLOPE_SHARE * self._range and (output - state.output) / moved > 0:
            state.slope = (output - state.output) / moved
        state.level, state.output, state.unanswered = level, output, unanswered
        state.is_guess, state.is_settled = False, True
        if drift is None:
            state.anchors.append((level, output - state.drift * state.slope))
        else:
            state.drift = drift
        return True

    def _drift_at(self, level: float, output: float) -> float | None:
        """How far this output lies from the first one at a level nearby. None if there has been none."""
        state = self.state
        near = [anchor for anchor in state.anchors if abs(anchor[0] - level) <= _ANCHOR_SHARE * self._range]
        if not near:
            return None
        first_level, first_output = min(near, key=lambda anchor: abs(anchor[0] - level))
        return (output - first_output) / state.slope - (level - first_level)
