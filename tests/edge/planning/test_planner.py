import gc
import itertools
import json
import math
import random
import tracemalloc
from fractions import Fraction

import networkx as nx
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from benchmarks.planner import random_graph, ring_graph, task_outcomes
from smr_edge.config.graph import WEIGHT_OF_MODE, GraphConfig
from smr_edge.core.errors import InputError
from smr_edge.planning import planner as planner_module
from smr_edge.planning.exact import CertificateError, QSolver
from smr_edge.planning.planner import Planner

NAMES = "abcdef"
names = st.sampled_from(NAMES)
modes = st.sampled_from(list(WEIGHT_OF_MODE))
weights = st.sampled_from([0, 0, 1, 1, 2, 3, 0.1, 0.2, 0.3, 1e-30, 1e20]) | st.floats(0, 100)


def graph_of(*edges, nodes=NAMES):
    keys = ("from", "to", "time", "energy", "overshoot")
    rows = [dict(zip(keys, (*edge, edge[-1], edge[-1]), strict=False)) for edge in edges]
    return GraphConfig(nodes={name: {} for name in nodes}, edges=rows)


def chain(length):
    return graph_of(*((str(i), str(i + 1), 1) for i in range(length)), nodes=map(str, range(length + 1)))


class AgainstDijkstra(RuleBasedStateMachine):
    @initialize(seed=st.integers(0, 10**6), palette=st.lists(weights, min_size=4, max_size=4))
    def build(self, seed, palette):
        # Few distinct weights make ties; few nodes make parallel edges.
        draw = random.Random(seed)
        count = draw.randint(6, 24)
        edges = [(*draw.choices(NAMES, k=2), *draw.choices([0, 1, *palette], k=3)) for _ in range(count)]
        self.config = graph_of(*edges)
        self.planner, self.twin = Planner(self.config), Planner(self.config)
        self.blocked, self.asked = set(), []

    def pick(self, number):
        """Mostly an edge that a cached answer depends on."""
        routes = [self.planner.route(*query) for query in self.asked if number % 4]
        edges = [edge for route in routes if route for edge in route.edges] or list(self.planner.edges)
        return edges[number % len(edges)]

    @rule(number=st.integers(0, 23))
    def switch(self, number):
        self.toggle(self.pick(number))

    def toggle(self, edge):
        action = "unblock" if edge in self.blocked else "block"
        (self.blocked.add if action == "block" else self.blocked.discard)(edge)
        for planner in (self.planner, self.twin):
            getattr(planner, action)(edge)

    @rule(number=st.integers(0, 23), time=weights, energy=weights, overshoot=weights)
    def learn(self, number, time, energy, overshoot):
        edge = self.pick(number)
        for planner in (self.planner, self.twin):
            planner.learn(edge, time=time, energy=energy, overshoot=overshoot)

    @rule()
    def unblock_all(self):
        while self.blocked:
            self.toggle(min(self.blocked))

    @rule()
    def restart_the_twin(self):
        self.twin = Planner(self.config)
        self.twin.restore(json.loads(json.dumps(self.planner.snapshot())))

    @rule(start=names, mode=modes, order=st.permutations(NAMES))
    def ask(self, start, mode, order):
        self.asked = [(start, target, mode) for target in order]
        for target in order:
            route = self.check(start, target, mode)
            misses = self.planner.misses
            for pair in itertools.combinations(route.nodes if route else (), 2):
                self.check(*pair, mode)
            assert self.planner.misses == misses

    @invariant()
    def no_earlier_answer_is_stale(self):
        for query in self.asked:
            self.check(*query)

    def check(self, start, target, mode):
        reference = nx.MultiDiGraph()
        reference.add_nodes_from(NAMES)
        for key, edge in self.planner.edges.items():
            if key not in self.blocked:
                reference.add_edge(edge.source, edge.target, weight=Fraction(self.planner.weight(key, mode)))
        route = self.planner.route(start, target, mode)
        assert route == self.twin.route(start, target, mode)
        if not nx.has_path(reference, start, target):
            assert route is None
            return None
        best = nx.dijkstra_path_length(reference, start, target)
        assert sum(Fraction(self.planner.weight(key, mode)) for key in route.edges) == best
        assert route.cost == float(best)
        assert (route.nodes[0], route.nodes[-1]) == (start, target)
        assert len(set(route.nodes)) == len(route.nodes)
        followed = [(self.planner.edges[key].source, self.planner.edges[key].target) for key in route.edges]
        assert followed == list(itertools.pairwise(route.nodes))
        assert not self.blocked & set(route.edges)
        return route


TestAgainstDijkstra = AgainstDijkstra.TestCase


def test_a_sub_path_is_optimal_beside_a_weight_that_would_round_it_away():
    planner = Planner(graph_of(("a", "c", 5), ("a", "b", 1), ("b", "c", 1), ("c", "d", 1e20)))
    planner.route("a", "d", "stable")
    assert planner.route("a", "c", "stable").cost == 2
    assert planner.misses == 1


def test_a_tie_goes_to_the_fewest_transitions():
    planner = Planner(graph_of(("a", "b", 0), ("b", "c", 0), ("c", "d", 0), ("a", "e", 0), ("e", "d", 0)))
    assert planner.route("a", "d", "stable").nodes == ("a", "e", "d")


def test_the_certificate_refuses_each_kind_of_wrong_answer():
    solver = QSolver(
        [("a", "b", "ab", 0.0), ("b", "a", "ba", 0.0), ("b", "t", "bt", 5.0), ("a", "t", "at", 9.0)]
    )
    values, policy = solver.iterate("t")
    assert solver.certify("a", "t", values, policy).edges == ("ab", "bt")
    too_low = {"t": 0, "a": 1, "b": 1}  # as a warm start leaves them after a cost has risen
    for wrong_values, wrong_policy, cause in [
        (too_low, {"a": "ab", "b": "ba"}, "loops"),
        (too_low, policy, "do not sum"),
        (values | {"a": values["a"] * 2}, policy, "Bellman"),
        ({"t": 0}, {}, "Bellman"),
        (values, {"a": "bt"}, "breaks off"),
        (values | {"t": 1}, policy, "not zero"),
    ]:
        with pytest.raises(CertificateError, match=cause):
            solver.certify("a", "t", wrong_values, wrong_policy)


def test_memory_is_linear_in_the_length_of_a_path():
    def kept_bytes(length):
        planner = Planner(chain(length))
        gc.collect()  # empties the free lists, whose reuse would go uncounted
        tracemalloc.start()
        planner.route("0", str(length), "stable")
        gc.collect()
        kept = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        assert planner.route("7", str(length - 7), "stable").cost == length - 14
        assert planner.misses == 1
        return kept

    assert kept_bytes(2000) < 6 * kept_bytes(500)


def test_a_full_cache_starts_afresh_and_stays_right(monkeypatch):
    monkeypatch.setattr(planner_module, "MAX_CACHED_NODES", 20)
    planner = Planner(chain(30))
    for target in range(1, 31):
        assert planner.route("0", str(target), "stable").cost == target
    assert len(planner.snapshot()["solved"]) == 1


def test_edge_ids_are_readable_and_unique():
    edge = {"from": "a", "to": "b", "time": 1, "energy": 1, "overshoot": 1}
    config = GraphConfig(nodes={"a": None, "b": {}}, edges=[edge | {"name": "fast"}, edge, edge])
    assert list(Planner(config).edges) == ["a>b:fast", "a>b", "a>b#2"]
    with pytest.raises(ValueError, match="a>b:fast is given twice"):
        GraphConfig(nodes={"a": {}, "b": {}}, edges=2 * [edge | {"name": "fast"}])


def test_learning_moves_the_route_and_skips_what_was_not_measured():
    planner = Planner(graph_of(("a", "b", 10), ("a", "b", 14)))
    assert planner.route("a", "b", "maneuver").edges == ("a>b",)
    planner.learn("a>b", time=20, energy=math.nan, overshoot=-3)
    assert [planner.weight("a>b", mode) for mode in ("maneuver", "economic", "stable")] == [15, 10, 5]
    assert planner.route("a", "b", "maneuver").edges == ("a>b#2",)
    for _ in range(40):
        planner.learn("a>b", time=8)
    assert planner.weight("a>b", "maneuver") == pytest.approx(8, abs=0.01)


def test_an_edited_graph_keeps_only_what_still_applies():
    old = Planner(graph_of(("a", "b", 10), ("b", "c", 10), ("c", "d", 10)))
    for edge in old.edges:
        old.learn(edge, time=20)
    old.block("c>d")
    old.route("a", "c", "maneuver")
    new = Planner(graph_of(("a", "b", 10), ("b", "c", 7), nodes="abc"))
    new.restore(old.snapshot())
    assert (new.route("a", "c", "maneuver").cost, new.blocked) == (15 + 7, set())
    with pytest.raises(InputError, match="version 2"):
        new.restore(old.snapshot() | {"version": 2})


@pytest.mark.parametrize("query", [("x", "a", "stable"), ("a", "x", "stable"), ("a", "a", "x")])
def test_an_unknown_name_is_named(query):
    with pytest.raises(InputError, match="is named 'x'; choose from"):
        Planner(graph_of()).route(*query)


def test_the_papers_three_tasks():
    assert task_outcomes(ring_graph()) == ["miss", "hit", "miss", "hit", "hit"]


def test_the_papers_answers_improve_across_requests():
    # Episodes from a end at c, so the short way from b to d, through c, is not seen at first.
    graph = graph_of(("a", "b", 1), ("b", "d", 9), ("d", "c", 1), ("b", "c", 1), ("c", "d", 1), ("d", "e", 1))
    planner = Planner(graph, "paper")
    planner.route("a", "c", "stable")
    assert planner.route("b", "d", "stable").cost == 9
    planner.route("a", "e", "stable")
    assert (planner.route("b", "d", "stable").cost, planner.misses) == (2, 2)
    planner.block("c>d")
    assert planner.route("b", "d", "stable").cost == 9


def test_a_large_graph_matches_dijkstra():
    planner = Planner(random_graph(300))
    for target, best in nx.single_source_dijkstra_path_length(planner.graph, "1", weight="energy").items():
        assert planner.route("1", target, "economic").cost == pytest.approx(best, rel=1e-12)
