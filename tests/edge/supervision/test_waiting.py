"""Nothing waits for ever in silence, and a reply says what will really happen."""

import pytest

from smr_edge.core.findings import Fact
from support.kiln import Kiln, Loop, kiln_config

HOLD = Fact("link_lost", "weather", "no answer")


@pytest.fixture
def loop(tmp_path):
    loop = Loop(kiln_config(tmp_path), Kiln(heat=60))
    loop.run(2)
    return loop


def test_after_a_run_back_with_no_target_the_plant_returns_to_where_it_was(loop):
    loop.kiln.smoke = 70
    assert loop.run(30).setpoints[0] == 20
    loop.kiln.smoke = 0
    assert (loop.run(100).plan.path, loop.kiln.setpoints[0]) == (("mid",), 60)


def test_a_request_to_come_down_is_carried_out_in_an_alarms_hold(loop):
    loop.facts = (HOLD,)
    loop.run(3)
    assert "but" not in loop.ask("target", "low").message
    assert (loop.run(50).state, loop.kiln.setpoints[0]) == ("hold", 20)


def test_a_request_that_cannot_be_carried_out_says_why_at_once(loop):
    loop.facts = (HOLD,)
    loop.run(3)
    assert "an increase is refused while the alarm link_lost:weather" in loop.ask("target", "high").message
    loop.kiln.lost = {0}
    assert "heat has no good reading" in loop.ask("target", "low").message
    assert loop.run(10).setpoints[0] == 60


def test_the_plan_follows_the_target_during_a_hold(loop):
    loop.ask("target", "high")
    loop.run(5)
    loop.ask("hold", sender="desk")
    assert "hold that desk requested" in loop.ask("target", "low").message
    assert (loop.last.plan.path[-1], loop.last.held_by, loop.last.state) == ("low", "desk", "hold")


def test_a_hold_during_a_run_back_does_not_claim_to_hold(loop):
    loop.kiln.smoke = 70
    loop.run(2)
    assert "the run-back goes on" in loop.ask("hold").message


@pytest.mark.parametrize("obstacle", ["hold", "advisory", "permissive"])
def test_whatever_keeps_the_plant_from_its_target_raises_an_alarm_in_the_end(loop, obstacle):
    if obstacle == "permissive":
        loop.facts = (Fact("unknown_condition", "plant", "odd"),)
    else:
        loop.ask(obstacle)
    loop.ask("target", "high")
    alarms = {alarm.name: alarm for alarm in loop.run(610).alarms}
    assert alarms["kept_from_target:high"].priority == "medium"


def test_a_shutdown_that_is_not_written_is_advice_until_control_is_taken(loop):
    loop.ask("advisory")
    loop.run(2)
    assert "NOT being shut down" in loop.ask("shutdown").message
    assert "advice only" in loop.run(5).reason
    assert loop.kiln.setpoints == (60, 1)
    assert "at once set burner to 0, demand to 0" in loop.ask("autonomous").message
    assert loop.run(2).setpoints == loop.kiln.setpoints == (0, 0)
    events = [
        event for decision in loop.decisions for event in decision.events if event.subject == "shutdown"
    ]
    assert [event.advised for event in events if event.kind == "state"] == [True, False]
