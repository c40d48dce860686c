"""The first stage of a cycle: which readings can be trusted, and what stands in for the others."""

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

FAILURES = {
    Quality.BAD: "is reported bad by its device",
    Quality.OUT_OF_RANGE: "reads outside its range",
    Quality.TOO_FAST: "moved faster than the process can",
    Quality.FROZEN: "is frozen",
    Quality.SPIKE: "keeps spiking or is very noisy",
    Quality.DISAGREES: "disagrees with related channels",
}


class Validator(Stateful):
    """With `runs`, `check` takes arrays of shape (channels, runs) and judges the runs side by side."""

    _jumps: Annotated[JumpChecks, Saved("jumps")]
    _frozen: Annotated[FrozenCheck, Saved("frozen")]
    _noise: Annotated[NoiseCheck, Saved("noise")]
    _estimates: Annotated[Estimates, Saved("estimates")]
    _timer: Annotated[PeriodTimer, Saved("timer")]
    _standing: Annotated[Codes, Saved("standing")]
    _any_standing: Annotated[bool, Saved("any_standing")]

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
        self._estimated_flags = [
            row for row, channel in enumerate(plant.channels) if channel.discrete and sensors[row].estimates
        ]
        self._timer = PeriodTimer(config.period_s, period_s)
        self._standing = np.zeros((len(sensors), *batch), np.uint8)  # the verdicts of the slow checks
        self._any_standing = False

    def step(self, frame: Frame) -> Readings:
        values, quality, failures = self.check(frame.time_s, frame.values, frame.quality)
        disputed = self._disputed(values)
        if failures is None:
            return Readings(frame.time_s, values, quality, (), disputed)
        facts = tuple(self._fact(int(row), failures[row], quality[row]) for row in np.flatnonzero(failures))
        return Readings(frame.time_s, values, quality, facts, disputed)

    def _disputed(self, values: Floats) -> tuple[str, ...]:
        """One estimate cannot outvote a contact, but it can speak against it."""
        virtual = self._estimates.virtual
        return tuple(
            [self._names[row] for row in self._estimated_flags if abs(values[row] - virtual[row]) > 0.5]
        )

    @property
    def virtual_values(self) -> Floats:
        """Each channel as estimated from the others, or NaN where it has no estimate."""
        return self._estimates.virtual

    def check(self, time_s: float, values: Floats, quality: Codes) -> tuple[Floats, Codes, Codes | None]:
        """Validated values, their qualities, and why each sensor has failed (0 or None if it has not)."""
        values, quality = values.astype(np.float64), quality.copy()
        lasting = None
        if np.count_nonzero(quality) or not self._jumps.passes(time_s, values):
            quality[(quality == 0) & ~np.isfinite(values)] = Quality.BAD
            values[quality != 0] = np.nan
            verdicts, lasting = self._jumps.judge(time_s, values)
            quality = np.where(quality == 0, verdicts, quality)
            values = np.where(quality == 0, values, np.nan)
        if elapsed_s := self._timer.elapsed_s(time_s):
            self._check_slowly(elapsed_s, values)
        if lasting is None and not self._any_standing:
            return values, quality, None

        standing = (quality == 0) & (self._standing != 0)
        quality[standing] = self._standing[standing]
        sensor_fault = quality >= Quality.BAD  # a lost link is the fieldbus's to report
        failures = quality * (
            sensor_fault & (standing if lasting is None else lasting | (self._standing != 0))
        )
        virtual = sensor_fault & np.isfinite(self._estimates.virtual)
        values = np.where(quality == 0, values, np.where(virtual, self._estimates.virtual, np.nan))
        quality[virtual] = Quality.VIRTUAL
        return values, quality, failures

    def _check_slowly(self, elapsed_s: float, values: Floats) -> None:
        frozen, noisy = self._frozen.frozen(elapsed_s, values), self._noise.noisy(values)
        failed = frozen | noisy
        self._estimates.update(elapsed_s, np.where(failed, np.nan, values))
        was_standing = self._any_standing
        self._any_standing = bool(np.count_nonzero(failed) or np.count_nonzero(self._estimates.disagrees))
        if was_standing or self._any_standing:
            self._standing[:] = self._estimates.disagrees * int(Quality.DISAGREES)
            self._standing[noisy] = Quality.SPIKE
            self._standing[frozen] = Quality.FROZEN

    def _fact(self, row: int, failure: int, quality: int) -> Fact:
        name = self._names[row]
        standing_in = "; a virtual value stands in" if quality == Quality.VIRTUAL else ""
        return Fact(
            "sensor_failed", name, f"{name} {FAILURES.get(Quality(failure), 'is bad')}{standing_in}", (name,)
        )
