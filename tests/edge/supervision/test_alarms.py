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
    assert [alarm.name for alarm in alarms if alarm.first_out] == ["anomaly:mass"]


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
    rows = {"supervision": {"consequences": {"link_lost:weather": {"consequence": "warn"}}}}
    loop = Loop(kiln_config(tmp_path, rows))
    loop.facts = (Fact("link_lost", "weather", "no answer"),)
    assert loop.run(5).state == "steady"
    assert loop.last.alarms[0].priority == "high"
    loop.kiln.lost = {0}
    loop.run(5)
    assert loop.active == ["link_lost:weather", "stale_input:heat"]


def test_a_checkpoint_shows_the_same_list_after_a_cleared_alarm_flickers(loop):
    for facts, duration_s in [((LINK,), 3), ((), 20), ((LINK,), 0.5), ((), 2)]:
        loop.facts = facts
        loop.run(duration_s)
    shown = loop.last.alarms
    loop.controller.restore(loop.controller.snapshot())
    assert loop.cycle().alarms == shown
