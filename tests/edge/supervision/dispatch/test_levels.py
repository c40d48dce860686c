"""Targets that are levels between the named operating points."""

import itertools

import networkx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smr_edge.core.errors import InputError
from support.dispatch import (
    dispatching,
    turns,
    written,
)
from support.kiln import KILN, Kiln, Loop, kiln_config


def test_a_small_change_is_one_short_ramp_and_the_plant_rests_there(loop):
    assert loop.ask("target", "63").accepted
    assert (loop.last.plan.path, loop.last.plan.edges) == (("mid", "63"), ("mid>high",))
    loop.run(100)
    assert (loop.last.state, loop.last.reason, loop.kiln.setpoints, loop.active) == (
        "steady",
        "at 63",
        (63, 1),
        [],
    )
    loop.ask("target", "61.5")
    assert loop.last.plan.edges == ("high>mid",)
    assert loop.run(20).setpoints[0] == 61.5
    assert (max(written(loop)), turns(written(loop))) == (63, 1)


@pytest.mark.parametrize(("blocked", "path"), [((), ("low", "mid")), (("low>mid",), ("low", "high", "mid"))])
def test_a_cheaper_route_past_the_target_is_taken_only_if_no_direct_one_is_open(tmp_path, blocked, path):
    edges = [
        edge | {"energy": 50 if (edge["from"], edge["to"]) == ("low", "mid") else 1}
        for edge in KILN["graph"]["edges"]
    ]
    changes = {"graph": {"edges": edges}, "dispatch": {"setpoint": "demand"}}
    loop = Loop(kiln_config(tmp_path, changes), Kiln(heat=20))
    for edge in blocked:
        loop.ask("block", edge)
    loop.ask("target", "mid", "economic")
    assert loop.last.plan.path == path
    loop.run(5)
    loop.ask("target", "mid", "economic")  # it plans again, in mid-ramp
    assert (loop.run(200).setpoints[0], max(written(loop))) == (60, 100 if blocked else 60)


@given(start=st.integers(21, 99), goal=st.integers(21, 99), mode=st.sampled_from(["economic", "maneuver"]))
def test_the_route_to_a_level_is_the_cheapest_one_that_never_turns_back(tmp_path_factory, start, goal, mode):
    loop = dispatching(tmp_path_factory.mktemp("levels"), start)
    loop.ask("target", str(goal), mode)
    graph, weight = loop.controller.config.graph, "energy" if mode == "economic" else "time"
    # An edge is joined at the start or at its own source, and left at the goal or at its own target.
    network = networkx.MultiDiGraph()
    network.add_nodes_from([start, goal])
    for edge in graph.edges[2:]:
        first, last = (graph.nodes[end].setpoints["demand"] for end in (edge.source, edge.target))
        for one, other in itertools.product((first, start), (last, goal)):
            shares = [(level - first) / (last - first) for level in (one, other)]
            if 0 <= shares[0] < shares[1] <= 1 and (goal != 60 or other == last):
                network.add_edge(one, other, weight=(shares[1] - shares[0]) * getattr(edge, weight))
    cost = loop.last.plan.cost
    if goal != 60 and start != goal:  # 60 is a named point, which is reached at the end of an edge
        between = [level for level in network if min(start, goal) <= level <= max(start, goal)]
        assert cost == pytest.approx(networkx.dijkstra_path_length(network.subgraph(between), start, goal))
    assert loop.run(130).setpoints[0] == goal
    assert goal == 60 or turns(written(loop)) == 0


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("10", "levels go from 20 to 100"),
        ("101", "no edge"),
        ("5 K", "% or MW"),
        ("90 MW", "out of reach"),
        ("nan", "no operating point"),
    ],
)
def test_a_target_that_cannot_be_met_is_refused(loop, target, cause):
    loop.run(2)
    reply = loop.ask("target", target)
    assert not reply.accepted and cause in reply.message
    assert loop.run(5).plan.target is None


def test_a_number_needs_the_section_and_the_section_needs_levels(tmp_path):
    assert "needs the section `dispatch`" in Loop(kiln_config(tmp_path)).ask("target", "63").message
    with pytest.raises(InputError, match="not discrete"):
        kiln_config(tmp_path, {"dispatch": {"setpoint": "burner"}})
    with pytest.raises(InputError, match="'MW' does not convert to %"):
        dispatching(tmp_path, output=None, demand="power")


def test_margins_judge_the_level_and_not_the_end_of_its_edge(loop):
    margins = loop.controller.pipeline.stages["margins"]
    margins.forbids = lambda node: "too hot" if node.setpoints["demand"] > 80 else None
    loop.ask("target", "78")
    assert loop.run(40).reason == "at 78"
    assert "too hot" in loop.ask("target", "82").message
    assert (loop.run(20).setpoints[0], loop.active) == (78, ["no_route:demand"])


def test_a_blocked_edge_is_not_used_for_a_level(loop):
    for edge in ("mid>high", "low>high:fast"):
        loop.ask("block", edge)
    assert "no open route" in loop.ask("target", "70").message
    assert loop.run(20).setpoints[0] == 60


def test_it_returns_to_its_level_after_a_run_back(tmp_path):
    loop = dispatching(tmp_path, 71)
    loop.run(2)
    loop.kiln.smoke = 60
    assert loop.run(40).setpoints[0] == 20
    loop.kiln.smoke = 0
    assert loop.run(120).setpoints[0] == 71
