"""What a target would lead to in each mode. A copy of the sequencer plans it, so no decision changes."""

import math
from collections.abc import Sequence
from typing import NamedTuple, get_args

from smr_edge.config.controller import Config
from smr_edge.config.graph import WEIGHT_OF_MODE, GraphConfig
from smr_edge.core.decision import Mode
from smr_edge.core.state import Snapshot
from smr_edge.forecast.lookahead import Lookahead, WhatIf
from smr_edge.forecast.plant import Present
from smr_edge.stages.forecast import ForecastStage
from smr_edge.supervision.sequencer import Sequencer
from smr_edge.supervision.situation import Situation


class RouteOption(NamedTuple):
    """The route of one mode, and how it would go."""

    path: tuple[str, ...]
    edges: tuple[str, ...]
    reaches: bool
    problem: str | None
    costs: dict[str, float] | None  # by weight; None if the plant cannot be located
    shares: tuple[float, ...] = ()  # how much of each edge it takes
    forecast: WhatIf | None = None  # None with neither a forecast nor constraints


class PreviewStart(NamedTuple):
    """Where a preview starts from."""

    sequencer: Snapshot
    now: Situation
    lookahead: Lookahead | None
    present: Present | None


class RoutePreview:
    """Plans and walks routes for one configuration. One thread at a time may use it."""

    def __init__(self, config: Config, graph: GraphConfig) -> None:
        self._config = config
        self._sequencer = Sequencer(config, graph, lambda _: None)

    def at_rest(self, start: str, blocked: Sequence[str] = ()) -> PreviewStart:
        """A typical plant that has settled at an operating point or a level."""
        config, sequencer = self._config, self._sequencer
        node = sequencer.operating_map.point(start).node
        setpoints = [node.setpoints.get(point.name, point.low) for point in config.plant.setpoints]
        values = [math.nan] * len(config.plant.channels)
        lookahead = ForecastStage(config).lookahead if ForecastStage.is_configured(config) else None
        present = None
        if lookahead and lookahead.plant:
            present = lookahead.plant.typical(setpoints)
            values = lookahead.plant.readings(present, values)
        for name, band in node.arrive.items():
            bounds = [bound for bound in (band.min, band.max) if math.isfinite(bound)] or [0.0]
            values[config.plant.channel_index[name]] = sum(bounds) / len(bounds)
        sequencer.set_blocks("operator", dict.fromkeys(blocked, "it is blocked"))
        return PreviewStart(
            sequencer.snapshot(),
            Situation(0.0, 0.0, values, values, setpoints, None, True),
            lookahead,
            present,
        )

    def options(self, start: PreviewStart, target: str) -> dict[Mode, RouteOption]:
        return {mode: self._option(start, target, mode) for mode in get_args(Mode)}

    def _option(self, start: PreviewStart, target: str, mode: Mode) -> RouteOption:
        sequencer, now = self._sequencer, start.now
        sequencer.restore(start.sequencer)
        sequencer.state.blocks_due_s = math.inf  # keep the blocks that the real sequencer found
        sequencer.state.tally = None
        sequencer.set_target(target, mode)
        sequencer.withhold(False)  # the preview is of a person's request
        sequencer.plan_if_due(now, [])
        if sequencer.state.unlocated:
            return RouteOption((), (), False, sequencer.state.unlocated, None)
        plan, problem, weight = sequencer.plan, sequencer.state.no_route, sequencer.router.planner.weight
        shares = list(zip(plan.edges, sequencer.shares_left(now.current), strict=True))
        weights = {
            name: [share * weight(edge, each) for edge, share in shares]
            for each, name in WEIGHT_OF_MODE.items()
        }
        forecast = None
        if start.lookahead and plan.edges and not any(map(math.isnan, now.current)):
            forecast = start.lookahead.what_if(
                start.present, now.current, now.values, sequencer.planned, weights["time"]
            )
        costs = {name: float(sum(parts)) for name, parts in weights.items()}
        return RouteOption(
            plan.path,
            plan.edges,
            problem is None,
            problem,
            costs,
            tuple(share for _, share in shares),
            forecast,
        )
