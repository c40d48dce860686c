"""The checks that judge a channel by its own history. Arrays are (channels,) or (channels, runs)."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from smr_edge.config.diagnosis import Sensor
from smr_edge.config.plant import Channel
from smr_edge.core.frame import Codes, Flags, Floats, Quality
from smr_edge.core.state import Saved, Stateful
from smr_edge.formulas import per_variable

NOISE_SIGMAS = 9.0  # of a difference between two samples: 6.4 of its own deviations
OVER_RANGE = 0.005  # of the span; a transmitter reads a little past its ends
DEFAULT_SPIKE = 0.1  # of the span
TRANSIENT_S = 10.0  # after a real jump, further jumps are believed at once
SPIKE_MEMORY_S = 60.0
SPIKES_TO_FAIL, SPIKES_TO_CLEAR = 2.5, 0.5
ZIGZAG_SAMPLES = 20.0
ZIGZAGS_TO_FAIL, ZIGZAGS_TO_CLEAR = 0.25, 0.02  # as shares of the samples
FROZEN_UPDATES = 10


def range_allowance(channel: Channel) -> float:
    """How far past either end of its range a healthy channel may read. `smr check` uses it too."""
    return max(OVER_RANGE * (channel.high - channel.low), NOISE_SIGMAS * channel.noise)


def _spike_size(channel: Channel, sensor: Sensor) -> float:
    if isinstance(sensor.spike, float):
        return sensor.spike
    if sensor.spike == "never" or channel.discrete or not channel.noise:
        return np.inf
    return max(DEFAULT_SPIKE * (channel.high - channel.low), 2 * NOISE_SIGMAS * channel.noise)


class JumpChecks(Stateful):
    """Range, rate and spike, in every cycle.

    A lone jump is withheld until the next fresh value shows whether it was a spike or a real step.
    """

    _last: Annotated[Floats, Saved("last")]
    _unseen_s: Annotated[Floats, Saved("unseen_s")]
    _doubted: Annotated[Floats, Saved("doubted")]
    _believe_until_s: Annotated[Floats, Saved("believe_until_s")]
    _spikes: Annotated[Floats, Saved("spikes")]
    _erratic: Annotated[Flags, Saved("erratic")]
    _time_s: Annotated[float, Saved("time_s")]
    _calm: Annotated[bool, Saved("calm")]

    def __init__(
        self, channels: Sequence[Channel], sensors: Sequence[Sensor], update_s: float, batch: tuple[int, ...]
    ) -> None:
        low, high, noise = (
            per_variable([getattr(channel, name) for channel in channels], batch)
            for name in ("low", "high", "noise")
        )
        self._middle = (low + high) / 2
        self._reach = (high - low) / 2 + per_variable([range_allowance(c) for c in channels], batch)
        self._rate_per_s = per_variable([sensor.max_rate_per_s or np.inf for sensor in sensors], batch)
        self._step = self._rate_per_s * update_s + NOISE_SIGMAS * noise
        self._spike = per_variable(list(map(_spike_size, channels, sensors)), batch)
        self._gate = np.minimum(self._step, self._spike)
        self._update_s = update_s
        shape = (len(channels), *batch)
        self._last = np.full(shape, np.nan)  # the latest value that passed
        self._unseen_s = np.zeros(shape)  # and how long ago that was
        self._doubted = np.full(shape, np.nan)
        self._believe_until_s = np.full(shape, -np.inf)
        self._spikes = np.zeros(shape)  # a count that fades
        self._erratic = np.zeros(shape, bool)
        self._time_s = np.nan
        self._calm = False

    def passes(self, time_s: float, values: Floats) -> bool:
        """The usual cycle, in few operations. If it says no, call `judge`."""
        if not self._calm:
            return False
        usual = (abs(values - self._last) <= self._gate) & (abs(values - self._middle) <= self._reach)
        if np.count_nonzero(usual) < usual.size:
            return False
        self._last, self._time_s = values, time_s
        return True

    def judge(self, time_s: float, values: Floats) -> tuple[Codes, Flags]:
        """Each value's quality, and whether that has gone on too long to be a stray sample."""
        elapsed_s = time_s - self._time_s if time_s > self._time_s else self._update_s
        self._time_s = time_s
        unseen_s = self._unseen_s + elapsed_s
        jump = abs(values - self._last)
        outside = abs(values - self._middle) > self._reach
        too_fast = jump > self._step + self._rate_per_s * unseen_s
        jumped = jump > self._spike
        brief = unseen_s <= self._update_s + 1.5 * elapsed_s

        was_doubted = np.isfinite(self._doubted)
        believed = (time_s < self._believe_until_s) | (jumped.sum(axis=0) > 1)
        doubted = jumped & brief & np.where(was_doubted, values == self._doubted, ~believed)
        spike = doubted | (too_fast & brief)
        passed = np.isfinite(values) & ~(outside | too_fast | spike)

        came_back = passed & was_doubted & (jump < abs(values - self._doubted))
        self._spikes = self._spikes * np.exp(-elapsed_s / SPIKE_MEMORY_S) + came_back
        np.minimum(self._spikes, 2 * SPIKES_TO_FAIL, out=self._spikes)
        self._spikes[self._spikes < 0.05] = 0.0
        self._believe_until_s[passed & jumped] = time_s + TRANSIENT_S
        self._doubted = np.where(spike, values, np.nan)
        self._last = np.where(passed, values, self._last)
        self._unseen_s = np.where(passed, 0.0, unseen_s)
        self._calm = bool(passed.all() and not self._spikes.any())

        self._erratic = erratic = self._spikes > np.where(self._erratic, SPIKES_TO_CLEAR, SPIKES_TO_FAIL)
        quality = np.zeros(values.shape, np.uint8)
        quality[too_fast] = Quality.TOO_FAST
        quality[spike | erratic] = Quality.SPIKE
        quality[outside] = Quality.OUT_OF_RANGE
        return quality, erratic | ~brief


class NoiseCheck(Stateful):
    """One channel alone that keeps jumping back and forth, far beyond its noise, is erratic."""

    _last: Annotated[Floats, Saved("last")]
    _last_step: Annotated[Floats, Saved("last_step")]
    _share: Annotated[Floats, Saved("share")]
    _noisy: Annotated[Flags, Saved("noisy")]

    def __init__(
        self, channels: Sequence[Channel], sensors: Sequence[Sensor], batch: tuple[int, ...]
    ) -> None:
        checked = (c.noise if s.spike != "never" else 0.0 for c, s in zip(channels, sensors, strict=True))
        self._zigzag = per_variable([-((NOISE_SIGMAS * noise) ** 2 or np.inf) for noise in checked], batch)
        self._last, self._last_step = np.full((2, len(channels), *batch), np.nan)
        self._share = np.zeros(self._last.shape)
        self._noisy = np.zeros(self._last.shape, bool)

    def noisy(self, values: Floats) -> Flags:
        step = values - self._last
        zigzags = step * self._last_step < self._zigzag
        self._last, self._last_step = values, step
        self._share += (zigzags - self._share) / ZIGZAG_SAMPLES
        suspect = self._share > np.where(self._noisy, ZIGZAGS_TO_CLEAR, ZIGZAGS_TO_FAIL)
        self._noisy = suspect & (self._noisy | ((self._share > ZIGZAGS_TO_FAIL / 2).sum(axis=0) == 1))
        return self._noisy


class FrozenCheck(Stateful):
    """A value that stands exactly still, where its noise should show, is frozen.

    A channel without noise, at zero, at an end of its range or too coarse to show its noise may stand still.
    """

    _last: Annotated[Floats, Saved("last")]
    _still_s: Annotated[Floats, Saved("still_s")]
    _finest_step: Annotated[Floats, Saved("finest_step")]

    def __init__(
        self, channels: Sequence[Channel], sensors: Sequence[Sensor], update_s: float, batch: tuple[int, ...]
    ) -> None:
        noises = [
            0.0 if c.discrete or s.frozen_s else c.noise for c, s in zip(channels, sensors, strict=True)
        ]
        given_s = [sensor.frozen_s if isinstance(sensor.frozen_s, float) else np.inf for sensor in sensors]
        self._noise, self._given_s = per_variable(noises, batch), per_variable(given_s, batch)
        self._low = per_variable([channel.low for channel in channels], batch)
        self._high = per_variable([channel.high for channel in channels], batch)
        self._floating = per_variable([c.address.type.startswith("float") for c in channels], batch)
        self._limit_s = FROZEN_UPDATES * update_s
        self._soonest_s = np.minimum(self._given_s, np.where(self._noise > 0, self._limit_s, np.inf))
        shape = (len(channels), *batch)
        self._last = np.full(shape, np.nan)
        self._still_s = np.zeros(shape)
        self._finest_step = np.full(shape, np.inf)
        self._update_s = update_s

    def frozen(self, elapsed_s: float, values: Floats) -> Flags:
        step = abs(values - self._last)
        moved = step > 0
        self._last = np.where(np.isnan(values), self._last, values)
        # A gap between two equal samples is one repeat, however long it was.
        self._still_s += min(elapsed_s, self._update_s) * (step == 0)
        self._still_s[moved] = 0.0
        np.minimum(self._finest_step, step, out=self._finest_step, where=moved)
        suspect = self._still_s >= self._soonest_s
        if not suspect.any():
            return suspect
        fine = self._finest_step <= self._noise / 4
        coarse = (self._finest_step <= self._noise) & (self._still_s >= 6 * self._limit_s)
        others_lively = 2 * fine.sum(axis=0) > np.count_nonzero(self._noise)
        from_the_start = np.isinf(self._finest_step) & self._floating & others_lively
        resting = (self._last <= self._low) | (self._last >= self._high) | (self._last == 0)
        return suspect & ~resting & (fine | coarse | from_the_start | np.isfinite(self._given_s))
