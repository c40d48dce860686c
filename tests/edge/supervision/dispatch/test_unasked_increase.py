"""No source of targets raises the plant past what a person has allowed."""

import json
import math

from hypothesis import given, settings
from hypothesis import strategies as st

from smr_edge.controller.controller import Controller
from smr_edge.core.decision import ScheduleRow
from smr_edge.core.findings import Fact
from support.dispatch import dispatching, restarted, schedule, set_clock
from support.kiln import Loop


def test_a_schedule_stays_under_what_a_person_allowed(loop):
    loop.run(2)
    schedule(loop, (0, "80"))
    assert (loop.run(30).setpoints[0], loop.active) == (60, ["target_withheld:demand"])
    loop.ask("follow")
    assert (loop.run(40).setpoints[0], loop.active) == (80, [])
    loop.kiln.setpoints = (30.0, 1.0)  # someone at the plant
    assert loop.run(100).setpoints[0] == 30


def test_a_demand_never_starts_the_plant(following):
    loop = following
    loop.ask("target", "off")
    assert loop.run(150).setpoints == (0, 0)
    assert "request one first" in loop.ask("follow").message
    fresh = Loop(loop.controller.config, loop.kiln)
    assert fresh.run(100).setpoints == (0, 0)


def test_no_source_undoes_a_shutdown(following):
    schedule(following, (0, "70"))
    following.ask("shutdown")
    following.run(30)
    assert following.ask("reset").accepted
    assert following.run(200).setpoints == (0, 0)
    assert "target_withheld:demand" in following.active


def test_following_does_not_release_an_old_target(loop):
    loop.ask("target", "high")
    loop.run(60)
    loop.kiln.setpoints = (30.0, 1.0)  # someone at the plant
    loop.run(20)
    loop.ask("schedule", rows=(ScheduleRow(5000, "40"),))
    assert loop.ask("follow").accepted
    assert (loop.run(60).setpoints[0], loop.active) == (30, [])


def test_a_withheld_target_gives_the_present_reason(loop):
    loop.ask("shutdown")
    loop.run(20)
    loop.ask("reset")
    loop.run(2)
    loop.ask("target", "low")
    loop.run(40)
    reply = loop.ask("target", "mid", automatic=True)
    assert reply.message.endswith("it lies above what a person has allowed")


def test_an_edited_graph_does_not_raise_the_plant(loop):
    loop.ask("target", "mid")
    loop.run(5)
    graph = loop.controller.config.graph
    higher = graph.nodes["mid"].model_copy(update={"setpoints": {"demand": 61.5, "burner": 1}})
    restarted(loop, graph=graph.model_copy(update={"nodes": graph.nodes | {"mid": higher}}))
    assert (loop.run(30).setpoints[0], loop.active) == (60, ["target_withheld:mid"])


TARGETS = st.sampled_from(["off", "low", "high", "33", "60.1", "87.5", "12 MW", "30 MW"])
ROWS = st.lists(TARGETS, max_size=4).map(lambda names: tuple(zip(range(0, 160, 40), names, strict=False)))
HAPPENINGS = st.one_of(
    st.tuples(st.sampled_from(["target", "daily"]), TARGETS),
    st.tuples(st.just("schedule"), ROWS),
    st.tuples(st.just("ask"), st.sampled_from(["follow", "follow", "hold", "resume", "shutdown", "reset"])),
    st.tuples(st.just("ask"), st.sampled_from(["advisory", "autonomous"])),
    st.tuples(st.just("wanted"), st.sampled_from([math.nan, 15.0, 45.0, 95.0, 400.0])),
    st.tuples(st.just("smoke"), st.sampled_from([0, 60])),
    st.tuples(st.just("efficiency"), st.sampled_from([0.0, 0.97, 1.0])),
    st.tuples(st.just("lower"), st.sampled_from([0.0, 25.0])),
    st.tuples(st.just("clock"), st.sampled_from([0.0, 100.0, 1e9])),
    st.tuples(st.sampled_from(["restart", "restore"]), st.none()),
)


def happen(loop, what, value, backup):
    """Apply one happening. Returns True if a person allowed more, and False if the plant is to stay down."""
    kiln = loop.kiln
    if what in ("target", "daily"):
        accepted = loop.ask("target", value, automatic=what == "daily").accepted
        return (accepted and what == "target") or None
    if what == "ask":
        return (loop.ask(value).accepted and value == "follow") or None
    if what == "lower" and value < kiln.setpoints[0] - 10:
        kiln.setpoints = (value, float(value > 0))
        return False
    if what == "restore":
        loop.controller = Controller(loop.controller.config, "autonomous")
        loop.controller.restart(backup)
        loop.facts = (Fact("state_lost", "journal", "restored"),)
        loop.cycle()
        loop.facts = ()
        return False
    if what == "restart":
        restarted(loop)
    elif what == "schedule":
        schedule(loop, *value)
    elif what == "clock":
        set_clock(loop, value)
    elif what == "wanted":
        kiln.wanted = lambda time_s: value
    elif what != "lower":
        setattr(kiln, what, value)
    return None


@settings(max_examples=6)
@given(st.lists(st.tuples(HAPPENINGS, st.sampled_from([1, 12, 50])), min_size=6, max_size=12))
def test_only_a_person_raises_the_plant_whatever_happens(tmp_path_factory, history):
    loop = dispatching(tmp_path_factory.mktemp("history"), demand="wanted")
    loop.run(2)
    schedule(loop, (0, "80"), (60, "high"))
    loop.ask("follow")
    backup, ceiling = loop.controller.snapshot(), (100, 1)
    for (what, value), duration_s in history:
        if (allows_more := happen(loop, what, value, backup)) is not None:
            ceiling = (100, 1) if allows_more else loop.kiln.setpoints
        twin = Controller(loop.controller.config, "autonomous")
        twin.restore(json.loads(json.dumps(loop.controller.snapshot())))
        for _ in range(2 * duration_s):
            expected, decision = twin.step(loop.kiln.frame()), loop.cycle()
            for part in ("setpoints", "reason", "plan", "alarms", "events", "dispatch"):
                assert getattr(expected, part) == getattr(decision, part)
            assert not any(name.startswith("stage_failed") for name in loop.active)
            if decision.state == "shutdown" and decision.authority == "autonomous":
                ceiling = (0, 0)
            assert loop.kiln.setpoints[0] <= ceiling[0] + 0.2 and loop.kiln.setpoints[1] <= ceiling[1]
