"""Which way to go: blocked edges, and the cheapest course from wherever the plant is."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from smr_edge.config.graph import GraphConfig, Node
from smr_edge.config.plant import PlantConfig
from smr_edge.config.supervision import SupervisionConfig
from smr_edge.core.decision import Mode
from smr_edge.planning.planner import Planner
from smr_edge.supervision.atlas import Atlas


class Course(NamedTuple):
    path: tuple[str, ...]
    edges: tuple[str, ...]
    cost: float


class Navigator:
    def __init__(self, plant: PlantConfig, graph: GraphConfig, config: SupervisionConfig) -> None:
        self.planner = Planner(graph, config.planner)
        self._unblocked = Planner(graph)  # tells whether a stopping point leads on to the target
        self.atlas = Atlas(plant, graph, self.planner.edges)
        self.blocks: dict[str, dict[str, str]] = {"operator": {}, "failure": {}, "margin": {}}
        self.blocked: dict[str, str] = {}

    def set_blocks(self, origin: str, reasons: Mapping[str, str]) -> bool:
        """Replace the blocks of one origin. True if that opened or closed an edge."""
        self.blocks[origin] = {edge: why for edge, why in reasons.items() if edge in self.atlas.legs}
        before = self.blocked
        self.blocked = {edge: why for group in self.blocks.values() for edge, why in group.items()}
        for edge in before.keys() - self.blocked.keys():
            self.planner.unblock(edge)
        for edge in self.blocked.keys() - before.keys():
            self.planner.block(edge)
        return before.keys() != self.blocked.keys()

    def margin_blocks(self, forbids: Callable[[Node], str | None]) -> dict[str, str]:
        """Only increases are blocked: the way down stays open whatever the margins say."""
        reasons = {name: forbids(point.node) for name, point in self.atlas.points.items()}
        return {
            name: reason
            for name, leg in self.atlas.legs.items()
            if leg.increases and (reason := reasons[leg.edge.target])
        }

    def course(self, start: str | Mapping[str, float], goal: str, mode: Mode) -> Course | None:
        """From an operating point, or from partway along any of the given edges."""
        if isinstance(start, str):
            route = self.planner.route(start, goal, mode)
            return Course(tuple(route.nodes), tuple(route.edges), route.cost) if route else None
        courses = []
        for name, share_left in start.items():
            edge = self.atlas.legs[name].edge
            onward = None if name in self.blocked else self.course(edge.target, goal, mode)
            if onward:
                cost = share_left * self.planner.weight(name, mode) + onward.cost
                courses.append(Course((edge.source, *onward.path), (name, *onward.edges), cost))
        return min(courses, key=lambda course: (course.cost, len(course.edges)), default=None)

    def nearest_course(
        self, start: str | Mapping[str, float], current: Sequence[float], target: str, mode: Mode
    ) -> Course | None:
        """To the reachable point whose set points are nearest the target's without going past them."""
        stops = [
            name
            for name in self.atlas.points
            if name == start
            or (self.atlas.lies_between(name, current, target) and self._unblocked.route(name, target, mode))
        ]
        stops.sort(key=lambda name: self.atlas.separation(name, target))
        return next(filter(None, (self.course(start, name, mode) for name in stops)), None)
