import os
import signal

import pytest
import yaml

from support import heater_plc as plc

SCENARIO = {
    "initial": "hot",
    "duration_s": 7,
    "faults": [{"kind": "fire", "onset_s": 1, "severity": 0.3}],
    "expect": [
        {"reaches": "hot", "always": True, "until_s": 1},
        {"alarm": "limit:too_hot", "after_s": 1, "within_s": 5},
        {"state": "run_back", "truth": {"demand": 20, "temperature": 50, "fire": {"min": 0.29}}},
    ],
}


@pytest.fixture
def heater():
    return plc.Heater()


@pytest.fixture
def hil(smr, heater, tmp_path):
    def run(scenario, *more):
        for name, content in {"controller": plc.CONFIG, "tags": plc.TAGS, "case": scenario}.items():
            (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(content))
        files = ("--config", tmp_path, "--tags", tmp_path / "tags.yaml", "--out", tmp_path)
        with plc.serving(heater) as url:
            return smr("hil", tmp_path / "case.yaml", "--plant", url, *files, *more)

    return run


def test_a_fault_goes_in_by_tag_and_the_plant_is_handed_back(hil, heater):
    outcome = hil(SCENARIO, "--autonomous")
    assert outcome.status == 0, outcome
    assert [heater.registers[place] for place in (plc.DEMAND, plc.FIRE, plc.CONTROLLER)] == [20, 0, 0]
    assert plc.HEARTBEAT in heater.written


def test_the_plant_is_handed_back_after_a_scenario_that_leaves_the_controller_stopped(hil, heater):
    outcome = hil({"duration_s": 2, "actions": [{"at_s": 1, "do": "stop_controller"}]}, "--autonomous")
    assert (outcome.status, heater.registers[plc.CONTROLLER]) == (0, 0), outcome
    assert plc.HEARTBEAT in heater.written


@pytest.mark.parametrize("way", ["lockstep", "modbus", "opcua"])
def test_the_simulator_is_not_passed_off_as_another_plant(smr, tmp_path, way):
    (tmp_path / "controller.yaml").write_text(yaml.safe_dump(plc.CONFIG))
    (tmp_path / "case.yaml").write_text("duration_s: 2")
    outcome = smr("hil", tmp_path / "case.yaml", "--config", tmp_path, "--plant", way, "--out", tmp_path)
    assert outcome.status == 2
    assert "URL" in outcome.err


def test_a_trip_is_judged_from_the_channels(hil):
    outcome = hil({"duration_s": 3, "actions": [{"at_s": 0.1, "write": {"fire": 1}}]}, "--autonomous")
    assert outcome.status == 1
    assert "expected: no trip; seen: at " in outcome.out


def test_nothing_is_written_without_leave(hil, heater):
    outcome = hil(SCENARIO)
    assert (outcome.status, heater.written) == (2, [])
    assert "--autonomous" in outcome.err


def test_nothing_is_written_to_the_wrong_plant(hil, heater):
    heater.registers[plc.IDENTITY] = 78
    outcome = hil(SCENARIO, "--autonomous")
    assert (outcome.status, heater.written) == (1, [])
    assert "identifies itself as 78" in outcome.out


def test_a_scenario_that_cannot_be_played_is_no_pass(hil, heater):
    outcome = hil({"faults": [{"kind": "rod_drop"}]}, "--autonomous")
    assert (outcome.status, heater.written) == (1, [])
    assert "no tag is mapped to rod_drop" in outcome.out


def test_a_terminated_run_takes_its_fault_out(hil, heater):
    def terminate_once_injected(offset, values):
        plc.Heater.write(heater, offset, values)
        if offset == plc.FIRE and values[0]:
            os.kill(os.getpid(), signal.SIGTERM)

    heater.write = terminate_once_injected
    outcome = hil({"duration_s": 600, "faults": [{"kind": "fire", "severity": 0.1}]}, "--autonomous")
    assert outcome.status == 130
    assert [heater.registers[place] for place in (plc.FIRE, plc.CONTROLLER)] == [0, 0]


def test_a_sped_up_server_is_followed_by_its_clock(hil, heater):
    heater.speed = 10
    handshake = {"clock": {"offset": plc.CLOCK, "type": "uint16"}, "clock_tick_s": 1}
    scenario = {
        "duration_s": 60,
        "faults": [{"kind": "fire", "onset_s": 10, "severity": 0.4}],
        "expect": [{"state": "run_back", "after_s": 10, "by_s": 60}],
    }
    assert "needs a `handshake.clock`" in hil(scenario, "--autonomous", "--speed", 10).err
    patient = {"readback_lag_s": 30, "handshake_timeout_s": 30}
    scenario["controller"] = {"plant": {"handshake": handshake}, "period_s": 1, "guard": patient}
    outcome = hil(scenario, "--autonomous", "--speed", 10)
    assert outcome.status == 0, outcome
