"""What one pass along an edge cost, as the instruments saw it."""

import math
from collections.abc import Sequence

from smr_edge.config.plant import PlantConfig
from smr_edge.config.supervision import Costs
from smr_edge.core.state import Snapshot

_SMOOTHING_S = 5.0  # so that noise does not count as overshoot


class CostMeter:
    """Works on a tally that the caller keeps, since that is part of the controller's stored state."""

    def __init__(self, plant: PlantConfig, config: Costs) -> None:
        self._energy = [(plant.channel_index[name], weight) for name, weight in config.energy.items()]
        self._overshoot = [(plant.channel_index[name], weight) for name, weight in config.overshoot.items()]

    def start(self, values: Sequence[float]) -> Snapshot:
        # For each channel: first, latest, least and greatest smoothed value.
        return {"time": 0.0, "energy": 0.0, "spans": [[values[index]] * 4 for index, _ in self._overshoot]}

    def add(self, tally: Snapshot, values: Sequence[float], step_s: float) -> None:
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
        """The weights that were measured. A gap in a channel spoils the weight that uses it."""
        costs = {"time": tally["time"]}
        if self._energy and math.isfinite(tally["energy"]):
            costs["energy"] = max(0.0, tally["energy"])
        if self._overshoot and all(math.isfinite(span[1]) for span in tally["spans"]):
            costs["overshoot"] = sum(
                weight * (greatest - max(first, last) + min(first, last) - least)
                for (_, weight), (first, last, least, greatest) in zip(
                    self._overshoot, tally["spans"], strict=True
                )
            )
        return costs
