"""Measures the time, energy and overshoot of one transition, for the planner to learn from."""

import math
from collections.abc import Sequence

from smr_edge.config.plant import PlantConfig
from smr_edge.config.supervision import Costs
from smr_edge.core.state import Snapshot

_SMOOTHING_S = 5.0  # so that noise does not count as overshoot


class CostMeter:
    """Adds up the costs of a transition in a tally.

    The caller keeps the tally, because it is part of the controller's saved state.
    """

    def __init__(self, plant: PlantConfig, config: Costs) -> None:
        self._energy = [(plant.channel_index[name], weight) for name, weight in config.energy.items()]
        self._overshoot = [(plant.channel_index[name], weight) for name, weight in config.overshoot.items()]

    def start(self, values: Sequence[float]) -> Snapshot:
        """A new tally, for a transition that begins at these readings."""
        # For each channel: first, latest, least and greatest smoothed value.
        return {"time": 0.0, "energy": 0.0, "spans": [[values[index]] * 4 for index, _ in self._overshoot]}

    def add(self, tally: Snapshot, values: Sequence[float], step_s: float) -> None:
        """Add one cycle's readings to the tally."""
        tally["time"] += step_s
        for index, weight in self._energy:
            tally["energy"] += weight * values[index] * step_s / 3600.0
        gain = min(1.0, step_s / _SMOOTHING_S)
        for (index, _), span in zip(self._overshoot, tally["spans"], strict=True):
            latest = span[1] = span[1] + gain * (values[index] - span[1])
            if latest < span[2]:
                span[2] = latest
            elif latest > span[3]:
                span[3] = latest

    def total(self, tally: Snapshot) -> dict[str, float]:
        """The measured costs by name. A cost is left out if one of its channels had a missing reading."""
        costs = {"time": tally["time"]}
        if self._energy and math.isfinite(tally["energy"]):
            costs["energy"] = max(0.0, tally["energy"])
        if self._overshoot and all(math.isfinite(span[1]) for span in tally["spans"]):
            spans = zip(self._overshoot, tally["spans"], strict=True)
            costs["overshoot"] = sum(weight * _overshoot_of(*span) for (_, weight), span in spans)
        return costs


def _overshoot_of(first: float, last: float, least: float, greatest: float) -> float:
    """How far a channel went above and below the interval between its first and last value."""
    return greatest - max(first, last) + min(first, last) - least
