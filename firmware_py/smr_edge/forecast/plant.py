"""A forecast model applied to a configured plant, and the history that it keeps of that plant."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from smr_edge.bundles.bundle import Bundle
from smr_edge.config.plant import PlantConfig
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Flags, Floats
from smr_edge.core.state import Saved, Stateful
from smr_edge.forecast.model import (
    LASTING_LAG,
    RECENT_LAG,
    TRAITS,
    Forecast,
    ForecastModel,
    Indices,
    Origins,
    Response,
)


@dataclass(frozen=True)
class Present:
    """Where a forecast starts from. It is never changed, so another thread may use it."""

    setpoints: Floats  # in the plant's order
    setpoint_lags: Floats
    read: Flags  # the model's channels that had a reading or a virtual value
    response: Response  # of a typical plant, with one row
    find_origin: Callable[[], Origins]

    @cached_property
    def origin(self) -> Origins:
        """With one row. It is worked out on first use, as most steps of the model start no forecast."""
        return self.find_origin()


class PlantForecaster:
    """Maps between the plant's channels and set points and those of the model. It has no state."""

    def __init__(self, bundle: Bundle, plant: PlantConfig) -> None:
        self.model = model = ForecastModel.of(bundle)
        self.layout = layout = model.layout
        self.channels = bundle.columns_in(plant, layout.channels)
        units = {item.name: item.unit for item in bundle.manifest.inputs}
        for name in layout.setpoints:
            if name not in plant.setpoint_index:
                raise InputError(f"{bundle.source}: needs the set point {name!r}, which the plant lacks")
            unit = plant.setpoints[plant.setpoint_index[name]].unit
            if units.get(name) not in (None, unit):
                raise InputError(f"{bundle.source}: expects {name} in {units[name]}, not in {unit}")
        self.setpoints = np.array([plant.setpoint_index[name] for name in layout.setpoints])
        self._unknown_setpoints = np.setdiff1d(np.arange(len(plant.setpoints)), self.setpoints)
        self.column = {name: column for column, name in enumerate(layout.channels)}
        self.discrete = np.array([plant.channels[index].discrete for index in self.channels])
        self.uncertainty = np.array([plant.channels[index].uncertainty for index in self.channels])
        self._projection = model.setpoint_chain.projection(layout.steps)
        self._places = np.arange(len(layout.steps))
        self.horizons_s = layout.period_s * np.array(layout.steps)
        self.plan_times_s: Floats = layout.period_s * np.arange(1, layout.steps[-1] + 1, dtype=float)

    def ahead(self, present: Present, plans: Floats) -> Forecast:
        """The forecast at `horizons_s` for plans (plans, `plan_times_s`, the plant's set points)."""
        states = self._projection(present.setpoint_lags, plans[..., self.setpoints])
        forecast = self.model.forecast(present.origin, self.model.response(states), self._places)
        if len(self._unknown_setpoints):
            forecast.outside[self._moves_unknown(present, plans[:, -1])] = True
        return forecast

    def along(self, present: Present, series: Floats, steps: Indices) -> Forecast:
        """The forecast after these numbers of steps of one plan, which may be of any length.

        A time beyond the longest horizon is forecast from the predicted present one such horizon before it.
        """
        model, longest = self.model, self.layout.steps[-1]
        states = model.setpoint_chain.run(present.setpoint_lags, series[:, self.setpoints])
        near, far = steps[steps <= longest], steps[steps > longest]
        parts = []
        if len(near):
            parts.append(
                model.forecast(present.origin, model.response(states[None, near - 1]), model.places(near))
            )
        if len(far):
            origins = self._carried(present.origin, states[far - longest - 1])
            later = model.forecast(origins, model.response(states[far - 1, None]), self._places[-1:])
            parts.append(Forecast._make(part.swapaxes(0, 1) for part in later))
        forecast = Forecast._make(np.concatenate(each, axis=1) for each in zip(*parts, strict=True))
        forecast.outside[0] |= self._moves_unknown(present, series[steps - 1])
        return forecast

    def _carried(self, origin: Origins, states: Floats) -> Origins:
        """Origins at later states of the set points' chain, if the lasting residuals stay as they are."""
        response = self.model.response(states)
        traits = origin.traits * (response.regime == origin.response.regime)[:, None]
        residuals = self.model.residual_chain.at_rest(
            np.repeat(origin.residuals[:, LASTING_LAG], len(states), axis=0)
        )
        return Origins(response, traits, response.of_plant(traits), residuals, origin.typical_residuals)

    def readings(self, present: Present, others: Sequence[float]) -> list[float]:
        """What the channels read at a predicted present. Those that are not forecast read `others`."""
        values, predicted = (
            np.array(others),
            present.origin.values[0] + present.origin.residuals[0, RECENT_LAG],
        )
        values[self.channels] = np.where(self.discrete, predicted.round(), predicted)
        return values.tolist()

    def _moves_unknown(self, present: Present, setpoints: Floats) -> Flags:
        """For each row of `setpoints`, whether it moves a set point that the model never saw."""
        return (setpoints != present.setpoints)[:, self._unknown_setpoints].any(axis=1)

    def after(self, present: Present, series: Floats) -> Present:
        """The present once the set points have followed `series`, if the residuals stay as they are."""
        lags = self.model.setpoint_chain.run(present.setpoint_lags, series[:, self.setpoints])[-1]
        origin = self._carried(present.origin, lags[None])
        return Present(series[-1], lags, present.read, origin.response, lambda: origin)

    def typical(self, setpoints: Sequence[float]) -> Present:
        """A typical plant at rest at these set points."""
        demands = np.array(setpoints, float)
        lags = self.model.setpoint_chain.at_rest(demands[self.setpoints])
        history = np.zeros((1, self.model.residual_chain.size, 1 + TRAITS, len(self.channels)))
        response, read = self.model.response(lags[None]), np.ones(len(self.channels), bool)
        return Present(demands, lags, read, response, lambda: self.model.origins(response, history))


def _known_or(values: Floats, otherwise: Floats | float) -> Floats:
    """`values`, with `otherwise` wherever they are NaN."""
    unknown = np.isnan(values)
    return np.where(unknown, otherwise, values) if np.count_nonzero(unknown) else values


class Tracker(Stateful):
    """Feeds the model's chains once in each of its periods."""

    _due_s: Annotated[float, Saved("due_s")]  # NaN until the set points have been read
    _setpoints: Annotated[Floats, Saved("setpoints")]
    _setpoint_lags: Annotated[Floats, Saved("setpoint_lags")]
    _residual_lags: Annotated[Floats, Saved("residual_lags")]  # NaN for a channel that was never read
    _read: Annotated[Flags, Saved("read")]

    def __init__(self, plant: PlantForecaster, setpoints: int, cycle_s: float) -> None:
        self._plant, model = plant, plant.model
        self._period_s = plant.layout.period_s
        self._early_s = min(cycle_s, self._period_s) / 2  # the nearest cycle takes the step
        self._due_s = math.nan
        self._setpoints = np.zeros(setpoints)
        self._setpoint_lags = np.zeros((model.setpoint_chain.size, len(plant.setpoints)))
        self._residual_lags = np.full((model.residual_chain.size, 1 + TRAITS, len(plant.channels)), np.nan)
        self._read = np.zeros(len(plant.channels), bool)
        self.present: Present | None = None

    def step(self, time_s: float, values: Floats, readbacks: Sequence[float]) -> bool:
        """Take in a cycle's readings if a step of the model is due. True if `present` is new."""
        late_s = time_s + self._early_s - self._due_s
        if -2 * self._period_s < late_s < 0:
            return False
        model, setpoints = self._plant.model, np.array(readbacks)
        if math.isnan(self._due_s):
            if np.isnan(setpoints).any():
                return False
            self._setpoint_lags = model.setpoint_chain.at_rest(setpoints[self._plant.setpoints])
        steps = 1 + int(late_s // self._period_s) if late_s >= 0 else 1
        self._due_s = (self._due_s if late_s >= 0 else time_s) + steps * self._period_s

        self._setpoints = _known_or(setpoints, self._setpoints)
        demands = self._setpoints[self._plant.setpoints]
        earlier = self._setpoint_lags
        self._setpoint_lags = model.setpoint_chain.held(earlier, demands, steps)
        if self.present is None or np.count_nonzero(self._setpoint_lags != earlier):
            response = model.response(self._setpoint_lags[None])
        else:
            response = self.present.response
        signals = response.beside(values[self._plant.channels])[0]
        self._read = np.isfinite(signals[0])
        signals = _known_or(signals, self._residual_lags[0])
        lags = _known_or(self._residual_lags, signals)
        flat = model.residual_chain.held(lags.reshape(len(lags), -1), signals.ravel(), steps)
        self._residual_lags = flat.reshape(lags.shape)
        self._publish(response)
        return True

    def _publish(self, response: Response) -> None:
        model, lags = self._plant.model, self._residual_lags
        self.present = Present(
            self._setpoints,
            self._setpoint_lags,
            self._read,
            response,
            lambda: model.origins(response, _known_or(lags, 0.0)[None]),
        )

    def after_restore(self) -> None:
        self.present = None
        if not math.isnan(self._due_s):
            self._publish(self._plant.model.response(self._setpoint_lags[None]))
