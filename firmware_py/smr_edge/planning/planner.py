"""The planner: looks in the lattice cache, solves on a miss, and forgets its paths when the graph changes."""

import difflib
import itertools
import math
from collections.abc import Collection
from typing import TYPE_CHECKING, Literal, NamedTuple

from smr_edge.config.graph import MAX_WEIGHT, WEIGHT_OF_MODE, Edge, GraphConfig
from smr_edge.core.decision import Mode
from smr_edge.core.errors import InputError
from smr_edge.core.state import Snapshot, Stateful
from smr_edge.planning import paper
from smr_edge.planning.exact import Arc, QSolver
from smr_edge.planning.lattice import LatticeCache, Names

if TYPE_CHECKING:
    import networkx

Algorithm = Literal["exact", "paper"]
Query = tuple[str, str, Mode]

SNAPSHOT_VERSION = 1
# A weight starts as the mean of the configured value and the first measurements. This floor on the rate
# then lets it follow a plant that ages.
MIN_LEARNING_RATE = 0.2
# The cache starts afresh when its paths, or the remembered answers, hold more nodes than this.
MAX_CACHED_NODES = 200_000
# A route this short has all its sub-paths stored as answers at once. Longer ones are sliced on request.
SHORT_ROUTE_NODES = 12


class Route(NamedTuple):
    """A way between two operating points, and its cost in the mode that was asked for."""

    nodes: Names
    edges: Names  # ids, one fewer than the nodes
    cost: float


class Planner(Stateful):
    """Finds the cheapest routes through a graph, around blocked edges and with learned weights.

    `hits` and `misses` count the requests that were answered from the cache, and those that were not.
    """

    def __init__(self, graph: GraphConfig, algorithm: Algorithm = "exact") -> None:
        _check_name(algorithm, ("exact", "paper"), "algorithm")
        self.algorithm = algorithm
        self.edges: dict[str, Edge] = graph.edges_by_id
        self.hits = self.misses = 0
        self._nodes = graph.nodes
        self._links = _by_source(graph.nodes, self.edges)
        self._blocked: set[str] = set()
        self._reset()

    @property
    def blocked(self) -> frozenset[str]:
        return frozenset(self._blocked)

    @property
    def graph(self) -> "networkx.MultiDiGraph[str]":
        """A frozen copy for analysis, keyed by edge id, with the weights as learned so far."""
        import networkx  # 12 MiB that the box does not need

        graph: networkx.MultiDiGraph[str] = networkx.MultiDiGraph()
        graph.add_nodes_from(self._nodes)
        for key, edge in self.edges.items():
            weights = {name: self._weights[mode][key] for mode, name in WEIGHT_OF_MODE.items()}
            graph.add_edge(edge.source, edge.target, key, **weights)
        return networkx.freeze(graph)

    def route(self, start: str, target: str, mode: Mode) -> Route | None:
        """The cheapest route over the edges that are not blocked, or None if there is none."""
        query = (start, target, mode)
        if query in self._answers:
            self.hits += 1
            return self._answers[query]
        if start not in self._nodes or target not in self._nodes or mode not in WEIGHT_OF_MODE:
            _check_name(start, self._nodes, "operating point")
            _check_name(target, self._nodes, "operating point")
            _check_name(mode, WEIGHT_OF_MODE, "mode")
        route = Route((start,), (), 0.0) if start == target else self._cached(start, target, mode)
        if route:
            self.hits += 1
        else:
            self.misses += 1
            self._solve(start, target, mode)
            route = self._cached(start, target, mode)
            if route and len(route.nodes) <= SHORT_ROUTE_NODES:
                for pair in itertools.combinations(route.nodes, 2):
                    self._remember_answer((*pair, mode), self._cached(*pair, mode))
        self._remember_answer(query, route)
        return route

    def route_within(self, start: str, target: str, mode: Mode, nodes: Collection[str]) -> Route | None:
        """The cheapest open route that visits only these nodes, or None. It is solved afresh each time."""
        arcs = [arc for arc in self._arcs(mode) if arc[0] in nodes and arc[1] in nodes]
        path = QSolver(arcs).solve(start, target)
        return path and Route(*path, math.fsum(map(self._weights[mode].__getitem__, path[1])))

    def weight(self, edge: str, mode: Mode) -> float:
        """An edge's weight in one mode, as learned so far."""
        _check_name(edge, self.edges, "edge")
        _check_name(mode, WEIGHT_OF_MODE, "mode")
        return self._weights[mode][edge]

    def block(self, edge: str) -> None:
        """Keep routes off an edge."""
        _check_name(edge, self.edges, "edge")
        if edge not in self._blocked:
            self._blocked.add(edge)
            self._forget_paths()

    def unblock(self, edge: str) -> None:
        """Let routes use an edge again."""
        _check_name(edge, self.edges, "edge")
        if edge in self._blocked:
            self._blocked.remove(edge)
            self._forget_paths()

    def learn(
        self,
        edge: str,
        time: float | None = None,
        energy: float | None = None,
        overshoot: float | None = None,
    ) -> None:
        """Update an edge's weights from one undisturbed transition. None, NaN and infinity are ignored."""
        _check_name(edge, self.edges, "edge")
        measured = {"time": time, "energy": energy, "overshoot": overshoot}
        for mode, name in WEIGHT_OF_MODE.items():
            value = measured[name]
            if value is not None and abs(value) <= MAX_WEIGHT:
                measurements = self._measurements.get((edge, mode), 0) + 1
                old = self._weights[mode][edge]
                rate = max(1 / (measurements + 1), MIN_LEARNING_RATE)
                new = old + rate * (max(float(value), 0.0) - old)
                self._set_weight(edge, mode, new, measurements)
                self._forget_paths()

    def snapshot(self) -> Snapshot:
        """The blocks, the learned weights and the solved requests, in JSON types.

        The caches are not declared as state, because solving the same requests again rebuilds them.
        """
        learned = [
            [edge, mode, self._configured(edge, mode), self._weights[mode][edge], measurements]
            for (edge, mode), measurements in self._measurements.items()
        ]
        # Which of two equal routes is served depends on what is cached, so the cache is part of the state.
        solved = [list(query) for query in self._solved]
        return {
            "version": SNAPSHOT_VERSION,
            "blocked": sorted(self._blocked),
            "learned": learned,
            "solved": solved,
        }

    def restore(self, state: Snapshot) -> None:
        """Continue from a snapshot. What was learned of an edge since removed or re-weighted is dropped."""
        if state.get("version") != SNAPSHOT_VERSION:
            raise InputError(f"planner state has version {state.get('version')}, not {SNAPSHOT_VERSION}")
        self._reset()
        self._blocked = self.edges.keys() & state["blocked"]
        for edge, mode, configured, weight, measurements in state["learned"]:
            if not 0 <= weight <= MAX_WEIGHT:
                raise InputError(f"planner state gives {edge} the weight {weight}")
            if edge in self.edges and configured == self._configured(edge, mode):
                self._set_weight(edge, mode, float(weight), measurements)
        for start, target, mode in state["solved"]:
            if start in self._nodes and target in self._nodes:
                self._solve(start, target, mode)

    def _reset(self) -> None:
        self._measurements: dict[tuple[str, Mode], int] = {}
        self._weights = {
            mode: {edge: self._configured(edge, mode) for edge in self.edges} for mode in WEIGHT_OF_MODE
        }
        self._forget_paths()

    def _configured(self, edge: str, mode: Mode) -> float:
        return getattr(self.edges[edge], WEIGHT_OF_MODE[mode])

    def _set_weight(self, edge: str, mode: Mode, weight: float, measurements: int) -> None:
        self._weights[mode][edge] = weight
        self._measurements[edge, mode] = measurements

    def _forget_paths(self) -> None:
        self._solvers: dict[Mode, QSolver] = {}
        self._solved: list[Query] = []
        # The paper's cache serves all the modes; an optimal path is optimal in its own mode only.
        common = LatticeCache() if self.algorithm == "paper" else None
        self._caches = {mode: common or LatticeCache() for mode in WEIGHT_OF_MODE}
        self._forget_answers()

    def _forget_answers(self) -> None:
        self._answers: dict[Query, Route | None] = {}
        self._answer_nodes = 0

    def _remember_answer(self, query: Query, route: Route | None) -> None:
        """Remember the answer to a request, so that a repeat costs one look-up."""
        if self._answer_nodes > MAX_CACHED_NODES:
            self._forget_answers()
        self._answers[query] = route
        self._answer_nodes += len(route.nodes) if route else 1

    def _cached(self, start: str, target: str, mode: Mode) -> Route | None:
        """The best route among the cached paths and their sub-paths, or None."""
        best, weight_of = None, self._weights[mode].__getitem__
        for nodes, edges in self._caches[mode].between(start, target):
            route = Route(nodes, edges, math.fsum(map(weight_of, edges)))
            if self.algorithm == "exact":
                return route
            is_open = all(mode in self.edges[edge].modes for edge in edges)  # another mode may have found it
            if is_open and (best is None or route.cost < best.cost):
                best = route
        return best

    def _arcs(self, mode: Mode) -> list[Arc]:
        """The edges that are open in a mode, with their weights in it."""
        weights = self._weights[mode]
        return [
            (source, target, edge, weights[edge])
            for source, target, edge in self._links
            if edge not in self._blocked and mode in self.edges[edge].modes
        ]

    def _solve(self, start: str, target: str, mode: Mode) -> None:
        """Run the algorithm for one request, and add the paths that it finds to the cache."""
        if self.algorithm == "paper":
            paths = paper.explore(self._arcs(mode), start, target)
        else:
            if mode not in self._solvers:
                self._solvers[mode] = QSolver(self._arcs(mode))
            paths = [path] if (path := self._solvers[mode].solve(start, target)) else []
        if not paths:
            return
        if self._caches[mode].size > MAX_CACHED_NODES:
            self._forget_paths()
        if self.algorithm == "paper":
            self._forget_answers()  # the new routes may improve on earlier answers
        self._solved.append((start, target, mode))
        for path in paths:
            self._caches[mode].add(path)


def _by_source(nodes: Collection[str], edges: dict[str, Edge]) -> list[tuple[str, str, str]]:
    """Source, target and id of each edge. This order decides between routes of equal cost."""
    leaving: dict[str, dict[str, list[str]]] = {node: {} for node in nodes}
    for key, edge in edges.items():
        leaving[edge.source].setdefault(edge.target, []).append(key)
    return [
        (source, target, key) for source in nodes for target, keys in leaving[source].items() for key in keys
    ]


def _check_name(name: str, known: Collection[str], kind: str) -> None:
    """Raise an InputError, with the choices or the near misses, if the name is not known."""
    if name in known:
        return
    if len(known) <= 20:
        raise InputError(f"no {kind} is named {name!r}; choose from {', '.join(known) or 'none'}")
    close = difflib.get_close_matches(str(name), known)
    raise InputError(
        f"no {kind} is named {name!r}" + (f"; did you mean {' or '.join(close)}?" if close else "")
    )
