"""Where on the graph the plant is, from its measurements and its recognised condition."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from smr_edge.config.checks import Checks
from smr_edge.config.graph import Edge, GraphConfig, Node
from smr_edge.config.plant import PlantConfig
from smr_edge.config.schema import Band
from smr_edge.core.findings import Ramp, Recognition
from smr_edge.planning.levels import SAME_SHARE, Levels

_LEVELS_KEPT = 64


@dataclass(frozen=True)
class OperatingPoint:
    """A node of the graph, with its set points and channels looked up by number."""

    node: Node
    setpoints: dict[int, float]
    arrive: Checks
    conditions: frozenset[str]  # its own, and those that linger just after a transition


@dataclass(frozen=True)
class Transition:
    """An edge of the graph, with the ramps that it takes."""

    edge: Edge
    ramps: tuple[Ramp, ...]
    unchanged: tuple[bool, ...]  # for each ramp: both ends have the same value, so rounding is no move
    corridor: Checks  # the span between both ends' arrival bands
    permissives: Checks
    conditions: frozenset[str]
    increases: bool
    time_limit_s: float
    settle_s: float  # at its end
    only_ramps: bool  # it changes no discrete set point, so the read-backs tell much of where the plant is


def _agrees(recognition: Recognition | None, conditions: frozenset[str]) -> bool:
    """Whether the recognised condition is one of those expected. True if there is nothing to compare."""
    if recognition is None or not conditions:
        return True
    return not recognition.unknown and recognition.condition in conditions


class OperatingMap:
    """The graph's operating points and transitions, and where given readings lie among them."""

    def __init__(
        self, plant: PlantConfig, graph: GraphConfig, edges: Mapping[str, Edge], levels: Levels | None = None
    ) -> None:
        self._plant = plant
        self.levels = levels
        self._level_point = lru_cache(_LEVELS_KEPT)(self._new_level_point)
        self._transition_to_level = lru_cache(_LEVELS_KEPT)(self._new_transition_to_level)
        self._same = [SAME_SHARE * (point.high - point.low) for point in plant.setpoints]
        self._signs = [point.increase_sign for point in plant.setpoints]
        nearby: dict[str, set[str]] = {name: set() for name in graph.nodes}
        for edge in edges.values():
            nearby[edge.target].update(edge.conditions)
        self.points = {
            name: OperatingPoint(
                node,
                {plant.setpoint_index[point]: value for point, value in node.setpoints.items()},
                Checks(plant, node.arrive),
                frozenset({node.condition, *nearby[name]} if node.condition else ()),
            )
            for name, node in graph.nodes.items()
        }
        self.transitions = {name: self._transition(edge, edges.values()) for name, edge in edges.items()}
        ramping = [each.edge for each in self.transitions.values() if each.only_ramps]
        # The points from which, and to which, every edge switches something.
        self._switched_points = self.points.keys() - {
            end for edge in ramping for end in (edge.source, edge.target)
        }

    def has_point(self, name: str) -> bool:
        return name in self.points or self.is_level(name)

    def is_level(self, name: str) -> bool:
        """Whether the name is that of a level between the graph's named points."""
        return name not in self.points and self.levels is not None and self.levels.level_of(name) is not None

    def point(self, name: str) -> OperatingPoint:
        """A named operating point, or a level."""
        return self.points.get(name) or self._level_point(name)

    def transition_to(self, edge: str, end: str) -> Transition:
        """An edge as far as `end`, which is its target or a level on it."""
        return self.transitions[edge] if end in self.points else self._transition_to_level(edge, end)

    def _new_level_point(self, name: str) -> OperatingPoint:
        assert self.levels is not None
        node = self.levels.node_at(float(name))
        edges = self.levels.edges_to(float(name))
        return OperatingPoint(
            node,
            {self._plant.setpoint_index[point]: value for point, value in node.setpoints.items()},
            Checks(self._plant, node.arrive),
            frozenset().union(*(self.transitions[edge].conditions for edge in edges)),
        )

    def _new_transition_to_level(self, edge: str, level: str) -> Transition:
        whole, goals = self.transitions[edge], self.point(level).setpoints
        return replace(whole, ramps=tuple(ramp._replace(goal=goals[ramp.setpoint]) for ramp in whole.ramps))

    def _transition(self, edge: Edge, all_edges: Iterable[Edge]) -> Transition:
        """Work out the ramps, bands and limits of one edge."""
        source, target = self.points[edge.source], self.points[edge.target]
        ramps = tuple(
            Ramp(index, goal, self._rate_per_s(edge, index), self._slowest_rate_per_s(edge, index, all_edges))
            for index, goal in target.setpoints.items()
        )
        changes = [goal - source.setpoints.get(index, goal) for index, goal in target.setpoints.items()]
        corridor = {
            name: Band.model_construct(min=min(band.min, other.min), max=max(band.max, other.max))
            for name, band in source.node.arrive.items()
            if (other := target.node.arrive.get(name))
        }
        ends = [source.node.condition, target.node.condition]
        return Transition(
            edge=edge,
            ramps=ramps,
            unchanged=tuple(source.setpoints.get(index) == goal for index, goal in target.setpoints.items()),
            corridor=Checks(self._plant, corridor),
            permissives=Checks(self._plant, edge.permissives),
            conditions=frozenset(name for name in (*ends, *edge.conditions) if name and all(ends)),
            increases=any(
                change * self._signs[index] > 0
                for index, change in zip(target.setpoints, changes, strict=True)
            ),
            time_limit_s=edge.time_limit_s or 2 * edge.time + 300.0,
            settle_s=target.node.settle_s,
            only_ramps=not any(
                change and self._plant.setpoints[index].discrete
                for index, change in zip(target.setpoints, changes, strict=True)
            ),
        )

    def _slowest_rate_per_s(self, edge: Edge, index: int, all_edges: Iterable[Edge]) -> float:
        """Of the parallel edges; for a lone edge, of all that ramp the same way over a part of it."""

        def ends(each: Edge) -> list[float]:
            return [self.points[end].setpoints.get(index, math.nan) for end in (each.source, each.target)]

        start, goal = ends(edge)
        if start == goal:
            return self._rate_per_s(edge, index)
        alike = [each for each in all_edges if (each.source, each.target) == (edge.source, edge.target)]
        if len(alike) == 1:
            for each in all_edges:
                begin, end = ends(each)
                if max(start, begin) < min(goal, end) or min(start, begin) > max(goal, end):
                    alike += [each] if (end - begin) * (goal - start) > 0 else []
        return min(self._rate_per_s(each, index) for each in alike)

    def _rate_per_s(self, edge: Edge, index: int) -> float:
        setpoint = self._plant.setpoints[index]
        return edge.ramps.get(setpoint.name, setpoint.rate_per_s or math.inf)

    def is_same(self, index: int, current: float, value: float) -> bool:
        """Whether a set point that reads `current` is at `value`, allowing for the plant's rounding."""
        distance = abs(current - value)
        if distance <= self._same[index]:
            return True
        return distance <= self._same[index] + self._plant.resolutions[index].rounding(current)

    def _is_higher(self, index: int, value: float, current: float) -> bool:
        return (value - current) * self._signs[index] > 0 and not self.is_same(index, current, value)

    def is_set_to(self, name: str, current: Sequence[float]) -> bool:
        """Whether all of a point's set points are the same as the present ones."""
        for index, value in self.point(name).setpoints.items():
            if current[index] != value and not self.is_same(index, current[index], value):
                return False
        return True

    def is_above(self, name: str, current: Sequence[float]) -> bool:
        """Whether any of a point's set points is higher than the present one."""
        return any(self._is_higher(i, value, current[i]) for i, value in self.point(name).setpoints.items())

    def nearest_not_above(self, current: Sequence[float]) -> str | None:
        """The point or level that the set points are at, or else the nearest point below them.

        Only points with the same discrete set points count. None if there is no such point.
        """
        setpoints = self._plant.setpoints
        if self.levels and (level := self.levels.present_level(current)) is not None:
            name = self.levels.name_of(level)
            if name is not None and not self.is_above(name, current):
                return name
        distances = {}
        for name, point in self.points.items():
            gaps = {i: abs(value - current[i]) for i, value in point.setpoints.items()}
            same_switches = not any(gap for i, gap in gaps.items() if setpoints[i].discrete)
            distance = sum(gap / (setpoints[i].high - setpoints[i].low) for i, gap in gaps.items())
            if same_switches and math.isfinite(distance) and not self.is_above(name, current):
                distances[name] = distance
        return min(distances, key=distances.__getitem__, default=None)

    def lowered_to(self, name: str, current: Sequence[float]) -> list[float]:
        """The present set points, with those that are higher than a point's brought down to it."""
        lowered = list(current)
        for index, value in self.point(name).setpoints.items():
            if (current[index] - value) * self._signs[index] > 0:
                lowered[index] = value
        return lowered

    def partway(self, current: Sequence[float], proposal: Sequence[float], share: float) -> list[float]:
        """The set points after a share of a move. A discrete one cannot move in part, so it moves whole."""
        return [
            wanted if point.discrete else present + share * (wanted - present)
            for point, present, wanted in zip(self._plant.setpoints, current, proposal, strict=True)
        ]

    def edges_leaving(self, shutdown: Mapping[str, float]) -> set[str]:
        """The edges that start the plant: from a point at the shutdown's set points to one above them."""
        limits = {self._plant.setpoint_index[name]: value for name, value in shutdown.items()}

        def is_running(point: OperatingPoint) -> bool:
            return any(self._is_higher(i, point.setpoints.get(i, low), low) for i, low in limits.items())

        stopped = {name for name, point in self.points.items() if not is_running(point)}
        return {
            name
            for name, transition in self.transitions.items()
            if transition.edge.source in stopped and transition.edge.target not in stopped
        }

    def point_at(
        self,
        values: Sequence[float],
        current: Sequence[float],
        recognition: Recognition | None,
        level: str | None = None,
        failed: Collection[int] = (),
    ) -> str | None:
        """The named point or the given level whose bands, set points and condition the plant meets.

        At the end of a ramp, the bands of `failed` channels do not count.
        """
        points = {level: self.point(level), **self.points} if level else self.points
        for name, point in points.items():
            excused = () if name in self._switched_points else failed
            here = not point.arrive.unmet(values, excused) and self.is_set_to(name, current)
            if here and _agrees(recognition, point.conditions):
                return name
        return None

    def transitions_through(
        self,
        values: Sequence[float],
        current: Sequence[float],
        recognition: Recognition | None,
        under_way: str | None,
        failed: Collection[int] = (),
    ) -> dict[str, float]:
        """The edges that pass through the plant's present state, each with the share still to go."""
        shares = {}
        for name, transition in self.transitions.items():
            on_it = name == under_way or (
                not transition.corridor.unmet(values, failed if transition.only_ramps else ())
                and self._switches_fit(transition, current)
            )
            if on_it and _agrees(recognition, transition.conditions):
                shares[name] = self.share_left(name, transition.edge.target, current)
        # Arrival bands overlap, so the readings alone would also put the plant on an edge that it has passed.
        if levels := self.levels:
            passed = {name for name in shares if name in levels.spans and not levels.lies_on(name, current)}
            shares = {name: share for name, share in shares.items() if name not in passed} or shares
        passed = {name for name in shares if name != under_way and self._is_off_edge(name, current)}
        return {name: share for name, share in shares.items() if name not in passed} or shares

    def _is_off_edge(self, edge: str, current: Sequence[float]) -> bool:
        """Whether a set point is beyond its value at the edge's end, or off a value that the edge keeps."""
        transition = self.transitions[edge]
        start = self.points[transition.edge.source].setpoints
        return any(
            index in start
            and (current[index] - goal) * (goal - start[index]) >= 0
            and not self.is_same(index, current[index], goal)
            for index, goal, *_ in transition.ramps
        )

    def _switches_fit(self, transition: Transition, current: Sequence[float]) -> bool:
        """Whether each discrete set point has its value at the start or at the end of a transition."""
        start = self.points[transition.edge.source].setpoints
        return all(
            current[index] in (value, start.get(index, current[index]))
            for index, value, rate_per_s, _ in transition.ramps
            if rate_per_s == math.inf
        )

    def share_left(self, edge: str, end: str, current: Sequence[float] | None) -> float:
        """The share of an edge that lies between the present set points (or its start) and `end`."""
        whole = self.transitions[edge]
        start, goals = self.points[whole.edge.source].setpoints, self.point(end).setpoints
        present = start if current is None else current
        shares = [
            abs((goals[index] - present[index]) / (value - start[index]))
            for index, value, *_ in whole.ramps
            if start.get(index, value) != value
        ]
        return min(1.0, max(shares, default=1.0))

    def separation(self, name: str, other: str) -> float:
        """How far apart two points' set points are, each as a share of its range."""
        goal, setpoints = self.point(other).setpoints, self._plant.setpoints
        return sum(
            abs(value - goal.get(index, value)) / (setpoints[index].high - setpoints[index].low)
            for index, value in self.point(name).setpoints.items()
        )

    def lies_between(self, name: str, current: Sequence[float], target: str) -> bool:
        """Whether going to `name` takes no set point further than going to `target` would."""
        goal = self.point(target).setpoints
        return all(
            not self._is_higher(index, value, current[index])
            or (value - goal.get(index, value)) * self._signs[index] <= 0
            for index, value in self.point(name).setpoints.items()
        )
