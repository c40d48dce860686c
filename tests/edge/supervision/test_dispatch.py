import itertools
import json
import math
import random
from itertools import pairwise

import networkx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smr_edge.controller.controller import Controller
from smr_edge.core.decision import Inputs, ScheduleRow
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Fact
from support.kiln import KILN, Kiln, Loop, kiln_config

HEAT, DRAUGHT, SMOKE = KILN["plant"]["channels"]
EXTRA = [
    {"name": name, "unit": unit, "low": -500, "high": 500, "address": {"offset": offset, "node": name}}
    for name, unit, offset in [("power", "MW", 30), ("wanted", "%", 32), ("wanted_kw", "kW", 34)]
]
EXTRA[2] |= {"low": -1e6, "high": 1e6}


class Generator(Kiln):
    """Gives 0.4 MW for each per cent of heat, less 3 MW, and receives a demand."""

    def __init__(self, heat=60.0):
        super().__init__(heat)
        self.efficiency, self.wanted = 1.0, lambda time_s: math.nan

    @property
    def power(self):
        return self.efficiency * 0.4 * self.heat - 3

    def frame(self):
        frame, wanted = super().frame(), self.wanted(self.time_s)
        frame.values = np.array([*frame.values, self.power, wanted, 1000 * wanted])
        frame.quality = np.array([*frame.quality, 0, *[math.isnan(wanted)] * 2], np.uint8)
        return frame


def dispatching(folder, heat=60.0, **dispatch):
    section = {"setpoint": "demand", "output": "power", "output_settle_s": 10, **dispatch}
    changes = {"plant": {"channels": [HEAT, DRAUGHT, SMOKE, *EXTRA]}, "dispatch": section}
    return Loop(kiln_config(folder, changes), Generator(heat))


@pytest.fixture
def loop(tmp_path):
    return dispatching(tmp_path)


@pytest.fixture
def following(tmp_path):
    """At 60 %, with a demand of 60 % that a person has allowed it to follow."""
    loop = dispatching(tmp_path, demand="wanted")
    loop.kiln.wanted = lambda time_s: 60.0
    loop.run(12)
    assert loop.ask("follow").accepted
    return loop


def written(loop):
    return [decision.setpoints[0] for decision in loop.decisions]


def turns(values):
    steps = [later - earlier for earlier, later in pairwise(values) if later != earlier]
    return sum(one * other < 0 for one, other in pairwise(steps))


def schedule(loop, *rows):
    return loop.ask("schedule", rows=tuple(ScheduleRow(*row) for row in rows), from_now=True)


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


def test_an_output_is_met_and_kept_as_the_plant_fouls(loop):
    loop.run(2)
    assert loop.ask("target", "30 MWe").accepted
    loop.run(150)
    assert loop.kiln.power == pytest.approx(30, abs=0.15)
    for _ in range(8):
        loop.kiln.efficiency -= 0.01
        loop.run(60)
    assert loop.kiln.power == pytest.approx(30, abs=0.15)
    assert loop.kiln.setpoints[0] == pytest.approx(33 / 0.4 / 0.92, abs=0.4)


def test_a_meter_that_fails_low_does_not_drive_the_plant_up(loop):
    loop.run(2)
    loop.ask("target", "21 MW")
    loop.run(60)
    loop.kiln.efficiency = 0.6
    assert loop.run(200).setpoints[0] == pytest.approx(60, abs=0.5)
    assert loop.active == ["output_missed:power"]


def test_a_scheduled_move_is_half_done_when_it_is_due(loop):
    loop.run(2)
    schedule(loop, (0, "60"), (100, "90"), (300, "10 MW"))
    loop.ask("follow")
    assert loop.run(80).setpoints[0] == 60
    assert loop.last.dispatch.upcoming.target == "90"
    assert loop.run(19).setpoints[0] == pytest.approx(75, abs=2)
    loop.run(400)
    assert loop.kiln.power == pytest.approx(10, abs=0.15)
    assert (loop.events("dispatch"), loop.last.dispatch.source) == (["60", "90", "10 MW"], "schedule")


def test_a_schedule_goes_by_the_wall_clock(loop):
    loop.step(loop.kiln.frame(), Inputs(clock_offset_s=1.8e9))
    loop.ask("schedule", rows=(ScheduleRow(1.8e9 + 5000, "40"),))
    assert loop.run(10).setpoints[0] == 60
    loop.step(loop.kiln.frame(), Inputs(clock_offset_s=1.8e9 + 5000))
    assert loop.run(40).setpoints[0] == 40
    assert "more than a day old" in loop.ask("schedule", rows=(ScheduleRow(1.7e9, "50"),)).message


def test_a_bad_row_leaves_the_old_schedule_in_force(loop):
    schedule(loop, (0, "60"), (50, "40"))
    assert "row 2" in schedule(loop, (0, "30"), (10, "7")).message
    assert "not later" in schedule(loop, (5, "30"), (5, "35")).message
    assert loop.run(100).setpoints[0] == 40


def test_a_schedule_stays_under_what_a_person_allowed(loop):
    loop.run(2)
    schedule(loop, (0, "80"))
    assert (loop.run(30).setpoints[0], loop.active) == (60, ["target_withheld:demand"])
    loop.ask("follow")
    assert (loop.run(40).setpoints[0], loop.active) == (80, [])
    loop.kiln.setpoints = (30.0, 1.0)  # someone at the plant
    assert loop.run(100).setpoints[0] == 30


def test_a_request_comes_before_the_demand_and_the_demand_before_the_schedule(following):
    loop = following
    schedule(loop, (0, "30"))
    loop.kiln.wanted = lambda time_s: 80.0
    assert loop.run(50).setpoints[0] == 80
    assert "comes first" in loop.ask("target", "low", automatic=True).message
    assert "until `smr follow`" in loop.ask("target", "45").message
    assert loop.run(3700).setpoints[0] == 45
    assert loop.active == ["dispatch_overridden:demand"]
    loop.ask("follow")
    assert loop.run(60).setpoints[0] == 80
    loop.kiln.wanted = lambda time_s: math.nan
    assert loop.run(290).setpoints[0] == 80
    assert (loop.run(100).setpoints[0], loop.last.dispatch.source) == (30, "schedule")


def test_a_demand_in_the_outputs_unit(tmp_path):
    loop = dispatching(tmp_path, demand="wanted_kw")
    loop.kiln.wanted = lambda time_s: 12.0
    loop.run(200)
    assert loop.kiln.power == pytest.approx(12, abs=0.15)


def test_a_ramping_demand_is_followed_without_turning_back(following):
    following.kiln.wanted = lambda time_s: min(60 + 0.1 * (time_s - 12), 90)
    following.run(200)
    assert (following.last.setpoints[0], following.active) == (pytest.approx(79, abs=1.5), [])
    assert following.run(150).setpoints[0] == pytest.approx(90, abs=0.5)
    assert turns(written(following)) == 0


@pytest.mark.parametrize(
    ("signal", "most_turns", "cause"),
    [
        (lambda time_s: math.nan, 0, "no good reading"),
        (lambda time_s: 400.0, 0, "far outside"),
        (lambda time_s: random.Random(time_s).gauss(60, 5), 3, "noisy"),
        (lambda time_s: 60 + 10 * math.sin(time_s / 10), 5, "turned more than"),
    ],
)
def test_a_bad_demand_is_an_alarm_and_the_plant_does_not_hunt(following, signal, most_turns, cause):
    following.kiln.wanted = signal
    following.run(1500)
    (alarm,) = [alarm for alarm in following.last.alarms if alarm.active]
    assert alarm.name == "demand_failed:wanted" and cause in alarm.message
    assert turns(written(following)) <= most_turns


def test_a_glitch_or_small_noise_in_the_demand_moves_nothing(following):
    following.kiln.wanted = lambda time_s: 95.0 if 50 < time_s < 53 else random.Random(time_s).gauss(60, 0.15)
    following.run(600)
    assert (set(written(following)), following.active) == ({60}, [])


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


def test_a_restored_controller_goes_on_exactly(following):
    loop = following
    schedule(loop, (0, "25 MW"), (380, "35"))
    loop.kiln.wanted = lambda time_s: 72.5 if time_s < 40 else math.nan
    for duration_s in (3, 12, 100, 240, 30):
        loop.run(duration_s)
        twin = Controller(loop.controller.config, "autonomous")
        twin.restore(json.loads(json.dumps(loop.controller.snapshot())))
        for _ in range(30):
            expected, decision = twin.step(loop.kiln.frame()), loop.cycle()
            assert (expected.setpoints, expected.plan, expected.dispatch) == (
                decision.setpoints,
                decision.plan,
                decision.dispatch,
            )


def restarted(loop, **changes):
    """The same kiln under a controller that was restarted with an edited configuration."""
    saved = json.loads(json.dumps(loop.controller.snapshot()))
    loop.controller = Controller(loop.controller.config.model_copy(update=changes), "autonomous")
    loop.controller.restart(saved)
    return loop


def with_dispatch(loop, **changes):
    return restarted(loop, dispatch=loop.controller.config.dispatch.model_copy(update=changes))


def set_clock(loop, unix_s):
    loop.kiln.apply(loop.step(loop.kiln.frame(), Inputs(clock_offset_s=unix_s - loop.kiln.time_s)).command)
    loop.kiln.advance()


def test_a_frozen_meter_does_not_drive_the_plant_up(loop, monkeypatch):
    loop.run(60)
    monkeypatch.setattr(Generator, "power", 21.0)
    loop.ask("target", "22 MW")
    assert 62 < loop.run(600).setpoints[0] < 66
    assert loop.active == ["output_missed:power"]


def test_a_low_first_reading_of_the_output_is_not_kept(loop):
    loop.kiln.efficiency = 0.13  # 0.12 MW, as just after the breaker has closed
    loop.run(1)
    loop.kiln.efficiency = 1.0
    loop.run(40)
    loop.ask("target", "23 MW")
    loop.run(120)
    assert loop.kiln.power == pytest.approx(23, abs=0.15)
    assert max(written(loop)) < 66


def test_a_demand_that_cannot_be_converted_is_an_alarm(tmp_path, monkeypatch):
    loop = dispatching(tmp_path, demand="wanted_kw")
    loop.kiln.wanted = lambda time_s: 12.0
    monkeypatch.setattr(Generator, "power", 0.0)
    assert (loop.run(130).setpoints[0], loop.active) == (60, ["output_missed:power"])


def test_following_does_not_release_an_old_target(loop):
    loop.ask("target", "high")
    loop.run(60)
    loop.kiln.setpoints = (30.0, 1.0)  # someone at the plant
    loop.run(20)
    loop.ask("schedule", rows=(ScheduleRow(5000, "40"),))
    assert loop.ask("follow").accepted
    assert (loop.run(60).setpoints[0], loop.active) == (30, [])


def test_the_reply_to_follow_names_a_hold(following):
    following.ask("hold", sender="ada")
    assert "until the hold that ada requested is resumed" in following.ask("follow").message


def test_a_withheld_target_gives_the_present_reason(loop):
    loop.ask("shutdown")
    loop.run(20)
    loop.ask("reset")
    loop.run(2)
    loop.ask("target", "low")
    loop.run(40)
    reply = loop.ask("target", "mid", automatic=True)
    assert reply.message.endswith("it lies above what a person has allowed")


def test_a_rows_mode_holds_from_that_row_on(loop):
    loop.run(2)
    loop.ask("schedule", rows=((-50, "50", "stable"), (-20, "60"), (50, "60", "maneuver")))
    assert loop.run(5).plan.mode == "stable"
    assert loop.run(50).plan.mode == "maneuver"


@pytest.mark.parametrize("wrong_unix_s", [100.0, 1.8e9 + 1e7])
def test_a_schedule_waits_while_the_clock_is_wrong(loop, wrong_unix_s):
    set_clock(loop, 1.8e9)
    schedule(loop, (0, "60"), (200, "40"), (9000, "off"))
    loop.run(5)
    set_clock(loop, wrong_unix_s)
    assert (loop.run(60).setpoints, loop.active) == ((60, 1), ["schedule_ignored:demand"])
    set_clock(loop, 1.8e9 + 300)
    assert (loop.run(40).setpoints, loop.active) == ((40, 1), [])


def test_a_dated_schedule_is_refused_while_the_clock_is_not_set(loop):
    reply = loop.ask("schedule", rows=(ScheduleRow(1.8e9, "40"),))
    assert not reply.accepted and "the clock" in reply.message


def test_a_long_schedule_keeps_the_saved_state_small(loop):
    set_clock(loop, 1.8e9 + 0.123456)
    levels = random.Random(1).choices(range(210, 990), k=5000)
    schedule(loop, *[(900 * number, f"{level / 10:g}") for number, level in enumerate(levels)])
    assert len(json.dumps(loop.controller.snapshot())) < 20_000
    upcoming = restarted(loop).run(2).dispatch.upcoming
    assert upcoming == (pytest.approx(1.8e9 + 900.623, abs=1e-3), f"{levels[1] / 10:g}", None)


def test_a_demand_that_was_taken_out_of_the_configuration_is_forgotten(following):
    schedule(following, (0, "40"))
    assert with_dispatch(following, demand=None).run(40).setpoints[0] == 40


def test_a_new_dispatch_section_leaves_a_persons_target_alone(following):
    loop, section = following, following.controller.config.dispatch
    restarted(loop, dispatch=None).ask("target", "low")
    loop.run(60)
    assert restarted(loop, dispatch=section).run(40).setpoints[0] == 20


def test_an_edited_graph_does_not_raise_the_plant(loop):
    loop.ask("target", "mid")
    loop.run(5)
    graph = loop.controller.config.graph
    higher = graph.nodes["mid"].model_copy(update={"setpoints": {"demand": 61.5, "burner": 1}})
    restarted(loop, graph=graph.model_copy(update={"nodes": graph.nodes | {"mid": higher}}))
    assert (loop.run(30).setpoints[0], loop.active) == (60, ["target_withheld:mid"])


def test_a_row_that_the_graph_no_longer_has_is_an_alarm(loop):
    schedule(loop, (0, "60"), (20, "25 MW"))
    assert with_dispatch(loop, output=None).run(40).setpoints[0] == 60
    assert loop.active == ["schedule_ignored:demand"]


def test_a_failing_planner_does_not_stop_the_step(loop):
    schedule(loop, (0, "60"), (100, "low"))
    loop.controller.supervisor.sequencer.router.planner.route = lambda *arguments: 1 / 0
    loop.run(30)
    assert "stage_failed:dispatch" in loop.active
    assert "ZeroDivisionError" in loop.ask("target", "low").message
    loop.ask("shutdown")
    assert loop.run(2).setpoints == (0, 0)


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
