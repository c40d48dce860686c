import pytest

from smr_edge.core.findings import Fact
from support.kiln import Kiln, Loop, kiln_config

LINK = Fact("link_lost", "plc", "no answer")


@pytest.fixture
def loop(tmp_path):
    return Loop(kiln_config(tmp_path), Kiln(heat=60))


def test_a_fact_shorter_than_its_delay_raises_nothing(loop):
    for _ in range(5):
        loop.facts = (LINK,)
        loop.run(1)
        loop.facts = ()
        loop.cycle()
    assert loop.events("alarm") == []


def test_a_limit_clears_only_past_its_deadband(loop):
    for smoke, active in [(49, []), (51, ["smoky:smoky"]), (45, ["smoky:smoky"]), (39, [])]:
        loop.kiln.smoke = smoke
        loop.run(5)
        assert loop.active == active


def test_a_cleared_alarm_stays_listed_until_acknowledged(loop):
    loop.facts = (LINK,)
    loop.run(3)
    loop.facts = ()
    (alarm,) = loop.run(20).alarms
    assert (alarm.active, alarm.acknowledged, alarm.priority) == (False, False, "high")
    assert loop.ask("acknowledge", alarm.name).accepted
    assert loop.last.alarms == ()


def test_shelving_is_timed_and_keeps_the_consequence(loop):
    loop.facts = (LINK,)
    loop.run(3)
    assert not loop.ask("shelve", "link_lost:plc", duration_s=1e9).accepted
    assert loop.ask("shelve", "link_lost:plc", duration_s=10).accepted
    assert loop.run(5).alarms[0].shelved_until_s is not None
    assert loop.last.state == "hold"
    assert loop.run(6).alarms[0].shelved_until_s is None


def test_the_first_cause_is_marked_and_echoes_are_suppressed(loop):
    loop.facts = (Fact("anomaly", "mass", "leak"),)
    loop.run(3)
    loop.kiln.smoke = 160
    loop.facts += tuple(Fact("sensor_failed", f"c{index}", "bad") for index in range(38))
    alarms = loop.run(10).alarms
    assert {alarm.name for alarm in alarms} == {"trip:fire", "smoky:smoky", "anomaly:mass"}
    assert [alarm.name for alarm in alarms if alarm.first_out] == ["trip:fire"]


@pytest.mark.parametrize(("lingers_s", "listed"), [(1, 1), (30, 2)])
def test_an_echo_that_ends_with_its_cause_leaves_nothing_to_acknowledge(loop, lingers_s, listed):
    loop.facts, loop.kiln.lost = (LINK,), {0}
    loop.run(10)
    loop.facts = ()
    loop.run(lingers_s)
    loop.kiln.lost = set()
    assert len(loop.run(20).alarms) == listed


def test_a_flood_of_one_kind_is_one_alarm(loop):
    loop.facts = tuple(Fact("sensor_failed", f"c{index}", "bad") for index in range(38))
    (alarm,) = loop.run(5).alarms
    assert alarm.message.startswith("38 alarms")
    assert loop.ask("acknowledge", alarm.name).accepted
    assert loop.last.alarms[0].acknowledged


def test_a_row_for_one_subject_changes_only_what_it_names(tmp_path):
    rows = {
        "plant": {"devices": {"weather": {"url": "modbus://127.0.0.1:1503"}}},
        "supervision": {"consequences": {"link_lost:weather": {"consequence": "warn"}}},
    }
    loop = Loop(kiln_config(tmp_path, rows))
    loop.facts = (Fact("link_lost", "weather", "no answer"),)
    assert loop.run(5).state == "steady"
    assert loop.last.alarms[0].priority == "high"
    loop.kiln.lost = {0}
    loop.run(5)
    assert loop.active == ["stale_input:heat", "link_lost:weather"]


def test_a_checkpoint_shows_the_same_list_after_a_cleared_alarm_flickers(loop):
    for facts, duration_s in [((LINK,), 3), ((), 20), ((LINK,), 0.5), ((), 2)]:
        loop.facts = facts
        loop.run(duration_s)
    shown = loop.last.alarms
    loop.controller.restore(loop.controller.snapshot())
    assert loop.cycle().alarms == shown


def test_first_out_is_what_stopped_the_plant_and_stays_on_top_until_the_reset(loop):
    loop.facts = (Fact("sensor_failed", "draught", "bad"),)
    loop.ask("hold")
    assert not any(alarm.first_out for alarm in loop.run(360).alarms)
    loop.facts += (Fact("accident", "leak", "a leak"),)
    loop.run(1)
    loop.facts += (Fact("trip", "breaker", "tripped"),)
    loop.run(1)
    loop.facts = ()
    loop.ask("acknowledge")
    first = loop.run(60).alarms[0]
    assert (first.name, first.first_out, loop.last.reason) == ("accident:leak", True, "a leak")
    loop.ask("reset")
    assert not any(alarm.first_out for alarm in loop.last.alarms)


def test_an_expired_shelf_annunciates_again(loop):
    loop.facts = (LINK,)
    loop.run(3)
    loop.ask("acknowledge")
    loop.ask("shelve", "link_lost:plc", duration_s=10)
    assert not loop.run(11).alarms[0].acknowledged
    assert loop.events("alarm") == ["link_lost:plc", "link_lost:plc"]


def test_a_shelf_ends_when_its_alarm_clears_and_hides_no_later_failure(loop):
    loop.facts = (LINK,)
    loop.run(3)
    loop.ask("shelve", "link_lost:plc", duration_s=3600)
    loop.facts = ()
    loop.run(20)
    loop.facts = (LINK,)
    (alarm,) = loop.run(3).alarms
    assert (alarm.active, alarm.shelved_until_s, alarm.acknowledged) == (True, None, False)


def test_a_chattering_alarm_is_logged_once_but_keeps_acting(loop):
    for _ in range(20):
        loop.facts = (LINK,)
        assert loop.run(3).state == "hold"
        loop.facts = ()
        assert loop.run(15).state == "steady"
    assert (len(loop.events("alarm")), len(loop.events("cleared"))) == (4, 3)
    assert loop.last.alarms[0].chattering
    assert not loop.run(600).alarms[0].chattering
    assert len(loop.events("cleared")) == 4


def test_a_lost_link_does_not_clear_a_failed_sensor(loop):
    loop.facts = (Fact("sensor_failed", "draught", "bad", ("draught",)),)
    loop.run(5)
    loop.facts, loop.kiln.lost = (), {1}
    loop.run(40)
    assert loop.events("cleared") == []
    loop.kiln.lost = set()
    loop.run(11)
    assert loop.events("cleared") == ["sensor_failed:draught"]


def test_a_bypass_lifts_one_consequence_for_its_time_and_is_on_record(loop):
    loop.facts = (Fact("unknown_condition", "plant", "odd"),)
    loop.run(6)
    assert "unknown_condition:plant" in loop.ask("target", "high").message
    assert loop.run(10).setpoints[0] == 60
    assert not loop.ask("bypass", "unknown_condition:plant", duration_s=1e9).accepted
    assert loop.ask("bypass", "unknown_condition:plant", duration_s=10, sender="fitter").accepted
    assert "fitter" in loop.last.events[0].message
    assert loop.last.alarms[0].consequence == "warn"
    assert loop.run(30).setpoints[0] == 70
    assert loop.events("alarm") == ["unknown_condition:plant"] * 2


@pytest.mark.parametrize("kind", ["trip", "accident", "unconfirmed", "state_lost", "shutdown_requested"])
def test_what_must_be_dealt_with_cannot_be_bypassed(loop, kind):
    loop.facts = (Fact(kind, "x", "serious"),)
    assert not loop.run(5).alarms[0].may_bypass
    assert not loop.ask("bypass", f"{kind}:x", duration_s=60).accepted
