"""The planner beside networkx's Dijkstra and beside the paper's Q-learning, in CPU time."""

import itertools
import random
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from statistics import median

import networkx as nx

from smr_edge.config.graph import GraphConfig
from smr_edge.core.decision import Mode
from smr_edge.core.text import aligned
from smr_edge.planning.planner import Planner

EDGES_PER_NODE = 4
# Ten thousand episodes on a larger graph take many minutes for each request.
PAPER_MAX_NODES = 1000
# The paper's three tasks. The first and the last change mode on the way.
PAPER_TASKS: tuple[tuple[str, str, Mode], ...] = (
    ("1", "5", "maneuver"),
    ("2", "5", "economic"),
    ("4", "2", "stable"),
    ("3", "4", "maneuver"),
    ("4", "5", "economic"),
)

Pair = tuple[str, str]


def _weighted(pairs: Iterable[tuple[int, int]], seed: int) -> GraphConfig:
    generator = random.Random(seed)
    edges = [
        {"from": str(a), "to": str(b)}
        | {w: generator.uniform(1, 10) for w in ("time", "energy", "overshoot")}
        for a, b in pairs
    ]
    return GraphConfig.model_validate({"nodes": {edge["from"]: {} for edge in edges}, "edges": edges})


def random_graph(nodes: int, seed: int = 0) -> GraphConfig:
    """A ring, so that every target is reachable, with random chords. At five nodes it is complete."""
    generator = random.Random(seed)
    pairs = [
        (node + 1, (node + step) % nodes + 1)
        for node in range(nodes)
        for step in (1, *generator.sample(range(2, nodes), min(EDGES_PER_NODE - 1, nodes - 2)))
    ]
    return _weighted(pairs, seed)


def ring_graph(seed: int = 0) -> GraphConfig:
    """Five nodes and twenty edges, as in the paper: two ramps each way between neighbours."""
    neighbours = [(node, node % 5 + 1) for node in range(1, 6)]
    return _weighted(2 * [*neighbours, *((b, a) for a, b in neighbours)], seed)


def task_outcomes(graph: GraphConfig) -> list[str]:
    """For each of the paper's tasks in turn, whether the paper's planner had a cache hit or a miss."""
    planner, outcomes = Planner(graph, "paper"), []
    for task in PAPER_TASKS:
        misses = planner.misses
        planner.route(*task)
        outcomes.append("miss" if planner.misses > misses else "hit")
    return outcomes


def _each_s(function: Callable[[str, str], object], pairs: Sequence[Pair]) -> float:
    started_s = time.process_time()
    for start, target in pairs:
        function(start, target)
    return (time.process_time() - started_s) / len(pairs)


def _exact_round(graph: GraphConfig, requests: Sequence[Pair]) -> dict[str, float]:
    planner = Planner(graph)

    def route(start: str, target: str) -> object:
        return planner.route(start, target, "maneuver")

    # Dijkstra gets a plain digraph, which is its fastest input.
    plain = nx.DiGraph(planner.graph)
    first_s = _each_s(route, requests[:1])
    miss_s = _each_s(route, requests[1:]) * (len(requests) - 1) / max(planner.misses - 1, 1)
    paths = [found.nodes for pair in requests if (found := planner.route(*pair, "maneuver"))]
    inner = sorted({pair for nodes in paths for pair in itertools.combinations(nodes, 2)} - set(requests))
    figures = {
        "first miss after a change": first_s,
        "miss": miss_s,
        "hit, repeated request": _each_s(route, 20 * list(requests)),
        "Dijkstra, the same requests": _each_s(
            lambda a, b: nx.bidirectional_dijkstra(plain, a, b, "time"), requests
        ),
    }
    if inner:
        figures["hit, new sub-path"] = _each_s(route, inner)
        figures["Dijkstra, the same sub-paths"] = _each_s(
            lambda a, b: nx.bidirectional_dijkstra(plain, a, b, "time"), inner
        )
    return figures


def _paper_round(graph: GraphConfig, requests: Sequence[Pair]) -> tuple[float, list[bool], list[bool]]:
    """The time of a miss, and whether each answer was optimal: of the misses, and of hits that followed."""
    exact, generator = Planner(graph), random.Random(2)
    total_s, solved = 0.0, []
    cached: list[bool] = []

    def optimal(planner: Planner, start: str, target: str) -> bool:
        found, best = (each.route(start, target, "maneuver") for each in (planner, exact))
        return bool(found and best and found.cost == best.cost)

    for start, target in requests:
        planner = Planner(graph, "paper")
        total_s += _each_s(partial(planner.route, mode="maneuver"), [(start, target)])
        solved.append(optimal(planner, start, target))
        while planner.misses == 1 and len(cached) < 20 * len(solved):
            verdict = optimal(planner, *generator.sample(list(graph.nodes), 2))
            cached += [verdict] if planner.misses == 1 else []
    return total_s / len(requests), solved, cached


def measure(nodes: int, paper_requests: int, rounds: int = 5) -> Iterator[str]:
    """Time the planners on a random graph of this size. Yields the result's lines."""
    graph, generator = random_graph(nodes), random.Random(1)
    count = min(nodes, 50 if nodes <= PAPER_MAX_NODES else 10)
    names = list(graph.nodes)
    requests = list(dict.fromkeys((a, b) for a, b in (generator.sample(names, 2) for _ in range(count))))
    results = [_exact_round(graph, requests) for _ in range(rounds)]
    took_s = {name: median(result[name] for result in results) for name in results[0]}
    yield f"{nodes:,} nodes, {len(graph.edges):,} edges"
    yield aligned((f"  {name}", f"{seconds * 1e6:,.2f} us") for name, seconds in took_s.items())
    for hit, dijkstra in (("repeated request", "requests"), ("new sub-path", "sub-paths")):
        if f"hit, {hit}" in took_s:
            ratio = took_s[f"Dijkstra, the same {dijkstra}"] / took_s[f"hit, {hit}"]
            yield f"  a hit on a {hit} is {ratio:,.0f} times as fast as Dijkstra"
    if nodes <= PAPER_MAX_NODES and (asked := requests[:paper_requests]):
        paper_s, solved, cached = _paper_round(graph, asked)
        yield f"  the paper's miss takes {paper_s:.3f} s"
        yield f"  optimal: {sum(solved)} of its {len(solved)} misses, {sum(cached)} of its {len(cached)} hits"
        yield f"  a miss is {paper_s / took_s['miss']:,.0f} times as fast as the paper's"
