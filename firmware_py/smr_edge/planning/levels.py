"""Levels: the values of the dispatch set point that lie between the graph's named operating points.

A level lies on each edge that ramps the dispatch set point through it, and that changes no discrete set
point. Its other set points and its arrival bands are interpolated between the ends of the shortest such edge.
A level's name is its value as text, such as "63".
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from smr_edge.config.graph import GraphConfig, Node
from smr_edge.config.plant import PlantConfig
from smr_edge.config.schema import Band
from smr_edge.core.errors import InputError

SAME_SHARE = 2e-3  # two values of a set point are the same within this share of its range


class Span(NamedTuple):
    """The levels at the two ends of an edge."""

    start: float
    end: float

    def share_at(self, level: float) -> float:
        """How far along the edge a level lies: 0 at its start and 1 at its end."""
        return (level - self.start) / (self.end - self.start)


def _between(first: float, second: float, share: float) -> float:
    """Interpolate linearly. If an end is infinite, as an open band's is, the result is that end."""
    if first == second or math.isinf(first):
        return first
    return second if math.isinf(second) else first + share * (second - first)


class Levels:
    """The levels of one graph. `spans` has each edge that can be left partway."""

    def __init__(self, plant: PlantConfig, graph: GraphConfig, setpoint: str) -> None:
        self._plant, self._graph = plant, graph
        self.index = plant.setpoint_index[setpoint]
        self.setpoint = plant.setpoints[self.index]
        self._tolerance = SAME_SHARE * (self.setpoint.high - self.setpoint.low)
        self._discrete = [point.name for point in plant.setpoints if point.discrete]
        self._last_setpoints: Sequence[float] = []
        self._is_at_a_level = False
        self.spans: dict[str, Span] = {}
        self.named_points: dict[str, float] = {}  # the operating points at the ends of those edges
        for name, edge in graph.edges_by_id.items():
            source, target = graph.nodes[edge.source].setpoints, graph.nodes[edge.target].setpoints
            ramps = setpoint in source and setpoint in target and source[setpoint] != target[setpoint]
            if ramps and all(source.get(switch) == target.get(switch) for switch in self._discrete):
                self.spans[name] = Span(source[setpoint], target[setpoint])
                self.named_points |= {edge.source: source[setpoint], edge.target: target[setpoint]}
        if not self.spans:
            raise InputError(
                f"dispatch.setpoint: no edge ramps {setpoint} without changing a discrete set point"
            )
        self.low = min(self.named_points.values())
        self.high = max(self.named_points.values())

    def name_of(self, level: float) -> str | None:
        """The name of the operating point at this level, or else the level as text.

        None if no edge passes through the level.
        """
        for name, its_level in self.named_points.items():
            if abs(level - its_level) <= self._tolerance:
                return name
        name = f"{level:.6g}"
        if name in self._graph.nodes:  # a node may be named with a number too
            name = f"{level:.6e}"
        return name if self._edges_through(level) else None

    def level_of(self, name: str) -> float | None:
        """The value of the dispatch set point at a level, or at a named point in `named_points`."""
        if name in self._graph.nodes:
            return self.named_points.get(name)
        try:
            level = float(name)
        except ValueError:
            return None
        return level if self._edges_through(level) else None

    def _edges_through(self, level: float) -> list[str]:
        """The edges that pass through a level, the shortest first."""
        names = [name for name, span in self.spans.items() if 0 < span.share_at(level) < 1]
        return sorted(names, key=lambda name: abs(self.spans[name].end - self.spans[name].start))

    def node_at(self, level: float) -> Node:
        """The operating point at a level that lies on an edge."""
        return self._node_on(self._edges_through(level)[0], level)

    def edges_to(self, level: float) -> list[str]:
        """The edges on which the plant reaches a level's operating point."""
        wanted = self.node_at(level).setpoints
        return [
            name for name in self._edges_through(level) if self._agree(self._node_on(name, level), wanted)
        ]

    def _agree(self, node: Node, wanted: dict[str, float]) -> bool:
        """Whether a node's set points are the same as `wanted`."""
        for point in self._plant.setpoints:
            gap = node.setpoints.get(point.name, math.inf) - wanted.get(point.name, math.inf)
            if abs(gap) > SAME_SHARE * (point.high - point.low):  # NaN, if neither gives it, passes
                return False
        return True

    def _node_on(self, edge_name: str, level: float) -> Node:
        """The operating point at a level, interpolated between the ends of one edge."""
        edge, share = self._graph.edges_by_id[edge_name], self.spans[edge_name].share_at(level)
        source, target = self._graph.nodes[edge.source], self._graph.nodes[edge.target]
        setpoints = {
            name: _between(source.setpoints.get(name, value), value, share)
            for name, value in target.setpoints.items()
        }
        arrive = {
            name: Band.model_construct(
                min=_between(other.min, band.min, share), max=_between(other.max, band.max, share)
            )
            for name, band in target.arrive.items()
            if (other := source.arrive.get(name))
        }
        return Node.model_construct(
            setpoints=setpoints | {self.setpoint.name: level}, arrive=arrive, settle_s=target.settle_s
        )

    def lies_on(self, edge_name: str, current: Sequence[float]) -> bool:
        """Whether the present set points are within an edge's span, with its discrete set points."""
        span = self.spans[edge_name]
        if not min(span) - self._tolerance <= current[self.index] <= max(span) + self._tolerance:
            return False
        wanted = self._graph.nodes[self._graph.edges_by_id[edge_name].target].setpoints
        index_of = self._plant.setpoint_index
        return all(current[index_of[name]] == wanted[name] for name in self._discrete if name in wanted)

    def present_level(self, current: Sequence[float]) -> float | None:
        """The level that the set points are at. None if the plant is elsewhere, as when it is shut down."""
        if current != self._last_setpoints:  # the set points seldom change, and this is asked every second
            self._last_setpoints = list(current)
            self._is_at_a_level = any(self.lies_on(name, current) for name in self.spans)
        return current[self.index] if self._is_at_a_level else None
