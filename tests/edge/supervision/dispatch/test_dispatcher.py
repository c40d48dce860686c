"""Which source of targets comes first, also across restarts and edits of the configuration."""

import json
import math

from smr_edge.controller.controller import Controller
from support.dispatch import restarted, schedule, with_dispatch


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


def test_the_reply_to_follow_names_a_hold(following):
    following.ask("hold", sender="ada")
    assert "until the hold that ada requested is resumed" in following.ask("follow").message


def test_a_demand_that_was_taken_out_of_the_configuration_is_forgotten(following):
    schedule(following, (0, "40"))
    assert with_dispatch(following, demand=None).run(40).setpoints[0] == 40


def test_a_new_dispatch_section_leaves_a_persons_target_alone(following):
    loop, section = following, following.controller.config.dispatch
    restarted(loop, dispatch=None).ask("target", "low")
    loop.run(60)
    assert restarted(loop, dispatch=section).run(40).setpoints[0] == 20


def test_a_failing_planner_does_not_stop_the_step(loop):
    schedule(loop, (0, "60"), (100, "low"))
    loop.controller.supervisor.sequencer.router.planner.route = lambda *arguments: 1 / 0
    loop.run(30)
    assert "stage_failed:dispatch" in loop.active
    assert "ZeroDivisionError" in loop.ask("target", "low").message
    loop.ask("shutdown")
    assert loop.run(2).setpoints == (0, 0)
