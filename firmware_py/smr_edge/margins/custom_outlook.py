"""Where the channels of a user's own margin will settle at an operating point."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Annotated

import numpy as np

from smr_edge.config.graph import Node
from smr_edge.config.margins import CustomMarginConfig
from smr_edge.config.plant import PlantConfig
from smr_edge.core.frame import Floats
from smr_edge.core.state import Saved
from smr_edge.formulas import Formulas, Terms, steady
from smr_edge.margins.custom_model import names_in
from smr_edge.margins.history import DesignDrift
from smr_edge.margins.signals import Gauge

_LEAST_DEAD_BAND = 1e-3  # of a channel's range
_LEAST_MOVE = 0.01  # of a set point's range; after a larger change the plant must settle again
_NOISE_SIGMAS = 3.0  # room for a reading's noise, so that it does not break the limit after arrival


class CustomOutlook(DesignDrift):
    """Each channel's `steady` value with its measured drift, or else the point's arrival band."""

    _held: Annotated[tuple[float, ...], Saved("held")]  # the set points as of their last move
    _held_s: Annotated[float, Saved("held_s")]

    def __init__(
        self, place: str, config: CustomMarginConfig, plant: PlantConfig, gauges: Mapping[str, Gauge]
    ) -> None:
        self._channels = {name: plant.channels[plant.channel_index[name]] for name in gauges}
        formulas = {name: each.steady for name, each in config.channels.items() if each.steady}
        super().__init__(
            {
                name: max(gauges[name].sigma, _LEAST_DEAD_BAND * (channel.high - channel.low))
                for name, channel in self._channels.items()
                if name in formulas
            }
        )
        placed = {f"{place}.channels.{name}.steady": text for name, text in formulas.items()}
        # The set points that each formula reads.
        self._reads = {
            name: names_in(where, text, plant.setpoint_index, "a set point")
            for name, (where, text) in zip(formulas, placed.items(), strict=True)
        }
        self._setpoint_names = list(plant.setpoint_index)
        self._formulas = Formulas(placed, self._setpoint_names, Terms({}))
        self._least_moves = [_LEAST_MOVE * (point.high - point.low) for point in plant.setpoints]
        self._settle_s = config.settle_s
        self._held, self._held_s = (), 0.0

    def observe(self, values: Floats | None, setpoints: Sequence[float], elapsed_s: float) -> bool:
        """Follow the drift of the settled plant, and return whether the predictions have changed.

        `values` is None while the margin does not apply. The drift then fades.
        """
        if not self._reads:
            return False
        settled = self._has_settled(setpoints, elapsed_s)
        if values is None:
            return self.follow(dict.fromkeys(self._reads, 0.0), elapsed_s)
        if not settled:
            return False
        seen = dict(zip(self._channels, values.tolist(), strict=True))
        return self.follow(
            {name: seen[name] - due for name, due in self._steady(setpoints).items()}, elapsed_s
        )

    def key_of(self, node: Node) -> Hashable:
        return tuple(node.setpoints.items()), tuple(node.arrive.get(name) for name in self._channels)

    def gaps(self, node: Node) -> list[str]:
        """The channels about which the point says nothing."""
        return [name for name in self._channels if name not in node.arrive and not self._sets(node, name)]

    def at(self, node: Node) -> tuple[Floats, Floats]:
        """The lowest and the highest value of each channel at the point. Both are NaN where it gives none."""
        steady_values = self._steady([node.setpoints.get(name, math.nan) for name in self._setpoint_names])
        ends = np.full((len(self._channels), 2), np.nan)
        for row, (name, channel) in enumerate(self._channels.items()):
            if self._sets(node, name):
                # The design value stays in the span, so there is no credit for being better than the design.
                value, drift, noise = steady_values[name], self._drift[name], _NOISE_SIGMAS * channel.noise
                ends[row] = value + min(drift, 0) - noise, value + max(drift, 0) + noise
            elif band := node.arrive.get(name):
                ends[row] = max(band.min, channel.low), min(band.max, channel.high)
        return ends[:, 0], ends[:, 1]

    def _sets(self, node: Node, channel: str) -> bool:
        """Whether the channel has a `steady` formula, and the point has all its set points."""
        return channel in self._reads and self._reads[channel] <= node.setpoints.keys()

    def _steady(self, setpoints: Sequence[float]) -> dict[str, float]:
        results = self._formulas.evaluate(np.array(setpoints, dtype=float), steady)
        return dict(zip(self._reads, results.tolist(), strict=True))

    def _has_settled(self, setpoints: Sequence[float], elapsed_s: float) -> bool:
        """Whether the set points have been held for `settle_s`. Until then, a lag would pass for drift."""
        if len(setpoints) != len(self._least_moves):
            return False
        moved = len(self._held) != len(setpoints) or any(
            abs(now - held) > least or math.isnan(now) != math.isnan(held)
            for now, held, least in zip(setpoints, self._held, self._least_moves, strict=True)
        )
        if moved:
            self._held, self._held_s = tuple(setpoints), 0.0
        else:
            self._held_s += elapsed_s
        return self._held_s >= self._settle_s
