"""Where on the graph the plant is, from its measurements and its recognised condition."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from smr_edge.config.checks import Checks
from smr_edge.config.graph import Edge, GraphConfig, Node
from smr_edge.config.plant import PlantConfig
from smr_edge.config.schema import Band
from smr_edge.core.findings import PlannedTransition, Ramp, Recognition

_SAME_SHARE = 2e-3  # of a set point's range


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

    @property
    def planned(self) -> PlannedTransition:
        return PlannedTransition(self.ramps, self.settle_s)


def _agrees(recognition: Recognition | None, conditions: frozenset[str]) -> bool:
    if recognition is None or not conditions:
        return True
    return not recognition.unknown and recognition.condition in conditions


class OperatingMap:
    """The graph's operating points and transitions, and where given readings lie among them."""

    def __init__(self, plant: PlantConfig, graph: GraphConfig, edges: Mapping[str, Edge]) -> None:
        self._plant = plant
        self._same = [_SAME_SHARE * (point.high - point.low) for point in plant.setpoints]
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

    def _transition(self, edge: Edge, all_edges: Iterable[Edge]) -> Transition:
        source, target = self.points[edge.source], self.points[edge.target]
        parallel = [
            other for other in all_edges if (other.source, other.target) == (edge.source, edge.target)
        ]
        ramps = tuple(
            Ramp(
                index,
                goal,
                self._rate_per_s(edge, index),
                min(self._rate_per_s(each, index) for each in parallel),
            )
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
        )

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
        return all(self.is_same(i, current[i], value) for i, value in self.points[name].setpoints.items())

    def is_above(self, name: str, current: Sequence[float]) -> bool:
        """Whether any of a point's set points is higher than the present one."""
        return any(self._is_higher(i, value, current[i]) for i, value in self.points[name].setpoints.items())

    def nearest_not_above(self, current: Sequence[float]) -> str | None:
        """The point that the set points are at, or else the nearest one below them with the same switches."""
        setpoints = self._plant.setpoints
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
        for index, value in self.points[name].setpoints.items():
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
        stopped = {
            name
            for name, point in self.points.items()
            if not any(
                self._is_higher(i, point.setpoints.get(i, value), value) for i, value in limits.items()
            )
        }
        return {
            name
            for name, transition in self.transitions.items()
            if transition.edge.source in stopped and transition.edge.target not in stopped
        }

    def point_at(
        self, values: Sequence[float], current: Sequence[float], recognition: Recognition | None
    ) -> str | None:
        """The operating point whose arrival bands, set points and condition the plant meets, if any."""
        for name, point in self.points.items():
            here = not point.arrive.unmet(values) and self.is_set_to(name, current)
            if here and _agrees(recognition, point.conditions):
                return name
        return None

    def transitions_through(
        self,
        values: Sequence[float],
        current: Sequence[float],
        recognition: Recognition | None,
        under_way: str | None,
    ) -> dict[str, float]:
        """The edges that pass through the plant's present state, each with the share still to go."""
        shares = {}
        for name, transition in self.transitions.items():
            on_it = name == under_way or (
                not transition.corridor.unmet(values) and self._switches_fit(transition, current)
            )
            if on_it and _agrees(recognition, transition.conditions):
                shares[name] = self._share_left(transition, current)
        return shares

    def _switches_fit(self, transition: Transition, current: Sequence[float]) -> bool:
        start = self.points[transition.edge.source].setpoints
        return all(
            current[index] in (value, start.get(index, current[index]))
            for index, value, rate_per_s, _ in transition.ramps
            if rate_per_s == math.inf
        )

    def _share_left(self, transition: Transition, current: Sequence[float]) -> float:
        start = self.points[transition.edge.source].setpoints
        shares = [
            abs((value - current[index]) / (value - start[index]))
            for index, value, *_ in transition.ramps
            if start.get(index, value) != value
        ]
        return min(1.0, max(shares, default=1.0))

    def separation(self, name: str, other: str) -> float:
        """How far apart two points' set points are, each as a share of its range."""
        goal, setpoints = self.points[other].setpoints, self._plant.setpoints
        return sum(
            abs(value - goal.get(index, value)) / (setpoints[index].high - setpoints[index].low)
            for index, value in self.points[name].setpoints.items()
        )

    def lies_between(self, name: str, current: Sequence[float], target: str) -> bool:
        """Whether going to `name` takes no set point further than going to `target` would."""
        goal = self.points[target].setpoints
        return all(
            not self._is_higher(index, value, current[index])
            or (value - goal.get(index, value)) * self._signs[index] <= 0
            for index, value in self.points[name].setpoints.items()
        )
