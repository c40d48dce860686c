"""The checks that judge a channel by its own history. Arrays are (channels,) or (channels, runs)."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from smr_edge.config.diagnosis import Sensor
from smr_edge.config.plant import Channel
from smr_edge.core.frame import ZERO, Codes, Flags, Floats, Quality
from smr_edge.core.state import Saved, Stateful
from smr_edge.formulas import per_variable

# The largest step between two samples that noise explains, in standard deviations of one sample.
# That is 6.4 standard deviations of the step itself.
NOISE_SIGMAS = 9.0
OVER_RANGE = 0.005  # of the span; a transmitter reads a little past its ends
# Unless the sensor's settings say, a jump may be a spike if it is this share of the span or so many noise
# deviations. An instrument's span can be thousands of times what it moves in operation.
SPIKE_SHARE, SPIKE_SIGMAS = 0.1, 50.0
TRANSIENT_S = 10.0  # for this long after a real jump, further jumps are accepted at once
BRIEF_CYCLES = 1.5  # a stray sample lasts one update of the device and one cycle; the half allows for jitter
SPIKE_MEMORY_S = 60.0  # the time constant with which the count of spikes decays
SPIKES_TO_FAIL, SPIKES_TO_CLEAR = 2.5, 0.5  # limits on that count: three spikes close together fail a sensor
SPIKES_FORGOTTEN = 0.05  # a smaller count is set to zero, so that the quick test applies again
ZIGZAG_SAMPLES = 20.0  # how many samples the share of zigzags is averaged over
ZIGZAGS_TO_FAIL, ZIGZAGS_TO_CLEAR = 0.25, 0.02  # as shares of the samples
ZIGZAGS_FORGOTTEN = 1e-4  # a smaller share is set to zero, so that there is nothing to average
FROZEN_UPDATES = 10  # a noisy value that repeats exactly for this many updates is frozen
FINE_STEPS_PER_SIGMA = 4  # with a resolution this much finer than the noise, chance repeats are rare
COARSE_WAIT_FACTOR = 6  # with a coarser one they are common, so the value must repeat this much longer


def range_allowance(channel: Channel) -> float:
    """How far past either end of its range a healthy channel may read. `smr check` uses it too."""
    return max(OVER_RANGE * (channel.high - channel.low), NOISE_SIGMAS * channel.noise)


def _spike_size(channel: Channel, sensor: Sensor) -> float:
    """The smallest jump that may be a spike, or infinity for a channel that is not checked for spikes."""
    if isinstance(sensor.spike, float):
        return sensor.spike
    if sensor.spike == "never" or channel.discrete or not channel.noise:
        return np.inf
    size = min(SPIKE_SHARE * (channel.high - channel.low), SPIKE_SIGMAS * channel.noise)
    return max(size, 2 * NOISE_SIGMAS * channel.noise)


class JumpChecks(Stateful):
    """Range, rate and spike, in every cycle.

    A lone jump is withheld until the next fresh value shows whether it was a spike or a real step.
    """

    _last: Annotated[Floats, Saved("last")]
    _since_passed_s: Annotated[Floats, Saved("unseen_s")]
    _withheld: Annotated[Floats, Saved("doubted")]
    _accept_until_s: Annotated[Floats, Saved("believe_until_s")]
    _spikes: Annotated[Floats, Saved("spikes")]
    _erratic: Annotated[Flags, Saved("erratic")]
    _time_s: Annotated[float, Saved("time_s")]
    _all_normal: Annotated[bool, Saved("calm")]

    def __init__(
        self, channels: Sequence[Channel], sensors: Sequence[Sensor], update_s: float, batch: tuple[int, ...]
    ) -> None:
        low, high, noise = (
            per_variable([getattr(channel, name) for channel in channels], batch)
            for name in ("low", "high", "noise")
        )
        self._middle = (low + high) / 2
        self._half_range = (high - low) / 2 + per_variable([range_allowance(c) for c in channels], batch)
        self._rate_per_s = per_variable([sensor.max_rate_per_s or np.inf for sensor in sensors], batch)
        self._largest_step = self._rate_per_s * update_s + NOISE_SIGMAS * noise
        self._spike_size = per_variable(list(map(_spike_size, channels, sensors)), batch)
        self._usual_step = np.minimum(self._largest_step, self._spike_size)
        self._update_s = update_s
        shape = (len(channels), *batch)
        self._last = np.full(shape, np.nan)  # the latest value that passed
        self._since_passed_s = np.zeros(shape)  # and how long ago that was
        self._withheld = np.full(shape, np.nan)  # a value that may be a spike, until the next one tells
        self._accept_until_s = np.full(shape, -np.inf)
        self._spikes = np.zeros(shape)  # a count of recent spikes, which decays
        self._erratic = np.zeros(shape, bool)
        self._time_s = np.nan
        self._all_normal = False

    def passes(self, time_s: float, values: Floats) -> bool:
        """A quick test that every value is in range and near its last one. If it fails, call `judge`."""
        if not self._all_normal:
            return False
        usual = (abs(values - self._last) <= self._usual_step) & (
            abs(values - self._middle) <= self._half_range
        )
        if np.count_nonzero(usual) < usual.size:
            return False
        self._last, self._time_s = values, time_s
        return True

    def judge(self, time_s: float, values: Floats) -> tuple[Codes, Flags]:
        """Each value's quality, and whether its fault has gone on too long to be a stray sample."""
        elapsed_s = time_s - self._time_s if time_s > self._time_s else self._update_s
        self._time_s = time_s
        since_passed_s = self._since_passed_s + elapsed_s
        jump = abs(values - self._last)
        outside = abs(values - self._middle) > self._half_range
        too_fast = jump > self._largest_step + self._rate_per_s * since_passed_s
        jumped = jump > self._spike_size
        brief = since_passed_s <= self._update_s + BRIEF_CYCLES * elapsed_s

        was_withheld = np.isfinite(self._withheld)
        several_jumped = jumped.sum(axis=0) > 1  # then the process has moved, and not one sensor
        accepted = (time_s < self._accept_until_s) | several_jumped
        # A withheld value stays withheld while the device only repeats it.
        withheld = jumped & brief & np.where(was_withheld, values == self._withheld, ~accepted)
        spike = withheld | (too_fast & brief)
        passed = np.isfinite(values) & ~(outside | too_fast | spike)

        # The withheld value was a spike if the next one lies nearer to the value before it.
        came_back = passed & was_withheld & (jump < abs(values - self._withheld))
        self._spikes = self._spikes * np.exp(-elapsed_s / SPIKE_MEMORY_S) + came_back
        np.minimum(self._spikes, 2 * SPIKES_TO_FAIL, out=self._spikes)
        self._spikes[self._spikes < SPIKES_FORGOTTEN] = 0.0
        self._accept_until_s[passed & jumped] = time_s + TRANSIENT_S
        self._withheld = np.where(spike, values, np.nan)
        self._last = np.where(passed, values, self._last)
        self._since_passed_s = np.where(passed, 0.0, since_passed_s)
        self._all_normal = bool(passed.all() and not self._spikes.any())

        self._erratic = erratic = self._spikes > np.where(self._erratic, SPIKES_TO_CLEAR, SPIKES_TO_FAIL)
        quality = np.zeros(values.shape, np.uint8)
        quality[too_fast] = Quality.TOO_FAST
        quality[spike | erratic] = Quality.SPIKE
        quality[outside] = Quality.OUT_OF_RANGE
        return quality, erratic | ~brief


class NoiseCheck(Stateful):
    """Finds a sensor that keeps jumping back and forth by far more than its noise.

    When several channels begin to do so together, the process is the likelier cause, and none is marked.
    """

    _last: Annotated[Floats, Saved("last")]
    _last_step: Annotated[Floats, Saved("last_step")]
    _zigzag_share: Annotated[Floats, Saved("share")]
    _noisy: Annotated[Flags, Saved("noisy")]

    def __init__(
        self, channels: Sequence[Channel], sensors: Sequence[Sensor], batch: tuple[int, ...]
    ) -> None:
        # A zigzag is a large step followed by a large step back, so their product is below this limit.
        limits = [
            -((NOISE_SIGMAS * channel.noise) ** 2) if channel.noise and sensor.spike != "never" else -np.inf
            for channel, sensor in zip(channels, sensors, strict=True)
        ]
        self._zigzag_limit = per_variable(limits, batch)
        self._last, self._last_step = np.full((2, len(channels), *batch), np.nan)
        self._zigzag_share = np.zeros(self._last.shape)
        self._noisy = np.zeros(self._last.shape, bool)

    def noisy(self, values: Floats) -> Flags:
        """Take one sample, and return which sensors are too noisy."""
        step = values - self._last
        turn = step * self._last_step
        zigzags = turn < self._zigzag_limit
        self._last, self._last_step = values, step
        if not (np.count_nonzero(zigzags) or np.count_nonzero(self._zigzag_share)):
            return self._noisy
        # Values that another check withholds do not show that the noise has gone.
        self._zigzag_share += np.isfinite(turn) * (zigzags - self._zigzag_share) / ZIGZAG_SAMPLES
        self._zigzag_share[self._zigzag_share < ZIGZAGS_FORGOTTEN] = 0.0
        suspect = self._zigzag_share > np.where(self._noisy, ZIGZAGS_TO_CLEAR, ZIGZAGS_TO_FAIL)
        only_one_zigzags = ((self._zigzag_share > ZIGZAGS_TO_FAIL / 2) & ~self._noisy).sum(axis=0) == 1
        self._noisy = suspect & (self._noisy | only_one_zigzags)
        return self._noisy


class FrozenCheck(Stateful):
    """Finds a sensor whose value repeats exactly, although its noise should make it vary.

    A value may repeat if it is zero or at an end of its range. Unless `frozen_s` is configured, so may that
    of a channel without noise, or with a resolution too coarse to show its noise.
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
        configured_s = [
            sensor.frozen_s if isinstance(sensor.frozen_s, float) else np.inf for sensor in sensors
        ]
        self._noise, self._configured_s = per_variable(noises, batch), per_variable(configured_s, batch)
        self._low = per_variable([channel.low for channel in channels], batch)
        self._high = per_variable([channel.high for channel in channels], batch)
        self._is_float = per_variable([c.address.type.startswith("float") for c in channels], batch)
        self._limit_s = FROZEN_UPDATES * update_s
        self._soonest_s = np.minimum(self._configured_s, np.where(self._noise > 0, self._limit_s, np.inf))
        shape = (len(channels), *batch)
        self._last = np.full(shape, np.nan)
        self._still_s = np.zeros(shape)
        self._finest_step = np.full(shape, np.inf)
        self._update_s = update_s

    def frozen(self, elapsed_s: float, values: Floats) -> Flags:
        """Take one sample, and return which sensors are frozen."""
        step = abs(values - self._last)
        moved, missing = step > ZERO, np.isnan(step)
        # A gap between two equal samples is one repeat, however long it was.
        still_s = self._still_s + min(elapsed_s, self._update_s)
        still_s[moved] = ZERO
        if np.count_nonzero(missing):
            still_s[missing] = self._still_s[missing]
            values = np.where(np.isnan(values), self._last, values)
        self._last, self._still_s = values, still_s
        if np.count_nonzero(finer := moved & (step < self._finest_step)):
            self._finest_step[finer] = step[finer]
        suspect = self._still_s >= self._soonest_s
        if np.count_nonzero(suspect):
            suspect &= (self._last > self._low) & (self._last < self._high) & (self._last != ZERO)
        if not np.count_nonzero(suspect):
            return suspect
        # The smallest step that a channel has made shows its resolution.
        fine = self._finest_step <= self._noise / FINE_STEPS_PER_SIGMA
        coarse = (self._finest_step <= self._noise) & (self._still_s >= COARSE_WAIT_FACTOR * self._limit_s)
        # One that has never moved has shown none. It is frozen if it is a float and most others show noise.
        most_show_noise = 2 * fine.sum(axis=0) > np.count_nonzero(self._noise)
        from_the_start = np.isinf(self._finest_step) & self._is_float & most_show_noise
        return suspect & (fine | coarse | from_the_start | np.isfinite(self._configured_s))
