"""Each configured margin now, for predicted readings, and at operating points."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Annotated

from smr_edge.config.graph import Node
from smr_edge.config.margins import MarginsConfig
from smr_edge.config.plant import PlantConfig
from smr_edge.core.findings import Margin, Readings
from smr_edge.core.frame import Floats
from smr_edge.core.state import Saved, Stateful
from smr_edge.core.timer import PeriodTimer
from smr_edge.margins.custom import CustomMargin
from smr_edge.margins.group import MarginGroup
from smr_edge.margins.water_core import WaterCoreMargins

VERDICTS_KEPT = 1024  # operating points; a target may be any level between the graph's points


class MarginMonitor(Stateful):
    """Bounds the configured margins from the readings, and predicts them at operating points."""

    _timer: Annotated[PeriodTimer, Saved("timer")]
    _margins: Annotated[tuple[Margin, ...], Saved("margins")]
    _water_core: Annotated[WaterCoreMargins | None, Saved("water_core")]
    _custom: Annotated[dict[str, CustomMargin], Saved("custom")]

    def __init__(self, plant: PlantConfig, config: MarginsConfig, cycle_s: float = 0.1) -> None:
        """`cycle_s` is the time between two calls of `step`."""
        self._timer = PeriodTimer(config.period_s, cycle_s)
        self._margins = ()
        self._water_core = WaterCoreMargins(plant, config, config.core) if config.core else None
        self._custom = {name: CustomMargin(name, plant, config) for name in config.custom}
        groups = (self._water_core, *self._custom.values())
        self._groups: list[MarginGroup] = [group for group in groups if group and group.watches]
        self._objections: dict[Hashable, str | None] = {}  # the one used longest ago comes first

    def step(self, readings: Readings, setpoints: Sequence[float] = ()) -> tuple[Margin, ...]:
        """New margins once in each period, and the same tuple in between.

        `setpoints` are those that the plant follows. Without them, the user's margins learn no drift.
        """
        time_s, last = readings.time_s, self._margins
        if not (self._groups and self._timer.elapsed_s(time_s)):
            return last
        elapsed_s = max(time_s - last[0].time_s, 0) if last else 0.0
        margins: tuple[Margin, ...] = ()
        for group in self._groups:
            own_margins, predictions_changed = group.step(readings, setpoints, elapsed_s)
            margins += own_margins
            if predictions_changed:
                self._objections.clear()
        self._margins = margins
        return margins

    def assess(self, readings: Readings, half_widths: Floats | None = None) -> tuple[Margin, ...]:
        """Every margin for readings that are predicted for `readings.time_s`. No state changes.

        With `half_widths`, one for each channel, a channel is taken at the worse end of its band.
        """
        return tuple(margin for group in self._groups for margin in group.assess(readings, half_widths))

    def predict(self, node: Node) -> tuple[Margin, ...]:
        """The margins that judge this operating point, once the plant has settled there."""
        return tuple(margin for group in self._groups for margin in group.predict(node, self._time_s))

    def forbids(self, node: Node) -> str | None:
        """Why the plant may not go to this operating point, or None. It need not be one of the graph's."""
        key = tuple([group.key_of(node) for group in self._groups])
        objection = self._objections.pop(key) if key in self._objections else self._objection_to(node)
        self._objections[key] = objection
        if len(self._objections) > VERDICTS_KEPT:
            del self._objections[next(iter(self._objections))]
        return objection

    def check_points(self, nodes: Mapping[str, Node]) -> None:
        """Raise an InputError if one of the user's margins cannot be predicted at one of these points."""
        for margin in self._custom.values():
            for name, node in nodes.items():
                margin.check_point(name, node)

    def after_restore(self) -> None:
        self._objections.clear()

    @property
    def _time_s(self) -> float:
        return self._margins[0].time_s if self._margins else 0.0

    def _objection_to(self, node: Node) -> str | None:
        watches = {watch.name: watch for group in self._groups for watch in group.watches}
        objections = [watches[margin.name].objection(margin) for margin in self.predict(node)]
        return "; ".join(filter(None, objections)) or None
