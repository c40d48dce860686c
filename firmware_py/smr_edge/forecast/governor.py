"""The governor: the fastest share of a ramp that keeps the forecast's band within the constraints.

It tries several shares. Each is followed for a short while and then paused, because a move that can be
paused safely can always be continued safely. It then decides again at the model's next step.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from smr_edge.config.forecast import Constraint
from smr_edge.config.schema import Band
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Ramp
from smr_edge.core.frame import Flags, Floats
from smr_edge.forecast.model import LASTING_LAG, Forecast
from smr_edge.forecast.plans import ramped, slow_share
from smr_edge.forecast.plant import PlantForecaster, Present

SHARES = np.array([1.0, 0.75, 0.55, 0.4, 0.27, 0.16, 0.07, 0.0])
_TRIAL_SHARE = 0.05  # of the longest horizon: how long a trial follows its share
_CALIBRATION_DEVIATIONS = 2.5  # a calibration error is taken to be within so many of its `uncertainty`
_LEAST_DOUBT = 0.3  # of the `uncertainty`: what remains even if the residual seems to be all calibration
_DOUBTED_DEVIATIONS = 4.0  # a lasting residual beyond this may be a wrong sensor


class Pace(NamedTuple):
    """How fast a move may go now."""

    share: float  # of the edge's rates
    reason: str = ""  # why it is less than 1
    binding: str | None = None  # the constrained channel that holds it back


FULL_PACE = Pace(1.0)


def slow_pace(setpoints: Floats | Sequence[float], ramps: Sequence[Ramp], why: str) -> Pace:
    """The pace of a move that no forecast vouches for."""
    return Pace(slow_share(setpoints, ramps), f"on the slow ramp, because {why}")


def holds(plant: PlantForecaster, when: Mapping[str, Band], values: Floats) -> Flags:
    """Where predicted `values` (..., channels) meet the bands. One that is not forecast meets its band."""
    met = np.ones(values.shape[:-1], bool)
    for name, band in when.items():
        if (column := plant.column.get(name)) is not None:
            value = values[..., column].round() if plant.discrete[column] else values[..., column]
            met &= (band.min <= value) & (value <= band.max)
    return met


class Governor:
    """Chooses the pace of a move from the forecast. It has no state."""

    def __init__(self, plant: PlantForecaster, constraints: Mapping[str, Constraint]) -> None:
        for name in constraints:
            if name not in plant.column:
                raise InputError(f"constraints.{name}: the forecast's bundle does not predict this channel")
        self._plant, self._constraints, self._names = plant, constraints, list(constraints)
        self._columns = np.array([plant.column[name] for name in constraints], np.intp)
        self._low = np.array([constraint.min for constraint in constraints.values()])
        self._high = np.array([constraint.max for constraint in constraints.values()])
        whens = [constraint.when for constraint in constraints.values()]
        self._whens = [when for place, when in enumerate(whens) if when not in whens[:place]]
        self._when_of = [self._whens.index(when) for when in whens]
        self.trial_s = max(_TRIAL_SHARE * plant.horizons_s[-1], plant.layout.period_s)
        self._trial_times_s = SHARES[:, None] * np.minimum(plant.plan_times_s, self.trial_s)

        # The forecast is of readings, and a constraint is on the true value. Among many plants, the share of
        # the residuals' variance that calibration explains is the share of a residual that is calibration.
        uncertainty = plant.uncertainty[self._columns]
        spread = np.array([each.offset_deviation[self._columns] for each in plant.model.corrections])
        saw_many_instruments = spread > 0.7 * uncertainty
        self._calibration_share = saw_many_instruments * np.minimum(uncertainty / (spread + 1e-30), 1.0) ** 2
        self._largest_calibration = _CALIBRATION_DEVIATIONS * uncertainty
        self._calibration_doubt = self._largest_calibration * np.maximum(
            np.sqrt(1 - self._calibration_share), _LEAST_DOUBT
        )
        self._usual_offset = _DOUBTED_DEVIATIONS * np.maximum(spread, uncertainty)

    def true_band(self, present: Present, forecast: Forecast) -> tuple[Floats, Floats]:
        """The middle and the half width of the constrained channels' true values, in their order."""
        regime, offset = present.origin.response.regime[0], present.origin.residuals[0, -1, self._columns]
        calibration = (self._calibration_share[regime] * offset).clip(
            -self._largest_calibration, self._largest_calibration
        )
        half_width = np.hypot(forecast.half_width[..., self._columns], self._calibration_doubt[regime])
        return forecast.values[..., self._columns] - calibration, half_width

    def pace(self, present: Present, ramps: Sequence[Ramp]) -> Pace:
        """The pace for the ramps that are under way."""
        forecast = self._plant.ahead(present, ramped(present.setpoints, ramps, self._trial_times_s))
        inside = np.array(~forecast.outside.any(axis=1))
        if not inside[:-1].any():
            return slow_pace(present.setpoints, ramps, "this move is outside what the forecast learned")
        applies = self._applies(forecast)
        if why := self._distrust(present, forecast, np.array(applies.any(axis=(0, 1)))):
            return slow_pace(present.setpoints, ramps, why)

        excess = (self._excess(present, forecast) * applies).sum(axis=1)
        # A constraint that even a pause would break lets through the moves that do not make it worse.
        broken = excess > excess[-1]
        allowed = inside & ~broken.any(axis=1)
        allowed[-1] = True
        choice = int(allowed.argmax())
        if choice == 0:
            return FULL_PACE
        if not inside[choice - 1]:
            share = max(float(SHARES[choice]), slow_share(present.setpoints, ramps))
            return Pace(share, "a faster move is outside what the forecast learned")
        name = self._names[int(broken[choice - 1].argmax())]
        return Pace(float(SHARES[choice]), f"{name} must stay {_in_words(self._constraints[name])}", name)

    def keeps(self, present: Present, forecast: Forecast) -> bool:
        """Whether a forecast is inside the domain and within the constraints, wherever they apply."""
        doubtful = (self._excess(present, forecast) > 0) | forecast.outside[..., None]
        return not (doubtful & self._applies(forecast)).any()

    def _applies(self, forecast: Forecast) -> Flags:
        """For each plan, time and constraint, whether its `when` holds."""
        met = np.stack([holds(self._plant, when, forecast.values) for when in self._whens], -1)
        return met[..., self._when_of]

    def _excess(self, present: Present, forecast: Forecast) -> Floats:
        """For each plan, time and constraint, how far the band reaches beyond it."""
        middle, half_width = self.true_band(present, forecast)
        return np.maximum(np.maximum(middle - self._high, self._low - middle) + half_width, 0.0)

    def _distrust(self, present: Present, forecast: Forecast, applies: Flags) -> str | None:
        """Why a constrained channel is not to be relied on. One wrong sensor must not pause the plant."""
        origin, columns = present.origin, self._columns
        usual = self._usual_offset[origin.response.regime[0]] + forecast.half_width[-1, -1, columns]
        odd = self._plant.model.unusual(origin)[0, columns] | (
            abs(origin.residuals[0, LASTING_LAG, columns]) > usual
        )
        for name, applying, is_read, is_odd in zip(
            self._names, applies, present.read[columns], odd, strict=True
        ):
            if applying and not is_read:
                return f"{name} has no good reading"
            if applying and is_odd:
                return f"{name} reads outside what the forecast learned"
        return None


def _in_words(band: Band) -> str:
    return f"within {band}" if np.isfinite([band.min, band.max]).all() else str(band)
