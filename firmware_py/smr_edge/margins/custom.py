"""A margin that the user defines: its 95/95 bound now, for predicted readings, and at an operating point."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Annotated

import numpy as np

from smr_edge.config.graph import Node
from smr_edge.config.margins import MarginChannel, MarginsConfig, Signal
from smr_edge.config.plant import PlantConfig
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Margin, Readings
from smr_edge.core.frame import Floats
from smr_edge.core.state import Saved
from smr_edge.margins.custom_model import CustomModel
from smr_edge.margins.custom_outlook import CustomOutlook
from smr_edge.margins.group import MarginGroup
from smr_edge.margins.sampling import Draws, bound_of
from smr_edge.margins.signals import Gauge
from smr_edge.margins.watch import MarginWatch


def _gauge(place: str, name: str, settings: MarginChannel, plant: PlantConfig) -> Gauge:
    errors = settings.model_dump(include={"uncertainty", "virtual_uncertainty"})
    return Gauge(place, Signal(channels=(name,), **errors), plant)


def _trials(low: Floats, high: Floats) -> Floats:
    """States as columns: the middle of all spans, then each channel at its low end, then at its high end."""
    count = len(low)
    states = np.tile((low + high)[:, None] / 2, 2 * count + 1)
    rows = np.arange(count)
    states[rows, 1 + rows], states[rows, 1 + count + rows] = low, high
    return states


class CustomMargin(MarginGroup):
    """One entry of `custom` in the margins file. Its model is sampled afresh in each state."""

    _outlook: Annotated[CustomOutlook, Saved("outlook")]

    def __init__(self, name: str, plant: PlantConfig, margins: MarginsConfig) -> None:
        self._place = place = f"margins.custom.{name}"
        self._config = config = margins.custom[name]
        # It has samples of its own, so that adding a margin changes no other.
        draws = Draws(margins.samples, margins.seed)
        self._model = model = CustomModel(place, config, plant, draws)
        self._watch = MarginWatch(
            name, config.unit, config.direction, config.limit, lambda load: model.sign * load
        )
        self.watches = [self._watch]
        self._gauges = {
            channel: _gauge(place, channel, config.channels.get(channel, MarginChannel()), plant)
            for channel in model.channels
        }
        self._columns = [plant.channel_index[channel] for channel in model.channels]
        self._standard_errors = np.array([draws.standard() for _ in model.channels])
        self._outlook = CustomOutlook(place, config, plant, self._gauges)

    @np.errstate(all="ignore")
    def step(
        self, readings: Readings, setpoints: Sequence[float], elapsed_s: float
    ) -> tuple[tuple[Margin, ...], bool]:
        values, estimated = self._read(readings)
        margin = self._assess(values, values, estimated, readings.time_s)
        seen = None if margin.status == "not_applicable" else values
        return (margin,), self._outlook.observe(seen, setpoints, elapsed_s)

    @np.errstate(all="ignore")
    def assess(self, readings: Readings, half_widths: Floats | None) -> tuple[Margin, ...]:
        values, estimated = self._read(readings)
        widths = 0.0 if half_widths is None else half_widths[self._columns]
        return (self._assess(values - widths, values + widths, estimated, readings.time_s),)

    def key_of(self, node: Node) -> Hashable:
        return self._outlook.key_of(node)

    @np.errstate(all="ignore")
    def predict(self, node: Node, time_s: float) -> tuple[Margin, ...]:
        if not self._config.blocks_edges:
            return ()
        return (self._assess(*self._outlook.at(node), (), time_s, "the point gives no value of {}"),)

    def check_point(self, name: str, node: Node) -> None:
        """Raise an InputError if the margin may apply at this point, but the point says too little."""
        gaps = [channel for channel in self._outlook.gaps(node) if channel in self._model.needed_channels]
        if gaps and any(margin.status != "not_applicable" for margin in self.predict(node, 0.0)):
            raise InputError(
                f"{self._place}: nothing says where {gaps[0]} settles at the point {name}; give "
                f"`channels.{gaps[0]}.steady` in set points that the point has, or an `arrive` band there, "
                "or say `blocks_edges: false`"
            )

    def _read(self, readings: Readings) -> tuple[Floats, tuple[str, ...]]:
        """The value of each channel or NaN, and the channels whose values are virtual."""
        values, quality = readings.values.tolist(), readings.quality.tolist()
        results = [gauge.read(values, quality) for gauge in self._gauges.values()]
        return np.array([value for value, _ in results]), tuple(
            name for _, names in results for name in names
        )

    def _assess(
        self,
        low: Floats,
        high: Floats,
        estimated: tuple[str, ...],
        time_s: float,
        missing: str = "no good reading of {}",
    ) -> Margin:
        """The margin at the worst of the states between `low` and `high`."""
        model = self._model
        has_span = bool((low < high).any())
        states = _trials(low, high) if has_span else (low + high)[:, None] / 2
        if not model.may_apply(np.column_stack([states, low, high])):
            estimated = tuple(name for name in estimated if name in model.condition_channels)
            return self._watch.not_applicable(f"applies when {self._config.when}", time_s, estimated)
        middle: Mapping[str, float] = dict(zip(model.channels, states[:, 0].tolist(), strict=True))
        for channel in model.needed_channels:
            if not math.isfinite(middle[channel]):
                return self._watch.unknown(missing.format(channel), time_s)

        state = self._worst_state(states, low, high) if has_span else states[:, 0]
        sigmas = [
            gauge.virtual_sigma if name in estimated else gauge.sigma for name, gauge in self._gauges.items()
        ]
        sampled = model.sample(state[:, None] + np.array(sigmas)[:, None] * self._standard_errors)
        estimated = tuple(name for name in estimated if name in model.needed_channels)
        return self._watch.judge(bound_of(sampled, self._config.model_error), time_s, estimated)

    def _worst_state(self, trials: Floats, low: Floats, high: Floats) -> Floats:
        """Each channel at its middle or at an end: whichever is worst with the others at their middles."""
        loads = self._model.estimates(trials)
        loads[~np.isfinite(loads)] = np.inf
        at_low, at_high = loads[1:].reshape(2, -1)
        worst = np.argmax([np.full_like(at_low, loads[0]), at_low, at_high], axis=0)
        return np.asarray(np.choose(worst, [trials[:, 0], low, high]))
