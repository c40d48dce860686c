"""The first stage of a cycle: finds failed sensors, and replaces their readings where it can.

The fast checks (range, rate and spike) run in every cycle. The slow checks (frozen, noisy, disagrees with its
estimates) run once in each diagnosis period, and their verdicts hold until they run again. A failed sensor's
reading becomes a virtual value, estimated from other channels, or NaN if it has no estimate.
"""

from typing import Annotated

import numpy as np

from smr_edge.config.diagnosis import DiagnosisConfig, Sensor
from smr_edge.config.plant import PlantConfig
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Fact, Readings
from smr_edge.core.frame import Codes, Floats, Frame, Quality
from smr_edge.core.state import Saved, Stateful
from smr_edge.core.timer import PeriodTimer
from smr_edge.diagnosis.validation.estimates import Estimates
from smr_edge.diagnosis.validation.sensor_checks import FrozenCheck, JumpChecks, NoiseCheck

_HALF_A_STATE = 0.5  # the states of a discrete channel are whole numbers

FAILURE_MESSAGES = {
    Quality.BAD: "is reported bad by its device",
    Quality.OUT_OF_RANGE: "reads outside its range",
    Quality.TOO_FAST: "moved faster than the process can",
    Quality.FROZEN: "is frozen",
    Quality.SPIKE: "keeps spiking or is very noisy",
    Quality.DISAGREES: "disagrees with related channels",
}


class Validator(Stateful):
    """Runs the sensor checks and combines their verdicts into one quality for each channel.

    With `runs`, `check` takes arrays of shape (channels, runs) and judges the runs side by side.
    """

    _jumps: Annotated[JumpChecks, Saved("jumps")]
    _frozen: Annotated[FrozenCheck, Saved("frozen")]
    _noise: Annotated[NoiseCheck, Saved("noise")]
    _estimates: Annotated[Estimates, Saved("estimates")]
    _timer: Annotated[PeriodTimer, Saved("timer")]
    _slow_verdicts: Annotated[Codes, Saved("standing")]
    _any_slow_failure: Annotated[bool, Saved("any_standing")]

    def __init__(
        self, plant: PlantConfig, config: DiagnosisConfig, period_s: float, runs: int | None = None
    ) -> None:
        self._names = list(plant.channel_index)
        for name in config.sensors:
            if name not in plant.channel_index:
                raise InputError(f"diagnosis, sensors.{name}: the plant has no such channel")
        batch = () if runs is None else (runs,)
        sensors = [config.sensors.get(name, Sensor()) for name in self._names]
        update_s = max(config.update_s, period_s)
        self._jumps = JumpChecks(plant.channels, sensors, update_s, batch)
        self._frozen = FrozenCheck(plant.channels, sensors, max(update_s, config.period_s), batch)
        self._noise = NoiseCheck(plant.channels, sensors, batch)
        self._estimates = Estimates(self._names, config, batch)
        self._estimated_discrete_rows = [
            row for row, channel in enumerate(plant.channels) if channel.discrete and sensors[row].estimates
        ]
        self._timer = PeriodTimer(config.period_s, period_s)
        self._slow_verdicts = np.zeros((len(sensors), *batch), np.uint8)  # a `Quality` for each channel
        self._any_slow_failure = False

    def step(self, frame: Frame) -> Readings:
        """Validate one frame. The result has a `sensor_failed` fact for each failed sensor."""
        values, quality, failures = self.check(frame.time_s, frame.values, frame.quality)
        disputed = self._disputed_channels(values)
        if failures is None:
            return Readings(frame.time_s, values, quality, (), disputed)
        facts = tuple(
            self._fact(row, failures.item(row), quality.item(row)) for row in failures.nonzero()[0].tolist()
        )
        return Readings(frame.time_s, values, quality, facts, disputed)

    def _disputed_channels(self, values: Floats) -> tuple[str, ...]:
        """The discrete channels, such as contacts, whose reading differs from their estimate.

        It takes two estimates to mark a sensor as failed. One is enough to list it here, which makes the
        supervisor distrust a finding that rests on this channel alone.
        """
        disputed: tuple[str, ...] = ()
        for row in self._estimated_discrete_rows:
            if abs(values.item(row) - self._estimates.virtual.item(row)) > _HALF_A_STATE:
                disputed += (self._names[row],)
        return disputed

    @property
    def virtual_values(self) -> Floats:
        """Each channel as estimated from the others, or NaN where it has no estimate."""
        return self._estimates.virtual

    def check(self, time_s: float, values: Floats, quality: Codes) -> tuple[Floats, Codes, Codes | None]:
        """Run the checks that are due. Returns the validated values, their qualities and the failures.

        The failures hold, for each channel, the `Quality` that says why its sensor has failed, or 0. They are
        None if every check passed. A single bad sample is withheld, but does not yet count as a failure.
        """
        values, quality = values.astype(np.float64), quality.copy()
        # Below, a quality of 0 is `Quality.GOOD`.
        persistent = None  # where a fast check has failed for more than a stray sample; None if all passed
        if np.count_nonzero(quality) or not self._jumps.passes(time_s, values):
            quality[(quality == 0) & ~np.isfinite(values)] = Quality.BAD
            values[quality != 0] = np.nan
            fast_verdicts, persistent = self._jumps.judge(time_s, values)
            quality = np.where(quality == 0, fast_verdicts, quality)
            values = np.where(quality == 0, values, np.nan)
        if elapsed_s := self._timer.elapsed_s(time_s):
            self._run_slow_checks(elapsed_s, values)
        if persistent is None and not self._any_slow_failure:
            return values, quality, None

        quality = np.where(quality == 0, self._slow_verdicts, quality)
        sensor_fault = quality >= int(Quality.BAD)  # lower codes mean a lost link, which the fieldbus reports
        confirmed = self._slow_verdicts != 0
        if persistent is not None:
            confirmed |= persistent
        failures = quality * (sensor_fault & confirmed)  # the quality where both hold, and 0 elsewhere

        use_virtual = sensor_fault & np.isfinite(self._estimates.virtual)
        replacements = np.where(use_virtual, self._estimates.virtual, np.nan)
        values = np.where(quality == 0, values, replacements)
        quality[use_virtual] = Quality.VIRTUAL
        return values, quality, failures

    def _run_slow_checks(self, elapsed_s: float, values: Floats) -> None:
        """Renew the slow verdicts. Where several apply, frozen comes first, then noisy, then disagrees."""
        frozen, noisy = self._frozen.frozen(elapsed_s, values), self._noise.noisy(values)
        any_failed = np.count_nonzero(frozen) or np.count_nonzero(noisy)
        self._estimates.update(elapsed_s, np.where(frozen | noisy, np.nan, values) if any_failed else values)
        had_slow_failure = self._any_slow_failure
        self._any_slow_failure = bool(any_failed or np.count_nonzero(self._estimates.disagrees))
        if had_slow_failure or self._any_slow_failure:
            self._slow_verdicts[:] = self._estimates.disagrees * int(Quality.DISAGREES)
            self._slow_verdicts[noisy] = Quality.SPIKE
            self._slow_verdicts[frozen] = Quality.FROZEN

    def _fact(self, row: int, failure: int, quality: int) -> Fact:
        name = self._names[row]
        message = f"{name} {FAILURE_MESSAGES.get(Quality(failure), 'is bad')}"
        if quality == Quality.VIRTUAL:
            message += "; a virtual value stands in"
        return Fact("sensor_failed", name, message, (name,))
