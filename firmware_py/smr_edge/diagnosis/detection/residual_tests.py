"""The sequential tests on an empirical model's residuals.

The shift test averages each residual over a short and a long window, and finds small lasting offsets.
The pattern test averages the Mahalanobis distance of all of them, and finds noise and broken relations.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from smr_edge.config.schema import Schema
from smr_edge.core.frame import Flags, Floats
from smr_edge.core.state import Saved, Stateful
from smr_edge.diagnosis.detection.predictors import Arrays
from smr_edge.formulas import in_run, per_variable

PEAK_FADE = 0.001  # the share of a remembered peak that is lost with each row


class Tuning(Schema):
    """The settings of the tests. Times are in rows, and levels in multiples of the alarm threshold."""

    windows: tuple[float, ...] = (10.0, 40.0)  # of the shift test; the pattern test uses the first
    cap: float = 1.25  # an average stops here, so that the time to clear does not grow with the fault
    related_cap: float = 1.25  # for the residuals that other channels feed
    clear: float = 0.8
    hold_rows: int = 8  # an alarm stays this long after its score has fallen
    recovery: float = Field(0.0, ge=0, lt=1)  # a fall to this share of the recent peak counts as recovered
    recovery_rows: int = 300  # for this long; an offset that remains then alarms again
    drift_rows: float | None = None  # the baseline follows the residuals with this time constant
    drift_step: float = 1.5  # for that, a residual is clipped to this many standard deviations
    drift_in_alarm: float = 0.1  # while a residual is in alarm, its baseline moves at this share of the rate
    drift_slack: float = 1.0  # its limits widen by this for each deviation of drift past the first


class Latch(Stateful):
    """Turns the scores of several tests into one alarm, with hysteresis and an off-delay."""

    _quiet_rows: Annotated[Floats, Saved("quiet_rows")]
    _peaks: Annotated[Floats, Saved("peaks")]
    active: Annotated[Flags, Saved("active")]

    def __init__(self, tuning: Tuning, tests: int, batch: tuple[int, ...]) -> None:
        self._tuning = tuning
        self._quiet_rows = np.full((tests, *batch), np.inf)
        self._peaks = np.zeros((tests, *batch))
        self.active = np.zeros(batch, bool)

    def update(self, scores: Floats) -> None:
        """Take one row's score from each test, and set `active`."""
        tuning = self._tuning
        # A test that was over its threshold in the last row keeps the lower one.
        thresholds = np.where(self._quiet_rows, 1.0, tuning.clear)
        if tuning.recovery:
            remembered = self._peaks * (self._quiet_rows < tuning.recovery_rows) * (1 - PEAK_FADE)
            self._peaks = np.maximum(scores, remembered)
            thresholds = np.maximum(thresholds, tuning.recovery * self._peaks)
        self._quiet_rows = np.where(scores > thresholds, 0.0, self._quiet_rows + 1)
        self.active = np.asarray(self._quiet_rows.min(axis=0) <= tuning.hold_rows)


class Drift(Stateful):
    """Follows each residual with a slow baseline. The further that has moved, the wider the limits."""

    _baseline: Annotated[Floats, Saved("baseline")]

    def __init__(self, tuning: Tuning, deviations: Floats, shape: tuple[int, ...]) -> None:
        self._tuning, self._deviations = tuning, deviations
        self._baseline = np.zeros(shape)

    def removed(self, residuals: Floats, in_alarm: Flags) -> Floats:
        """Return the residuals without their drift, and move the baseline toward them.

        The result is scaled down where the baseline has moved far, which has the effect of wider limits.
        """
        tuning, departures = self._tuning, residuals - self._baseline
        excess_drift = np.maximum(abs(self._baseline) / self._deviations - 1, 0.0)  # in deviations
        widening = 1 + tuning.drift_slack * excess_drift
        most = tuning.drift_step * self._deviations * widening
        strength = np.where(in_alarm, tuning.drift_in_alarm, 1.0) / (tuning.drift_rows or np.inf)
        self._baseline += strength * np.minimum(np.maximum(departures, -most), most)
        return departures / widening


class ResidualTests(Stateful):
    """Keeps the averages of both tests, and scores each row against their limits."""

    _drift: Annotated[Drift, Saved("drift")]
    _whitened_drift: Annotated[Drift, Saved("whitened_drift")]
    _shifts: Annotated[Floats, Saved("shifts")]
    _pattern: Annotated[Floats, Saved("pattern")]
    _uncapped: Annotated[Floats, Saved("uncapped")]
    _energy: Annotated[Floats, Saved("energy")]

    def __init__(self, arrays: Arrays, tuning: Tuning, batch: tuple[int, ...]) -> None:
        self._tuning = tuning
        self._shift_limits = arrays["shift_limits"].reshape(len(tuning.windows), -1, *(1 for _ in batch))
        self._deviations = per_variable(arrays["deviations"], batch)
        self._shares = per_variable(1 / np.array(tuning.windows), (0, *batch))
        # One fault reaches the residuals of every related channel, so those may get a lower cap.
        first = np.unique(arrays["owners"], return_index=True)[1]
        own = np.isin(np.arange(len(self._deviations)), first)
        self._caps = per_variable(np.where(own, tuning.cap, min(tuning.cap, tuning.related_cap)), batch)
        self._whitening = arrays["whitening"]
        self._usual, self._pattern_limit = float(arrays["usual_distance"]), float(arrays["pattern_limit"])
        shape = (len(self._deviations), *batch)
        self._drift = Drift(tuning, self._deviations, shape)
        self._whitened_drift = Drift(tuning, np.ones(()), (len(self._whitening), *batch))
        self._shifts = np.zeros((len(tuning.windows), *shape))
        self._pattern = np.zeros((1, *batch))
        # Several capped averages can be equal, so the channels are ranked by averages without a cap.
        self._uncapped, self._energy = np.zeros_like(self._shifts), np.zeros(shape)

    def step(self, residuals: Floats) -> Floats:
        """Take one row of residuals. Returns each one's shift score, followed by the pattern score."""
        tuning, share = self._tuning, 1 / self._tuning.windows[0]
        whitened = self._whitening @ residuals
        if tuning.drift_rows:
            residuals = self._drift.removed(residuals, abs(self._shifts).max(axis=0) > 1)
            whitened = self._whitened_drift.removed(whitened, self._pattern > 1)
        samples = residuals / self._shift_limits
        self._uncapped += self._shares * (samples - self._uncapped)
        self._shifts += self._shares * (samples - self._shifts)
        self._shifts = np.minimum(np.maximum(self._shifts, -self._caps), self._caps)
        self._energy += share * ((residuals / self._deviations) ** 2 - self._energy)

        distance = (whitened**2).sum(axis=0)
        excess = (distance - self._usual) / self._pattern_limit
        self._pattern = np.minimum(self._pattern + share * (excess - self._pattern), tuning.cap)
        return np.concatenate([abs(self._shifts).max(axis=0), self._pattern])

    def suspicion(self, run: tuple[int, ...]) -> NDArray[np.float64]:
        """For each residual, how unusual its recent mean or its recent size is."""
        largest_shift = abs(in_run(self._uncapped, run)).max(axis=0)
        root_mean_square = np.sqrt(in_run(self._energy, run))
        return np.maximum(largest_shift, root_mean_square / 3)  # three deviations count as one threshold

    def energy(self, run: tuple[int, ...]) -> Floats:
        """Each residual's recent mean square, in units of its healthy variance."""
        return in_run(self._energy, run)
