import pytest

from smr_edge.core.findings import Anomaly, Detection, Fact
from support.kiln import Kiln, Loop, kiln_config


@pytest.fixture
def loop(tmp_path):
    return Loop(kiln_config(tmp_path, {"supervision": {"target": "high"}}), Kiln(heat=100))


def test_a_hold_ends_by_itself_when_its_cause_clears(loop):
    loop.ask("target", "low")
    loop.run(5)
    loop.kiln.lost = {0}
    held = loop.run(10)
    assert (held.state, loop.run(20).setpoints) == ("hold", held.setpoints)
    loop.kiln.lost = set()
    assert loop.run(120).plan.path == ("low",)


def test_a_hold_that_never_clears_runs_back_blind_then_shuts_down(loop):
    loop.run(2)
    loop.kiln.lost = {0, 1, 2}
    loop.run(150)
    assert loop.kiln.setpoints == (20, 1)
    loop.run(150)
    assert loop.events("state") == ["steady", "hold", "run_back", "shutdown"]
    assert loop.kiln.setpoints == (0, 0)


def test_a_run_back_dwells_returns_once_and_then_stays_down(loop):
    for _ in range(600):
        loop.kiln.smoke = 70 if loop.kiln.heat > 90 else 0
        loop.cycle()
    assert loop.events("state").count("run_back") == 2
    assert loop.kiln.setpoints[0] == 20
    assert loop.active == ["run_back_limit:plant"]
    demands = [decision.setpoints[0] for decision in loop.decisions[:200]]
    assert demands.count(20) * 0.5 >= 20
    assert loop.ask("reset").accepted
    assert loop.run(20).setpoints[0] > 20


def test_a_run_back_never_raises_a_set_point(tmp_path):
    loop = Loop(kiln_config(tmp_path), Kiln(heat=10))
    loop.kiln.smoke = 70
    assert loop.run(20).state == "run_back"
    assert loop.kiln.setpoints[0] == 10


def test_a_trip_latches_and_a_reset_does_not_restart_the_plant(loop):
    loop.kiln.smoke = 160
    assert loop.run(10.5).setpoints == (0, 0)
    assert not loop.ask("reset").accepted
    loop.kiln.smoke = 0
    assert loop.run(100).state == "shutdown"
    assert not loop.ask("target", "low").accepted
    assert loop.ask("reset").accepted
    assert (loop.run(30).state, loop.kiln.setpoints) == ("steady", (0, 0))
    loop.ask("target", "low")
    assert loop.run(40).plan.path == ("low",)


def test_an_operator_can_hold_and_shut_down(loop):
    loop.ask("target", "low")
    loop.ask("hold", sender="night desk")
    assert "night desk" in loop.run(100).reason
    assert loop.kiln.setpoints[0] > 99
    loop.ask("shutdown")
    assert loop.cycle().setpoints == (0, 0)


def test_a_lone_statistical_alarm_refuses_only_an_increase(loop):
    loop.facts = (Fact("anomaly", "balance", "odd"),)
    loop.ask("target", "mid")
    assert loop.run(60).plan.path == ("mid",)
    loop.ask("target", "high")
    assert loop.run(300).setpoints[0] == 60
    loop.facts = ()
    assert loop.run(70).plan.path == ("high",)


@pytest.mark.parametrize(
    ("part", "method"),
    [
        ("validation", "step"),
        ("detection", "step"),
        ("margins", "step"),
        ("margins", "forbids"),
        ("planner", "route"),
    ],
)
def test_an_exception_in_a_stage_narrows_authority_and_the_scan_goes_on(tmp_path, part, method):
    loop = Loop(kiln_config(tmp_path))
    planner = loop.controller.supervisor.sequencer.router.planner
    setattr(loop.controller.pipeline.stages.get(part, planner), method, lambda *_: 1 / 0)
    loop.ask("target", "high")
    loop.run(20)
    assert any(name.startswith("stage_failed") for name in loop.active)
    assert loop.kiln.setpoints[0] == 20
    assert loop.kiln.beat == 41
    loop.kiln.smoke = 160
    assert loop.run(10.5).setpoints == (0, 0)


def test_a_reset_during_a_hold_does_not_restart_the_plant(loop):
    loop.kiln.smoke = 160
    loop.run(30)
    loop.kiln.smoke, loop.kiln.lost = 0, {0}
    loop.run(5)
    assert loop.ask("reset").accepted
    assert loop.last.state == "hold"
    loop.kiln.lost = set()
    assert loop.run(100).setpoints == (0, 0)


def test_one_missing_read_back_holds_and_cannot_stop_a_shutdown(loop):
    loop.kiln.unread = {1}
    loop.ask("target", "low")
    assert (loop.run(10).state, loop.active) == ("hold", ["stale_input:burner"])
    assert loop.run(120).state == "run_back"
    assert loop.kiln.setpoints == (20, 1)
    assert loop.run(200).state == "shutdown"
    assert loop.kiln.setpoints == (0, 0)


def test_a_set_point_that_moved_unseen_is_not_written_back(loop):
    loop.run(2)
    loop.kiln.remote, loop.kiln.unread = False, {0}
    loop.cycle()
    loop.kiln.setpoints = (20.0, 1.0)
    loop.kiln.remote = True
    loop.run(20)
    assert loop.kiln.setpoints == (20, 1)


def test_losing_the_channel_that_arms_a_limit_does_not_clear_it(tmp_path):
    loop = Loop(
        kiln_config(tmp_path, {"supervision": {"limits": {"smoky": {"when": {"draught": {"min": 1}}}}}})
    )
    loop.kiln.smoke = 70
    loop.run(5)
    loop.kiln.lost = {1}
    assert loop.run(60).state == "run_back"


def test_no_change_of_the_table_releases_a_latch(loop, tmp_path):
    loop.kiln.smoke = 160
    loop.run(11)
    later = Loop(kiln_config(tmp_path, {"supervision": {"consequences": {"trip": {"consequence": "warn"}}}}))
    later.controller.restart(loop.controller.snapshot())
    assert later.run(60).state == "shutdown"


def test_time_switched_off_does_not_clear_an_alarm(loop):
    loop.facts = (Fact("anomaly", "balance", "odd"),)
    loop.run(2)
    loop.facts = ()
    loop.kiln.time_s += 500
    loop.run(2)
    assert loop.active == ["anomaly:balance"]


def test_blaming_a_sensor_cannot_hide_a_limit(loop):
    blame = Detection(anomalies=(Anomaly("model", ("smoke",), 0.0, "sensor", 9.0),))
    loop.controller.pipeline.stages["detection"].detector.step = lambda readings: blame
    loop.kiln.smoke = 70
    assert loop.run(5).state == "run_back"


@pytest.mark.parametrize(("blamed", "state"), [("smoke", "run_back"), ("draught", "shutdown")])
def test_a_margin_that_rests_on_a_blamed_sensor_runs_back_and_goes_no_further(tmp_path, blamed, state):
    loop = Loop(
        kiln_config(
            tmp_path,
            {"margins": {"custom": {"soot": {"expression": "smoke", "at_most": 30, "blocks_edges": False}}}},
        )
    )
    blame = Detection(anomalies=(Anomaly("model", (blamed,), 0.0, "sensor", 9.0),))
    loop.controller.pipeline.stages["detection"].detector.step = lambda readings: blame
    loop.kiln.smoke = 35
    assert loop.run(260).state == state
