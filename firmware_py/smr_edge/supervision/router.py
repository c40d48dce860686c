"""Which way to go: blocked edges, and the cheapest route from wherever the plant is."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Annotated

from smr_edge.config.graph import GraphConfig, Node
from smr_edge.config.plant import PlantConfig
from smr_edge.config.supervision import SupervisionConfig
from smr_edge.core.decision import Mode
from smr_edge.core.state import Saved, Stateful
from smr_edge.planning.levels import Levels
from smr_edge.planning.planner import Planner, Route
from smr_edge.supervision.operating_map import OperatingMap


def _cheapest(routes: Sequence[Route]) -> Route | None:
    return min(routes, key=lambda route: (route.cost, len(route.edges)), default=None)


class Router(Stateful):
    """Keeps the blocked edges, and asks the planner for routes around them."""

    planner: Annotated[Planner, Saved("planner")]
    blocks: Annotated[dict[str, dict[str, str]], Saved("blocks")]  # by origin: each edge with its reason

    def __init__(
        self, plant: PlantConfig, graph: GraphConfig, config: SupervisionConfig, levels: Levels | None = None
    ) -> None:
        self.planner = Planner(graph, config.planner)
        self._unblocked = Planner(graph)  # tells whether a stopping point leads on to the target
        self.operating_map = OperatingMap(plant, graph, self.planner.edges, levels)
        self.blocks = {"operator": {}, "failure": {}, "margin": {}}
        self.blocked: dict[str, str] = {}

    def after_restore(self) -> None:
        """Rebuild `blocked` from the restored blocks."""
        self.blocked = {}  # the planner has restored its own blocks, so none is to be lifted
        for origin, reasons in self.blocks.items():
            self.set_blocks(origin, reasons)

    def set_blocks(self, origin: str, reasons: Mapping[str, str]) -> bool:
        """Replace the blocks of one origin. True if that opened or closed an edge."""
        self.blocks[origin] = {
            edge: why for edge, why in reasons.items() if edge in self.operating_map.transitions
        }
        before = self.blocked
        self.blocked = {edge: why for group in self.blocks.values() for edge, why in group.items()}
        for edge in before.keys() - self.blocked.keys():
            self.planner.unblock(edge)
        for edge in self.blocked.keys() - before.keys():
            self.planner.block(edge)
        return before.keys() != self.blocked.keys()

    def margin_blocks(self, forbids: Callable[[Node], str | None]) -> dict[str, str]:
        """The edges whose end point `forbids` refuses, each with the reason.

        Only increases are blocked: the way down stays open whatever the margins say.
        """
        reasons = {name: forbids(point.node) for name, point in self.operating_map.points.items()}
        if not any(reasons.values()):
            return {}
        return {
            name: reason
            for name, transition in self.operating_map.transitions.items()
            if transition.increases and (reason := reasons[transition.edge.target])
        }

    def route(self, start: str | Mapping[str, float], goal: str, mode: Mode) -> Route | None:
        """The cheapest open route to a named point, or None if there is none.

        `start` is an operating point, or the edges that the plant is on, each with the share still to go.
        A detour may cost less, but nobody expects the plant to set off in the other direction, or to go past
        its target. So where there are levels, a direct route comes first.
        """
        if isinstance(start, str):
            cheapest = self.planner.route(start, goal, mode)
            if cheapest is None or self._is_direct(cheapest):
                return cheapest
            return self.planner.route_within(start, goal, mode, self._points_between(start, goal)) or cheapest
        routes = []
        for name, share_left in start.items():
            edge = self.operating_map.transitions[name].edge
            is_open = name not in self.blocked and mode in edge.modes
            onward = self.route(edge.target, goal, mode) if is_open else None
            if onward:
                cost = share_left * self.planner.weight(name, mode) + onward.cost
                routes.append(Route((edge.source, *onward.nodes), (name, *onward.edges), cost))
        return _cheapest(list(filter(self._is_direct, routes)) or routes)

    def _points_between(self, one: str, other: str) -> set[str]:
        """The named points whose dispatch set point is not beyond that of both of these."""
        levels, points = self.operating_map.levels, self.operating_map.points
        assert levels is not None
        values = {name: point.setpoints.get(levels.index, math.nan) for name, point in points.items()}
        ends = values[one], values[other]
        return {
            name
            for name, value in values.items()
            if not (all(value < end for end in ends) or all(value > end for end in ends))
        }

    def _is_direct(self, route: Route) -> bool:
        """Whether a route between named points stays between the levels of its ends."""
        return self.operating_map.levels is None or self._points_between(
            route.nodes[0], route.nodes[-1]
        ).issuperset(route.nodes)

    def route_to_level(
        self,
        start: str | Mapping[str, float],
        through: Collection[str],
        current: Sequence[float],
        goal: str,
        mode: Mode,
        may_rise: bool,
    ) -> Route | None:
        """The cheapest route that ends partway along an edge. `through` has the edges that the plant is on.

        `may_rise` says whether the margins allow the level itself. It takes the place of any margin block on
        the last edge, because the plant stops before that edge's end.
        """
        levels, level = self.operating_map.levels, float(goal)
        assert levels is not None
        present, routes = current[levels.index], []
        for name in levels.edges_to(level):
            transition, span = self.operating_map.transitions[name], levels.spans[name]
            is_blocked = name in self.blocks["operator"] or name in self.blocks["failure"]
            if is_blocked or mode not in transition.edge.modes or (transition.increases and not may_rise):
                continue
            weight, source = self.planner.weight(name, mode), transition.edge.source
            share_left = span.share_at(level) - span.share_at(present)
            if name in through and levels.lies_on(name, current) and share_left >= 0:
                routes.append(Route((source, goal), (name,), share_left * weight))
            elif to_source := self.route(start, source, mode):
                cost = to_source.cost + span.share_at(level) * weight
                routes.append(Route((*to_source.nodes, goal), (*to_source.edges, name), cost))
        direct = [
            route
            for route in routes
            if all(self._is_between(name, present, level) for name in route.nodes[1:])
        ]
        return _cheapest(direct or routes)

    def _is_between(self, name: str, one_level: float, other_level: float) -> bool:
        level = self.operating_map.levels.level_of(name) if self.operating_map.levels else None
        return level is not None and min(one_level, other_level) <= level <= max(one_level, other_level)

    def _leads_on(self, name: str, current: Sequence[float], target: str, mode: Mode) -> bool:
        """Whether a named point is on the way to the target."""
        levels = self.operating_map.levels
        if levels and self.operating_map.is_level(target):
            return self._is_between(name, current[levels.index], float(target))
        return self._unblocked.route(name, target, mode) is not None

    def nearest_route(
        self, start: str | Mapping[str, float], current: Sequence[float], target: str, mode: Mode
    ) -> Route | None:
        """The route to the reachable point nearest the target, for when the target cannot be reached.

        No set point of that point lies beyond the target's.
        """

        def is_on_the_way(name: str) -> bool:
            lies_between = self.operating_map.lies_between(name, current, target)
            return lies_between and self._leads_on(name, current, target, mode)

        stops = [name for name in self.operating_map.points if name == start or is_on_the_way(name)]
        stops.sort(key=lambda name: self.operating_map.separation(name, target))
        for name in stops:
            if route := self.route(start, name, mode):
                return route
        return None
