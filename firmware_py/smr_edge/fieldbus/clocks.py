"""Frame time and life counters. Both are told how much time has passed; neither reads a clock."""

import math

# A sped-up plant cannot wait for scans that do not reach it. While a link is down, plant and controller
# both slow to this speed, so that they agree on the length of the outage.
OUTAGE_SPEED = 10.0
_MISSED_UPDATES = 2.5  # so the third scan without an update is flagged
_STEPS_PER_PERIOD = 1000  # frame time always advances by at least one such part of a period


def stale_after_s(update_s: float, period_s: float) -> float:
    """The age at which a value that is updated every `update_s` counts as stale."""
    return _MISSED_UPDATES * max(update_s, period_s)


class LifeWatch:
    """Watches a life counter. The device is alive if the counter has changed within `limit_s`."""

    def __init__(self, limit_s: float) -> None:
        self._limit_s = limit_s
        self._count = math.nan
        self._unchanged_s = math.inf
        self._unread_s = 0.0

    def alive(self, count: float, step_s: float) -> bool:
        """Take this scan's count, or NaN if it was not read, and say whether the device is alive."""
        self._unchanged_s += step_s
        if math.isnan(count):
            self._unread_s += step_s
            return False
        # A change across a long outage may be as old as the outage.
        if count != self._count and not math.isnan(self._count) and self._unread_s <= self._limit_s:
            self._unchanged_s = self._unread_s
        self._count, self._unread_s = count, 0.0
        return self._unchanged_s <= self._limit_s


class FrameClock:
    """Gives each frame its time, which always advances. It follows the plant's clock if that is plausible."""

    def __init__(self, tick_s: float, period_s: float) -> None:
        self.time_s = -period_s
        self.stalled = False
        self._tick_s = tick_s
        self._least_step_s = period_s / _STEPS_PER_PERIOD
        self._slack_s = stale_after_s(tick_s, period_s)
        self._offset_s = 0.0  # frame time minus the plant's clock
        self._ticks = math.nan
        self._still_s = 0.0  # since the ticks last moved
        self._moved_at_s = 0.0  # frame time then
        self._most_elapsed_s = 0.0  # how far the plant can have run since then
        self._started = False

    def advance(self, ticks: float, step_s: float, longest_step_s: float) -> float:
        """The next frame's time, from the plant's clock in `ticks`, which is NaN if it was not read.

        `step_s` is the box's estimate of the plant time since the last frame, and `longest_step_s` the most
        that it can have been.
        """
        step_s = max(step_s, self._least_step_s)
        self._most_elapsed_s += longest_step_s
        if math.isnan(ticks) or ticks == self._ticks:
            self._still_s += step_s
            self.time_s = self.time_s + step_s if self._started else 0.0
        else:
            self._follow(ticks * self._tick_s, step_s)
            self._ticks, self._moved_at_s, self._still_s, self._most_elapsed_s = ticks, self.time_s, 0.0, 0.0
        self._started = True
        self.stalled = ticks == self._ticks and self._still_s > self._slack_s
        return self.time_s

    def _follow(self, clock_s: float, step_s: float) -> None:
        """Move frame time on, given a new reading of the plant's clock."""
        time_s = clock_s + self._offset_s
        lead_s = time_s - self.time_s
        longest_jump_s = 2 * self._most_elapsed_s + self._slack_s
        plausible = not math.isnan(self._ticks) and time_s - self._moved_at_s <= longest_jump_s
        if not self._started or (plausible and lead_s > self._least_step_s):
            self.time_s = time_s
        elif plausible and lead_s > -self._slack_s:
            self.time_s += step_s / 2  # a late tick: let the clock catch up
        else:
            self.time_s += step_s  # set, wrapped or restarted: follow it from here
            self._offset_s = self.time_s - clock_s
