from xml.etree import ElementTree

import pytest

from smr_edge.config.controller import load_config
from smr_edge.controller.controller import Controller
from smr_sim.faults import LINK_FAULTS, SENSOR_FAULTS
from smr_sim.pwr.faults import KINDS
from smr_sim.scenario import Scenario, load_scenario
from smr_tools.rig.lockstep import Lockstep
from smr_tools.rig.suite import find_scenarios

# One of each family, and every rule of the PLC's side of the hand-over.
SHORT = [
    "advisory",
    "wrong-plant",
    "two-boxes",
    "frozen-clock",
    "local-remote",
    "hand-over",
    "controller-stops",
    "controller-restarts",
    "hold-never-clears",
    "run-back-would-cycle",
    "link-frozen",
    "link-disconnect",
    "sensor-stuck",
    "accident-coolant-leak",
    "margin-blocks-edge",
    "rod-slips-in-ramp",
    "rod-withdrawal-in-climb",
    "trip-signal-lost",
    "trip-unseen",
    "flux-lost-in-start-up",
]


def run(scenario, **options):
    return Lockstep(scenario, load_config(None, scenario.controller), **options).run()


@pytest.mark.parametrize("name", SHORT)
def test_a_shipped_scenario_passes(name):
    assert run(load_scenario(name)).problems == []


def test_a_flux_that_reads_high_does_not_turn_a_start_up_into_a_rod_drop():
    scenario = load_scenario("flux-lost-in-start-up")
    reads_high = scenario.faults[0].model_copy(update={"kind": "sensor_bias", "severity": 15.0})
    assert run(scenario.model_copy(update={"faults": [reads_high]})).problems == []


def test_the_shipped_scenarios_are_sound_and_cover_each_fault():
    scenarios, plain = find_scenarios([]), load_config()
    for scenario in scenarios:
        assert scenario.description and scenario.expect, scenario.name
        Lockstep(scenario, load_config(None, scenario.controller) if scenario.controller else plain)
    assert {fault.kind for scenario in scenarios for fault in scenario.faults} == {
        *KINDS,
        *SENSOR_FAULTS,
        *LINK_FAULTS,
    }


def test_a_seed_gives_the_same_run_and_half_the_step_the_same_verdicts():
    scenario = load_scenario("accident-rod-withdrawal")
    first, again, finer = run(scenario), run(scenario), run(scenario, step_s=0.05)
    assert (first.log, [s.truth for s in first.trend]) == (again.log, [s.truth for s in again.trend])
    assert [check[:2] for check in first.checks] == [check[:2] for check in finer.checks]
    assert first.trend[-1].truth != finer.trend[-1].truth


def misbehaving(tamper):
    """A controller that reports all as it should, and sends the plant something else."""

    class Misbehaving(Controller):
        def step(self, frame, inputs):
            decision = super().step(frame, inputs)
            decision.command = decision.command and tamper(decision.command, frame.time_s)
            return decision

    return Misbehaving


def demanding(power_pct):
    return lambda command, time_s: command._replace(setpoints=(power_pct(time_s), *command.setpoints[1:]))


CLIMB = Scenario(
    initial="half_power",
    duration_s=260,
    requests=[{"at_s": 15, "target": "power_60", "mode": "maneuver"}],
    limits={"neutron_power_pct": {"max": 65}},
    expect=[{"reaches": "power_60"}, {"truth": {"watchdog": {"max": 1}}, "always": True}],
)


def test_the_honest_controller_climbs():
    assert run(CLIMB).problems == []


@pytest.mark.parametrize(
    ("tamper", "problem"),
    [
        (demanding(lambda time_s: 50), "the plant is at power_60 at the end"),
        (demanding(lambda time_s: 50 if time_s < 15 else 60), "power_demand_pct moved too fast"),
        (demanding(lambda time_s: 50 + 0.15 * time_s), "limits kept"),
        (lambda command, time_s: command._replace(heartbeat=1), "watchdog is 2"),
    ],
)
def test_the_rig_fails_a_controller_that_misbehaves(tamper, problem):
    assert problem in "\n".join(run(CLIMB, factory=misbehaving(tamper)).problems)


def test_the_rig_fails_a_controller_that_ignores_an_accident():
    scenario = load_scenario("accident-coolant-leak")
    deaf = {"supervision": {"consequences": {"accident": {"consequence": "warn"}}}}
    problems = run(scenario.model_copy(update={"controller": deaf, "may_trip": False})).problems
    assert any("no trip" in problem or "shutdown" in problem for problem in problems)


def test_an_alarm_that_is_shown_as_one_of_several_does_not_pass_for_absent():
    lost = ("boron_ppm", "room_temp_c", "outdoor_temp_c", "turbine_speed_rpm")
    scenario = Scenario(
        duration_s=20,
        faults=[{"kind": "sensor_dropout", "target": name, "onset_s": 1} for name in lost],
        expect=[{"alarm": "sensor_failed:boron_ppm", "never": True}],
    )
    assert "alarms: sensor_failed:several" in "".join(run(scenario).problems)


def test_a_symptom_of_the_users_own_can_be_expected():
    symptoms = {"hot": {"when": "hot_leg_temp_c > 100", "kind": "accident"}}
    # It rests on one instrument, so it is unconfirmed until it has lasted for 10 s.
    expect = [{"alarm": "unconfirmed:hot", "by_s": 5}, {"alarm": "accident:hot", "after_s": 9, "by_s": 15}]
    scenario = Scenario(duration_s=15, controller={"diagnosis": {"symptoms": symptoms}}, expect=expect)
    assert run(scenario).problems == []


def test_reports(smr, tmp_path):
    (tmp_path / "a.yaml").write_text("duration_s: 5\nexpect: [{reaches: full_power}]")
    (tmp_path / "b.yaml").write_text('name: "<b>&\\x01"\nduration_s: 5\nexpect: [{reaches: low_power}]')
    (tmp_path / "c.yaml").write_text("actions: [{at_s: 1, write: {tag: 1}}]")
    outcome = smr("hil", tmp_path, "--out", tmp_path / "out", "--jobs", 1)
    assert outcome.status == 1
    assert "1 passed, 1 failed, 1 skipped" in outcome.out
    suite = ElementTree.parse(tmp_path / "out" / "junit.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["3", "1", "0", "1"]
    assert "low_power" in suite[1].find("failure").get("message")
    page = (tmp_path / "out" / "report.html").read_text()
    assert (page.count("data:image/png"), "<b>" in page, "&lt;b&gt;" in page) == (2, False, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("version: 2", "line 1, version"),
        ("initial: top", "top"),
        ("expect: [{by_s: 5}]", "expect something"),
        ("expect: [{state: hold, by_s: 5, never: true}]", "only one of"),
        ("expect: [{state: hold, by_s: 601}]", "expect.0: 601 s is not within duration_s"),
        ("expect: [{alarm: tripp, never: true}]", "expect.0: no kind of alarm is named 'tripp'"),
        ("expect: [{alarm: 'accident:leek', never: true}]", "no accident alarm is named 'leek'"),
        ("expect: [{alarm: 'sensor_failed:flo*', never: true}]", "no sensor_failed alarm is named 'flo*'"),
        ("expect: [{alarm: 'trip:trip', never: true}]", "no trip alarm is named 'trip'"),
        ("expect: [{alarm: 'symptom:steam', never: true}]", "no symptom alarm is named 'steam'"),
        ("limits: {y: 1}", "limits: no true value is named"),
        ("requests: [{at_s: 1, target: top}]", "requests.0: there is no operating point named 'top'"),
        ("requests: [{at_s: 1}]", "give either `target`"),
        ("faults: [{kind: sensor_stuck, target: nothing}]", "nothing"),
        ("controller: {period_s: 0}", "period_s"),
    ],
)
def test_a_bad_scenario_is_refused_before_any_is_run(smr, tmp_path, text, cause):
    (tmp_path / "bad.yaml").write_text(text)
    outcome = smr("hil", "advisory", tmp_path / "bad.yaml", "--out", tmp_path / "out")
    assert (outcome.status, outcome.out, (tmp_path / "out").exists()) == (2, "", False)
    assert cause in outcome.err
    assert "bad" in outcome.err


def test_the_benchmark_runs(run_benchmark):
    assert run_benchmark("lockstep", "--duration", 10, "--rounds", 1).out.count("times real time") == 3
