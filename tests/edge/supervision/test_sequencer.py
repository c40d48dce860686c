import json
from itertools import pairwise

import pytest

from smr_edge.controller.controller import Controller
from smr_edge.core.decision import Request
from smr_edge.core.findings import Anomaly, Detection, Fact, Recognition
from support.kiln import KILN, Kiln, Loop, kiln_config, recognise_with


@pytest.fixture
def loop(tmp_path):
    return Loop(kiln_config(tmp_path))


def test_without_a_target_the_plant_stays_where_it_was_found(tmp_path):
    loop = Loop(kiln_config(tmp_path), Kiln(heat=43))
    assert loop.run(30).state == "steady"
    assert {decision.setpoints for decision in loop.decisions} == {(43, 1)}


@pytest.mark.parametrize(("mode", "arrivals"), [("economic", ["mid", "high"]), ("maneuver", ["high"])])
def test_the_mode_picks_the_route(loop, mode, arrivals):
    assert loop.ask("target", "high", mode).accepted
    assert loop.run(120).state == "steady"
    assert loop.events("arrival") == arrivals
    assert loop.kiln.heat == pytest.approx(100)


def test_a_change_of_mode_takes_effect_in_mid_ramp(loop):
    loop.ask("target", "high", "economic")
    loop.run(10)
    loop.ask("target", "high", "maneuver")
    assert loop.last.plan.edges == ("low>high:fast",)
    assert loop.last.plan.cost == pytest.approx(45 * (100 - 30.5) / 80)
    assert loop.run(45).plan.path == ("high",)


def test_a_change_of_target_turns_back_in_mid_ramp(loop):
    loop.ask("target", "high")
    loop.run(20)
    loop.ask("target", "low")
    loop.run(40)
    assert loop.events("arrival") == ["low"]
    assert max(decision.setpoints[0] for decision in loop.decisions) < 42


@pytest.mark.parametrize("heat", [21.1, 21.9])
def test_a_target_that_a_ramp_is_passing_is_reached_exactly(tmp_path, heat):
    loop = Loop(kiln_config(tmp_path), Kiln(heat=heat))
    loop.ask("target", "high", "maneuver")
    while loop.kiln.setpoints[0] < 59.5:
        loop.cycle()
    assert 0 < abs(loop.kiln.setpoints[0] - 60) < 0.2
    loop.ask("target", "mid")
    assert (loop.run(20).state, loop.kiln.setpoints[0]) == ("steady", 60)


@pytest.mark.parametrize("interruption", ["restart", "lost read-back", "hold"])
def test_a_ramp_that_is_interrupted_just_short_of_its_end_is_finished(tmp_path, interruption):
    loop = Loop(kiln_config(tmp_path), Kiln(heat=42.9))
    loop.ask("target", "mid", "maneuver")
    while loop.kiln.setpoints[0] < 59.5:
        loop.cycle()
    assert loop.kiln.setpoints[0] == pytest.approx(59.9)
    if interruption == "restart":
        loop.controller.restart(loop.controller.snapshot())
    elif interruption == "hold":
        loop.ask("hold")
        loop.run(5)
        loop.ask("resume")
    else:
        loop.kiln.unread = {0}
        loop.run(10)
        loop.kiln.unread = set()
    assert (loop.run(60).state, loop.kiln.setpoints[0]) == ("steady", 60)


def heat_to_mid_with_errors(tmp_path, errors):
    """Ask for `mid`, and then add each error in turn to the heat that is read."""
    loop = Loop(kiln_config(tmp_path), Kiln(heat=59))
    loop.ask("target", "mid")
    for error in errors:
        loop.kiln.heat = 60 + error
        loop.cycle()
    return loop


def test_a_noisy_reading_does_not_keep_the_plant_from_arriving(tmp_path):
    # The band is 2 either way, and no two readings in a row are within it.
    assert heat_to_mid_with_errors(tmp_path, [0, 3, 0, -3] * 5).events("arrival") == ["mid"]


@pytest.mark.parametrize("errors", [[0] + [3] * 40, [0, 30, 30, 30] * 10, [3, -3] * 20])
def test_a_plant_that_only_touches_or_straddles_its_band_has_not_arrived(tmp_path, errors):
    assert heat_to_mid_with_errors(tmp_path, errors).events("arrival") == []


def test_a_set_point_that_was_found_close_to_the_target_is_left_alone(tmp_path):
    loop = Loop(kiln_config(tmp_path), Kiln(heat=59.9))
    loop.ask("target", "mid")
    assert (loop.run(20).state, loop.kiln.setpoints[0]) == ("steady", 59.9)


def test_a_controller_that_starts_in_mid_ramp_takes_over_without_a_bump(tmp_path):
    loop = Loop(kiln_config(tmp_path), Kiln(heat=43))
    loop.ask("target", "high")
    loop.run(90)
    demands = [43] + [decision.setpoints[0] for decision in loop.decisions]
    assert max(abs(after - before) for before, after in pairwise(demands)) <= 1
    assert demands[-1] == 100


@pytest.mark.parametrize("seen", [Recognition("cold", 1.0, False), Recognition("lit", 0.3, True)])
def test_no_transition_starts_while_condition_and_measurements_disagree(tmp_path, seen):
    loop = Loop(kiln_config(tmp_path), Kiln(heat=60))
    recognise_with(loop.controller, lambda: seen)
    loop.ask("target", "low")
    loop.run(70)
    assert loop.kiln.setpoints == (60, 1)
    assert "unlocated:plant" in loop.active
    seen = Recognition("lit", 1.0, False)
    assert loop.run(60).plan.location == "low"


def test_a_ramp_waits_for_its_permissive(loop):
    loop.kiln.draught = 0.8
    loop.ask("target", "mid")
    assert "draught must be at least 1" in loop.run(20).reason
    assert loop.kiln.setpoints[0] == 20
    loop.kiln.draught = 5
    assert loop.run(50).plan.path == ("mid",)


def test_a_step_that_overruns_its_time_is_blocked_and_the_plant_stops_short(loop):
    loop.kiln.ceiling = 80
    loop.ask("target", "high")
    loop.run(400)
    assert set(dict(loop.last.plan.blocked)) == {"mid>high", "low>high:fast"}
    assert {"step_failed:mid>high", "no_route:high"} <= set(loop.active)
    assert loop.last.plan.path == ("mid",)
    loop.kiln.ceiling = 200
    assert loop.run(3700).plan.path == ("high",)


def test_a_blocked_edge_is_routed_around(loop):
    assert loop.ask("block", "mid>high").accepted
    loop.ask("target", "high")
    assert loop.last.plan.edges == ("low>high:fast",)
    assert loop.ask("unblock", "mid>high").accepted
    assert loop.last.plan.edges == ("low>mid", "mid>high")


def test_a_margin_stops_the_plant_at_the_highest_safe_point(loop):
    loop.controller.pipeline.stages["margins"].monitor.forbids = lambda node: (
        "too hot" if node.setpoints["demand"] > 70 else None
    )
    loop.ask("target", "high", "maneuver")
    assert loop.run(80).plan.path == ("mid",)
    assert dict(loop.last.plan.blocked) == {"mid>high": "too hot", "low>high:fast": "too hot"}
    assert not loop.ask("unblock", "mid>high").accepted


def test_only_an_undisturbed_transition_teaches_its_cost(loop):
    sequencer = loop.controller.supervisor.sequencer
    loop.ask("target", "mid")
    loop.run(60)
    edge, costs = sequencer.last_measured
    assert edge == "low>mid"
    assert costs["time"] == pytest.approx(42, abs=1.5)
    assert costs["energy"] == pytest.approx((40 * 40 + 2 * 60) / 3600, rel=0.05)
    assert sequencer.router.planner.weight("low>mid", "maneuver") < 45
    loop.ask("target", "high")
    loop.ask("hold")
    loop.ask("resume")
    assert loop.run(60).plan.path == ("high",)
    assert sequencer.router.planner.weight("mid>high", "maneuver") == 45


@pytest.mark.parametrize("action", ["target", "block", "acknowledge", "resume", "dance"])
def test_a_request_that_makes_no_sense_is_refused(loop, action):
    assert not loop.ask(action, "nowhere").accepted


def test_a_restored_controller_continues_exactly(tmp_path):
    config = kiln_config(tmp_path)
    straight, reborn = Loop(config), Loop(config)
    for loop in (straight, reborn):
        for cycle in range(400):
            loop.kiln.smoke = 70 if 100 < cycle < 130 else 0
            loop.facts = (Fact("link_lost", "plc", "gone"),) if 30 < cycle < 40 else ()
            loop.cycle(*[Request("target", "high")] * (cycle == 3))
            if loop is reborn:
                state = json.loads(json.dumps(loop.controller.snapshot()))
                loop.controller = Controller(config, "autonomous")
                loop.controller.restore(state)
    assert {"hold", "run_back", "transition"} <= set(straight.events("state"))
    for one, other in zip(straight.decisions, reborn.decisions, strict=True):
        assert (one.command, one.reason, one.plan, one.alarms) == (
            other.command,
            other.reason,
            other.plan,
            other.alarms,
        )


def test_an_edge_that_keeps_failing_stays_blocked(tmp_path):
    loop = Loop(kiln_config(tmp_path, {"supervision": {"failed_edge_retry_s": 300}}), Kiln(heat=60))
    loop.ask("block", "low>high:fast")
    loop.kiln.ceiling = 80
    loop.ask("target", "high")
    loop.run(3000)
    assert loop.events("alarm").count("step_failed:mid>high") == 3
    assert loop.last.plan.path == ("mid",)


def test_a_plant_that_strays_from_its_point_is_reported(loop):
    loop.run(5)
    loop.kiln.ceiling = 5
    loop.run(70)
    assert loop.active == ["unlocated:plant"]


def test_rounding_in_a_set_point_that_stays_does_not_block_a_reduction(tmp_path):
    analogue = KILN["plant"]["setpoints"][1] | {"discrete": False, "rate_per_s": 1}
    config = kiln_config(tmp_path, {"plant": {"setpoints": [KILN["plant"]["setpoints"][0], analogue]}})
    loop = Loop(config, Kiln(heat=60))
    loop.kiln.setpoints, loop.facts = (60.0, 0.9999999), (Fact("anomaly", "balance", "odd"),)
    loop.ask("target", "low")
    assert loop.run(60).plan.path == ("low",)


def test_a_course_on_edges_that_are_gone_is_planned_afresh(loop, tmp_path):
    loop.ask("target", "high")
    loop.run(10)
    renamed = [edge | {"name": f"new{index}"} for index, edge in enumerate(KILN["graph"]["edges"])]
    later = Loop(kiln_config(tmp_path, {"graph": {"edges": renamed}}), loop.kiln)
    later.controller.restore(loop.controller.snapshot())
    assert later.run(100).plan.path == ("high",)
    assert later.events("alarm") == []


def blaming_the_thermometer(loop):
    blamed = Detection((), (Anomaly("model", ("heat",), 0.0, "sensor", 2.0, ("heat",)),))
    loop.controller.pipeline.stages["detection"].detector.step = lambda readings: blamed


def test_a_ramp_ends_in_its_usual_time_if_the_sensor_that_shows_arrival_has_failed(loop):
    loop.run(1)
    blaming_the_thermometer(loop)
    loop.kiln.ceiling = 5  # which the reading follows, far outside every band
    loop.run(5)
    loop.ask("target", "mid")
    assert loop.run(45).plan.edges == ("low>mid",)
    assert (loop.run(5).plan.path, loop.active) == (("mid",), ["sensor_anomaly:model"])


def test_a_failed_sensor_excuses_no_arrival_after_a_switch(tmp_path):
    loop = Loop(kiln_config(tmp_path), Kiln(heat=0))
    blaming_the_thermometer(loop)
    loop.kiln.ceiling = 0
    loop.ask("target", "low")
    loop.run(125)
    assert loop.events("arrival") == [] and "step_failed:off>low" in loop.active


def test_a_plant_that_has_strayed_from_its_set_points_is_not_said_to_be_there(loop):
    loop.run(5)
    loop.kiln.ceiling = 10
    assert loop.run(10).reason.startswith("the set points are those of low, but the plant is not there: heat")
