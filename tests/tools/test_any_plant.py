"""The lab's commands on a plant that is a user's own model."""

import csv
import json
import math
from pathlib import Path

import pytest
import yaml

from smr_sim.definition import load_definition
from smr_tools.campaign.draw import draw_scenario
from smr_tools.campaign.runs import run_campaign
from support.tank import FLAWS, write_tank

HEAT_PIPE = Path(__file__).parents[2] / "examples/heat_pipe"


@pytest.fixture
def tank(tmp_path):
    return write_tank(tmp_path)


def test_the_heat_pipe_example_passes_its_scenarios(smr, tmp_path):
    outcome = smr("hil", "--config", HEAT_PIPE, "--out", tmp_path, "--jobs", 1)
    assert outcome.status == 0 and "3 passed" in outcome.out, outcome


def test_a_data_set_has_labels_and_on_request_set_points(smr, tank):
    counts = ("--runs", 4, "--accident-runs", 2, "--period-s", 10, "--jobs", 1)
    assert smr("dataset", "--config", tank, *counts, "--setpoints", "--out", tank / "a.csv").status == 0
    rows = list(csv.DictReader((tank / "a.csv").read_text().splitlines()))
    assert list(rows[0]) == ["run", "time_s", "label", "health", "temp", "second_temp", "cutout", "demand"]
    assert len(rows) == 4 * 150 + 2 * 36
    assert {row["label"] for row in rows if row["health"] == "fault"} - {""} == {"fire"}
    assert any(0 < float(row["demand"]) % 20 < 20 for row in rows if row["health"] == "healthy")


def test_an_edges_time_is_that_of_the_ramp_and_the_lag(smr, tank):
    outcome = smr("measure-graph", "--config", tank, "--edge", "warm>hot")
    # After 100 s of ramp the lag is 20 (1 - 1/e) K behind, and must come within 5 K.
    arrival_s = 100 + 100 * math.log(20 * (1 - math.exp(-1)) / 5)
    assert outcome.status == 0 and -20 <= float(outcome.out.split()[2]) - arrival_s <= 40, outcome


def test_every_campaign_run_has_a_criterion_from_the_plants_own_files(tank):
    for definition in (load_definition(), load_definition(tank)):
        scenarios = [draw_scenario(seed, definition)[1] for seed in range(1, 80)]
        assert all(scenario.expect for scenario in scenarios)
        for scenario in scenarios:
            scenario.check_against(definition)
    assert {fault.kind for scenario in scenarios for fault in scenario.faults} >= {"fire", "stuck"}


def test_a_plant_that_stalls_in_silence_fails_its_run(smr, tank):
    definition = load_definition(tank)
    drawn = (draw_scenario(seed, definition)[1] for seed in range(1, 999))
    scenario = next(each for each in drawn if [fault.kind for fault in each.faults] == ["stuck"])
    silent = {"initial": "off", "requests": [], "duration_s": 100}
    expect = [scenario.expect[0].model_dump(mode="json", exclude_unset=True)]
    expect[0]["any_of"][0]["reaches"] = "hot"
    (tank / "case.yaml").write_text(yaml.safe_dump(silent | {"expect": expect}))
    outcome = smr("hil", tank / "case.yaml", "--config", tank, "--out", tank)
    assert outcome.status == 1 and "expected: either the plant is at hot, or" in outcome.out


def test_a_campaign_survives_a_run_that_crashes(tmp_path):
    lags_s = [load_definition(write_tank(tmp_path)).parameters_for(seed, {})["lag_s"] for seed in (1, 2, 3)]
    parameters = {"lag_s": {"min": 80, "max": 120}, "flaw": {"choices": ["crash"]}}
    write_tank(tmp_path, parameters=parameters | {"flaw_above": max(lags_s) - 1e-6})
    heard = []
    results = list(run_campaign(range(1, 4), tmp_path, {}, tmp_path, 1, lambda *counts: heard.append(counts)))
    assert heard == [(1, 3), (2, 3), (3, 3)]
    assert [result.model_failed for result in results] == [lag_s == max(lags_s) for lag_s in lags_s]
    (crashed,) = (result for result in results if result.problems)
    assert "the model ended its process with signal SIGKILL" in crashed.problems[0]
    assert (tmp_path / f"failures/campaign-{crashed.seed}.yaml").exists()


def test_a_model_that_hangs_is_stopped_and_the_time_is_told(smr, tmp_path):
    write_tank(tmp_path, step_timeout_s=2, parameters={"flaw": {"choices": FLAWS}})
    (tmp_path / "case.yaml").write_text("{duration_s: 100, parameters: {flaw: hang}}")
    outcome = smr("hil", tmp_path / "case.yaml", "--config", tmp_path, "--out", tmp_path)
    assert outcome.status == 1 and "tank.py:Tank: at plant time 20 s, the model hung" in outcome.out


def test_a_served_model_that_crashes_gets_one_message(smr, tank):
    (tank / "case.yaml").write_text("parameters: {flaw: crash}")
    fast = ("--speed", 1000, "--wait", 0.01, "--duration", 100)
    outcome = smr("sim", tank / "case.yaml", "--config", tank, "--modbus-port", 0, "--opcua-port", 0, *fast)
    assert outcome.status == 1 and "opc.tcp" not in outcome.out  # the tank has no OPC UA addresses
    assert "at plant time 20 s, the model ended its process" in outcome.err


def test_a_sweep_finds_the_instrument_that_the_plant_leans_on_alone(smr, tank):
    channels = ("--channel", "second_temp", "--channel", "cutout")
    smr("sweep", "--config", tank, *channels, "--only", "accidents", "--out", tank, "--jobs", 1)
    rows = [json.loads(line) for line in (tank / "sweep.jsonl").read_text().splitlines()[1:]]
    failed = [row["name"] for row in rows if row["verdict"] == "failed"]
    assert len(rows) == 8 and failed and all("second_temp" in name for name in failed), rows
    assert smr("sweep", "--config", tank, "--only", "start-ups", "--out", tank).status == 2


def test_results_of_another_model_are_not_resumed(smr, tank):
    command = ("hil", "--config", tank, "--campaign", 1, "--out", tank)
    assert smr(*command).status == 0
    with (tank / "tank.py").open("a") as source:
        source.write("# changed\n")
    assert "other settings, models or software" in smr(*command).err
