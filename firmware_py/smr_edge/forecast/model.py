"""The forecast model, as a bundle stores it. `docs/forecast.md` explains the method.

A small network gives the *response*: what each channel of a typical plant reads, given the history of the
set points. A *residual* is a reading less the response. The network also gives the response's sensitivity
to a few *traits*, the ways in which the training runs differed, such as fouling. The residuals show this
plant's traits. The forecast is its response to the planned set points, corrected from what is left of the
residuals. Each setting of the discrete set points is a *regime* with a model of its own.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, PositiveInt, ValidationError

from smr_edge.bundles.bundle import Bundle
from smr_edge.config.schema import Schema, first_problem
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Flags, Floats
from smr_edge.forecast.filters import LagChain

Indices = NDArray[np.intp]

ACTIVITIES = 2  # how much the set points have moved lately, and how much before that
TRAITS = 3
BAND_TERMS = 3 + 2 * ACTIVITIES
_LARGEST_TRAIT = 3.5  # deviations among the training runs; no wrong sensor can move a forecast further
_TRAITS_PRIOR = np.eye(TRAITS)
LASTING_LAG = -2  # the row of the residuals' chain that no longer shows a passing error
RECENT_LAG = 1  # the row of the residuals' chain that is smoothed least


def _within(values: Floats, low: Floats | float, high: Floats | float) -> Floats:
    """`np.clip`, in a third of its time on small arrays."""
    return np.minimum(np.maximum(values, low), high)


class Layout(Schema):
    """The `settings` of a forecast bundle's manifest. Its inputs are the channels, then the set points."""

    period_s: PositiveFloat
    channels: tuple[str, ...] = Field(min_length=1)
    setpoints: tuple[str, ...] = Field(min_length=1)
    discrete: tuple[str, ...]  # the set points that select the regime
    regimes: tuple[tuple[int, ...], ...] = Field(min_length=1)  # their values in each
    horizons_s: tuple[PositiveFloat, ...] = Field(min_length=1)  # those that are reported
    steps: tuple[PositiveInt, ...] = Field(min_length=1)  # all that are fitted, in periods and rising
    setpoint_lags_s: tuple[PositiveFloat, ...] = Field(min_length=1)
    residual_lags_s: tuple[PositiveFloat, ...] = Field(min_length=2)

    def place_of(self, horizon_s: float) -> int:
        """Where a reported horizon is in `steps`."""
        return self.steps.index(round(horizon_s / self.period_s))


@dataclass
class Arrays:
    """A dataclass of arrays, which a bundle stores under a common prefix."""

    @classmethod
    def _names(cls) -> list[str]:
        return [item.name for item in fields(cls)]

    @classmethod
    def read(cls, arrays: Mapping[str, NDArray[Any]], prefix: str) -> Self:
        return cls(**{name: arrays[prefix + name].astype(float) for name in cls._names()})

    def named(self, prefix: str) -> dict[str, NDArray[Any]]:
        return {prefix + name: getattr(self, name).astype(np.float32) for name in self._names()}


@dataclass
class ResponseNetwork(Arrays):
    """One regime's response: a linear map of the features, plus a network with two hidden layers."""

    centre: Floats  # of the features
    low: Floats  # the domain: the least and the greatest value of each feature
    high: Floats
    judged: (
        Floats  # 0 for the slowest lags. The residuals make up for what those get wrong, so any value will do
    )
    activity_weights: Floats  # (features, ACTIVITIES), on the squared features
    linear: Floats
    first: Floats
    first_bias: Floats
    second: Floats
    second_bias: Floats
    output: Floats  # (hidden, (1 + TRAITS) × channels): the response, then its sensitivities
    output_bias: Floats
    trait_weights: Floats  # (lags, channels), on `lag_differences` of the residuals; 0 leaves the traits at 0

    def __post_init__(self) -> None:
        layers = (self.first, self.first_bias, self.second, self.second_bias, self.output)
        self._layers = [part.astype(np.float32) for part in layers]  # twice as quick, and precise enough

    def evaluate(self, features: Floats) -> tuple[Floats, Floats, Flags]:
        """For each row of `features`: the outputs, the activities, and whether it is outside the domain."""
        clipped = _within(features, self.low, self.high)
        centred = clipped - self.centre
        first, first_bias, second, second_bias, output = self._layers
        hidden = np.tanh(np.tanh(centred.astype(np.float32) @ first + first_bias) @ second + second_bias)
        outputs = hidden @ output + self.output_bias
        outputs[:, : self.linear.shape[1]] += centred @ self.linear
        return outputs, np.sqrt(clipped**2 @ self.activity_weights), (clipped != features) @ self.judged > 0

    def traits(self, history: Floats) -> Floats:
        """The likeliest traits, by least squares. For `history`, see `ForecastModel.origins`."""
        differences = lag_differences(history.swapaxes(1, 2)).reshape(len(history), 1 + TRAITS, -1)
        products = (differences[:, 1:] * self.trait_weights.ravel()) @ differences.swapaxes(1, 2)
        traits = np.linalg.solve(products[..., 1:] + _TRAITS_PRIOR, products[..., :1])[..., 0]
        return _within(np.asarray(traits, float), -_LARGEST_TRAIT, _LARGEST_TRAIT)


class Response(NamedTuple):
    """A typical plant's response at one time or at many. All parts have the same leading axes."""

    outputs: Floats  # (..., 1 + TRAITS, channels): the response, then its sensitivity to each trait
    activity: Floats  # (..., ACTIVITIES)
    outside: Flags  # training saw no such history of the set points
    regime: Indices

    def at(self, rows: Indices | slice) -> "Response":
        return Response._make(part[rows] for part in self)

    def of_plant(self, traits: Floats) -> Floats:
        """For each row, the response of a plant with that row's traits."""
        return self.outputs[:, 0] + (traits[:, None] @ self.outputs[:, 1:])[:, 0]

    def beside(self, readings: Floats) -> Floats:
        """What the residuals' chain filters, for each row: the residuals, then the sensitivities."""
        signals = self.outputs.copy()
        signals[:, 0] = readings - signals[:, 0]
        return signals


class Origins(NamedTuple):
    """All that is known at the times from which forecasts are made. Each part has a row for each time."""

    response: Response
    traits: Floats
    values: Floats  # the response of a plant with these traits
    residuals: Floats  # (rows, lags, channels): of that plant
    typical_residuals: Floats  # of a typical plant. Here a wrong sensor shows in no other channel


class Change(NamedTuple):
    """How a plant's response changes from an origin to later times, as (rows, times, channels)."""

    whole: Floats
    by_traits: Floats  # the part of it that a typical plant would not show


@dataclass
class Correction(Arrays):
    """One regime's way from responses and residuals to a forecast and its band, at each horizon."""

    gain: Floats  # (horizons, channels), on the change in the response
    own: Floats  # (horizons, lags, channels), on the lags of the channel's own residual
    shared: Floats  # (shared features, horizons × channels), on the residuals of all channels
    shared_limit: Floats  # they are clipped to this, so that one wrong sensor moves the others little
    band: Floats  # (BAND_TERMS, horizons, channels): see `half_width`
    departure: Floats  # (1 + ACTIVITIES, channels): the most that a healthy residual changes in a move
    residual_low: Floats  # the range of healthy residuals
    residual_high: Floats
    offset_deviation: Floats  # of the runs' mean residuals

    def addition(self, response_change: Floats, residuals: Floats, places: Indices) -> Floats:
        """What to add to the present response."""
        own = np.einsum("hlc,rlc->rhc", self.own, residuals)
        shared = _within(shared_features(residuals), -self.shared_limit, self.shared_limit) @ self.shared
        return self.gain[places] * response_change + (own + shared.reshape(own.shape))[:, places]

    def half_width(self, change: Change, now: Floats, then: Floats, places: Indices) -> Floats:
        """The band grows with the predicted change, and with the activities `now` and `then`."""
        band = self.band[:, places]
        width = band[0] + band[1] * np.abs(change.whole) + band[2] * np.abs(change.by_traits)
        for index in range(ACTIVITIES):
            width += band[3 + index] * now[:, index, None, None]
            width += band[3 + ACTIVITIES + index] * then[..., index, None]
        return width


def lag_differences(states: Floats) -> Floats:
    """Each lag of (..., lags, signals) less the next, then the slowest, which alone shows an offset."""
    differences = states.copy()
    differences[..., :-1, :] -= states[..., 1:, :]
    return differences


def shared_features(residuals: Floats) -> Floats:
    """What other channels may learn from: each residual's recent and slower change, and its level."""
    return lag_differences(residuals[:, [RECENT_LAG, residuals.shape[1] // 2, -1]]).reshape(
        len(residuals), -1
    )


def features_of(states: Floats) -> Floats:
    """The set points, then the difference of each lag from the one before. These are 0 in a steady state."""
    features = states.copy()
    features[..., 1:, :] -= states[..., :-1, :]
    return features.reshape(*states.shape[:-2], -1)


def change_of(origins: Origins, then: Response) -> Change:
    """`then` has the leading axes (rows, times). Traits mean nothing in another regime."""
    now = origins.response
    difference = then.outputs - now.outputs[:, None]
    by_traits = (origins.traits[:, None, None] @ difference[:, :, 1:])[:, :, 0]
    by_traits *= (then.regime == now.regime[:, None])[..., None]
    return Change(difference[:, :, 0] + by_traits, by_traits)


class Forecast(NamedTuple):
    """Predicted readings with the shape (rows, times, channels), and half the width of their 95 % band."""

    values: Floats
    half_width: Floats
    outside: Flags  # (rows, times)


class ForecastModel:
    """Computes responses and forecasts. It has no state, so any thread may use it."""

    def __init__(
        self, layout: Layout, networks: Sequence[ResponseNetwork], corrections: Sequence[Correction]
    ) -> None:
        self.layout, self.networks, self.corrections = layout, networks, corrections
        self.setpoint_chain = LagChain(layout.setpoint_lags_s, layout.period_s)
        self.residual_chain = LagChain(layout.residual_lags_s, layout.period_s)
        self._discrete = np.array([layout.setpoints.index(name) for name in layout.discrete], np.intp)
        self._regimes = np.array(layout.regimes, float).reshape(len(layout.regimes), -1)
        self._steps = np.array(layout.steps)

    @classmethod
    def of(cls, bundle: Bundle) -> "ForecastModel":
        """The model in a bundle. It is tried once, so that arrays that do not fit are refused here."""
        try:
            layout = Layout.model_validate(bundle.manifest.settings)
            numbers = range(len(layout.regimes))
            model = cls(
                layout,
                [ResponseNetwork.read(bundle.arrays, f"network{number}_") for number in numbers],
                [Correction.read(bundle.arrays, f"correction{number}_") for number in numbers],
            )
            model._try_each_regime()
        except ValidationError as error:
            raise InputError(f"{bundle.source}: settings.{first_problem(error)}") from None
        except (KeyError, ValueError, IndexError):
            raise InputError(f"{bundle.source}: its arrays do not fit its settings") from None
        return model

    def _try_each_regime(self) -> None:
        layout = self.layout
        setpoints = np.zeros((len(self._regimes), len(layout.setpoints)))
        setpoints[:, self._discrete] = self._regimes
        states = self.setpoint_chain.at_rest(setpoints)
        history = np.zeros((len(setpoints), self.residual_chain.size, 1 + TRAITS, len(layout.channels)))
        origins = self.origins(self.response(states), history)
        places = np.array([layout.place_of(horizon_s) for horizon_s in layout.horizons_s])
        self.forecast(origins, self.response(np.repeat(states[:, None], len(places), axis=1)), places)
        self.unusual(origins)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """What `of` reads."""
        arrays: dict[str, NDArray[Any]] = {}
        for number, (network, correction) in enumerate(zip(self.networks, self.corrections, strict=True)):
            arrays |= network.named(f"network{number}_") | correction.named(f"correction{number}_")
        return arrays

    def places(self, steps: Indices) -> Indices:
        """For each number of periods, the fitted horizon that serves it. The last serves all beyond it."""
        return np.minimum(np.searchsorted(self._steps, steps), len(self._steps) - 1)

    def regime_of(self, setpoints: Floats) -> Indices:
        """The nearest regime. An unknown setting then lies outside that regime's domain."""
        gaps = abs(setpoints.take(self._discrete, axis=-1)[..., None, :] - self._regimes)
        return np.add.reduce(gaps, axis=-1).argmin(axis=-1)

    def response(self, states: Floats) -> Response:
        """The response to states (..., lags, set points) of the set points' chain."""
        shape = states.shape[:-2]
        states = states.reshape(-1, *states.shape[-2:])
        features, regime = features_of(states), self.regime_of(states[:, 0])
        outputs, activity, outside = self.networks[regime[0]].evaluate(features)
        for number in _others(regime):
            rows = regime == number
            outputs[rows], activity[rows], outside[rows] = self.networks[number].evaluate(features[rows])
        return Response(
            outputs.reshape(*shape, 1 + TRAITS, -1),
            activity.reshape(*shape, -1),
            outside.reshape(shape),
            regime.reshape(shape),
        )

    def origins(self, response: Response, history: Floats) -> Origins:
        """`history` is (rows, lags, 1 + TRAITS, channels): the chain that `Response.beside` feeds."""
        traits = self.networks[response.regime[0]].traits(history)
        for number in _others(response.regime):
            rows = response.regime == number
            traits[rows] = self.networks[number].traits(history[rows])
        residuals = history[:, :, 0] - (traits[:, None, None] @ history[:, :, 1:])[:, :, 0]
        return Origins(response, traits, response.of_plant(traits), residuals, history[:, :, 0])

    def forecast(self, origins: Origins, then: Response, places: Indices) -> Forecast:
        """From each origin to the times in its row of `then`. A single origin serves any number of rows."""
        now, change = origins.response, change_of(origins, then)

        def by(correction: Correction) -> tuple[Floats, Floats]:
            return (
                origins.values[:, None] + correction.addition(change.whole, origins.residuals, places),
                correction.half_width(change, now.activity, then.activity, places),
            )

        values, half_width = by(self.corrections[int(then.regime.flat[0])])
        for number in _others(then.regime):
            rows = then.regime == number
            values[rows], half_width[rows] = (part[rows] for part in by(self.corrections[number]))
        return Forecast(values, half_width, then.outside | now.outside[:, None])

    @cached_property
    def _residual_range(self) -> Floats:
        """The least and the greatest healthy residual, each by regime and channel."""
        return np.array([(each.residual_low, each.residual_high) for each in self.corrections]).swapaxes(0, 1)

    def unusual(self, origins: Origins) -> Flags:
        """For each origin, the channels that lie further from the response than any did in training."""
        low, high = self._residual_range
        recent, regime = origins.typical_residuals[:, RECENT_LAG], origins.response.regime
        return (recent < low[regime]) | (recent > high[regime])


def _others(regime: Indices) -> list[int]:
    """The regimes that occur besides the first element's. Mostly there are none."""
    first, *rest = regime.ravel().tolist()
    return sorted(set(rest) - {first})
