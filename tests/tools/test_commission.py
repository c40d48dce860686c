"""`smr commission`, on a heated tank."""

import json

import numpy as np
import pytest

from smr_edge.config.controller import load_config
from smr_edge.controller.controller import Controller
from smr_edge.tables.options import DEFAULT_OPTIONS
from smr_edge.tables.reader import read_table
from smr_edge.tables.writer import write_chunks
from smr_sim.definition import load_definition
from smr_tools.campaign.comparison import CampaignResult
from smr_tools.commission import closed_loop, sizing, verdict, workflow
from smr_tools.commission.advice import ambiguities, helpful_instruments
from smr_tools.commission.history import read_history
from smr_tools.commission.record import Record, StepOutcome
from smr_tools.commission.runs import faults_of, plan_runs
from smr_tools.commission.signatures import analyse_faults
from smr_tools.commission.verdict import LEAST_RUNS, criteria
from smr_tools.rig.measure import EdgeMeasurement
from smr_tools.sweep.cases import sweep_cases
from smr_tools.sweep.verdicts import SweepResult
from support.tank import write_tank


@pytest.fixture
def tank(tmp_path):
    (tmp_path / "tank").mkdir()
    return write_tank(tmp_path / "tank", step_s=20)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_stopped_commissioning_goes_on_to_a_tested_configuration(smr, tank, tmp_path, monkeypatch):
    # Fixed and small sizes, so that nothing depends on this machine's speed.
    sizes = sizing.Sizes(
        budget_s=2,
        period_s=20,
        epochs=4,
        healthy_run_s=11_200,
        healthy_runs=8,
        labelled_runs_per_class=6,
        runs_per_fault=1,
        closed_loop_cost=sizing.Cost(0.078, 0.0),
    )
    monkeypatch.setattr(sizing, "sizes_for_model", lambda *_: sizes)
    for module in (closed_loop, verdict):
        monkeypatch.setattr(module, "LEAST_RUNS", 5)
    out, before = tmp_path / "out", contents(tank)
    arguments = ("commission", tank, "--out", out, "--jobs", 1)

    def stop(job):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setitem(workflow._STEPS, "estimates", ("Learned estimates", stop))
        assert smr(*arguments).status not in (0, 2)
    trained = contents(out / "models")
    outcome = smr(*arguments)
    assert outcome.status == 0, outcome
    assert "Classifier (done earlier)" in outcome.out and trained.items() <= contents(out / "models").items()
    assert contents(tank) == before

    config, record = load_config(out), json.loads((out / "commission.json").read_text())
    Controller(config)
    assert config.classifier == out / "models/classifier" and set(config.stages) == {"estimates", "forecast"}
    assert config.supervision.accidents == ("fire",)
    # A ramp of 200 s into a lag of 100 s is within 5 K of its end 124 s later. The graph guessed 400 s.
    assert 310 <= config.graph.edges_by_id["off>warm"].time <= 380
    seeds = {result["seed"] for result in record["campaign"]}
    learned = {int(run) for path in out.glob("runs/*/*.parquet") for run in read_table(path).runs()}
    assert len(seeds) == 7 and len(learned) == 35 and not seeds & learned
    assert "tank is fit for autonomous authority" in (out / "report.html").read_text()

    refused = smr(*arguments, "--seed", 1)
    assert refused.status == 2 and "begun with a different --seed" in refused.err


def test_more_minutes_or_a_cheaper_model_give_more_runs(tank):
    definition = load_definition(tank)

    def healthy_runs(minutes, per_plant_s):
        return sizing.sizes_for_model(minutes, 2, 20, definition, sizing.Cost(0, per_plant_s)).healthy_runs

    # 16 % of 20 minutes on two cores is 384 s. A run of 30,000 s costs 3 s, and 2.5 times that in all.
    assert 48 <= healthy_runs(20, 1e-4) <= 51
    assert healthy_runs(20, 1e-4) == pytest.approx(2 * healthy_runs(10, 1e-4), abs=1)
    assert healthy_runs(20, 1.0) == 8  # the least that the trainers need


def test_the_runs_that_a_verdict_needs_are_paid_for_first(tank):
    definition, cost = load_definition(tank), sizing.Cost(1.0, 0.0)
    # Thirty runs, each with 2.3 starts and 185 scans, take 72 s. That leaves 48 s of two minutes, not 58 s.
    assert sizing.least_tests_s(definition, cost, 20) == pytest.approx(71.8, abs=0.1)
    assert sizing.sizes_for_model(2, 1, 20, definition, cost).epochs == int(0.12 * 48.2 / 0.48 / 0.501)


def test_the_reference_plant_is_learned_and_tested_in_all_its_states():
    config, definition = load_config(None), load_definition()
    sizes = sizing.Sizes(
        budget_s=1, period_s=1, epochs=1, healthy_run_s=3000, healthy_runs=96, following_runs=4
    )
    planned = plan_runs(definition, sizes, seed=0)
    healthy, top = planned["healthy"], definition.setpoints_at("full_power")
    assert {mission.initial for mission in healthy} == set(definition.graph.nodes)
    assert 15 <= sum(bool(mission.parameters) for mission in healthy) <= 40
    assert not any(mission.parameters for mission in healthy if mission.initial == "cold_shutdown")
    for mission in planned["start_ups"]:
        assert 0.9 <= mission.parameters["flow_scale"] <= 1.1 and tuple(mission.ramps[-1, 1:6]) == top
    assert [len(mission.faults) for mission in planned["following"]] == [0, 1, 0, 1]
    levels = np.concatenate([mission.ramps[:, 1] for mission in planned["following"]])
    assert levels.min() > 19.99 and levels.max() < 100.01 and len(set(levels.round())) > 15
    assert "outdoor_temp_c" not in workflow.learned_channels(config, definition, None, ())

    cases = sweep_cases(config, definition, seed=1)
    accidents = [case for case in cases if case.part == "accidents"]
    sample = accidents[: closed_loop.sweep_sample(cases, LEAST_RUNS)["accidents"]]
    assert len({tuple(case.scenario.name.split("-")[:2]) for case in sample}) == 2 * 8


def write_history(path, rows=400, **more):
    random = np.random.default_rng(0)
    temp = 50 + 10 * np.sin(np.arange(rows) / 10)
    readings = {name: temp + random.normal(0, 0.2, rows) for name in ("temp", "second_temp")}
    write_chunks(path, [{"time_s": 20.0 * np.arange(rows), **readings, **more}])
    return path


def test_history_alone_gives_an_advisory_configuration_and_says_what_is_left_out(smr, tank, tmp_path):
    (tank / "model.yaml").unlink()
    with (tank / "controller.yaml").open("a") as file:
        file.write("authority: autonomous\n")
    out = tmp_path / "out"
    outcome = smr("commission", tank, "--out", out, "--history", write_history(tmp_path / "history.csv"))
    assert outcome.status == 1 and "NOT fit" in outcome.out
    steps = json.loads((out / "commission.json").read_text())["steps"]
    assert [name for name, step in steps.items() if not step["left_out"]] == ["sizes", "detectors", "history"]
    assert "Left out: the estimates need 2,000 healthy rows" in outcome.out
    config = load_config(out)
    assert config.authority == "advisory" and list(config.diagnosis.models) == ["whole_plant"]


def test_a_history_is_converted_and_its_faults_and_trips_are_not_healthy(tank, tmp_path):
    path = tmp_path / "history.csv"
    path.write_text(
        "time_s,temp,cutout,label\n"
        "0,313.15 K,0,heating\n20,314.15 K,0,leak\n40,315.15 K,1,cold\n60,316.15 K,0,\n"
        "80,317.15 K,0,cold\n"
    )
    history = read_history([path], None, (), load_config(tank), DEFAULT_OPTIONS)
    assert history.columns["temp"] == pytest.approx([40, 41, 42, 43, 44])
    assert history.columns["health"].tolist() == ["healthy", "fault", "", "", "healthy"]
    assert history.faults == ("leak",)
    assert history.columns["run"].tolist() == [-1, -1, -1, -1, -2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--ignore", "tmep"], "no channel named 'tmep'"),
        (["--healthy", "idle"], "need --history"),
        (["--history", "other.csv"], "no column is named like a channel"),
        (["--out", "tank/out"], "which is never changed"),
        (["--out", "."], "was not made by `smr commission`"),
    ],
)
def test_bad_input_is_refused_before_any_writing(smr, tank, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.csv").write_text("time_s,speed\n0,1\n1,2\n")
    before = sorted(tmp_path.rglob("*"))
    outcome = smr("commission", "tank", "--out", "out", *arguments)
    assert outcome.status == 2 and message in outcome.err, outcome
    assert sorted(tmp_path.rglob("*")) == before


ALIKE_MODEL = """
class Tank:
    def step(self, seconds, inputs):
        temp = inputs["demand"] + 20 * inputs["fire"] + 8 * inputs["sun"]
        answer = {"temp": temp, "second_temp": temp - 4 * inputs["draught"], "cutout": 0}
        return answer | {"smoke": inputs["fire"], "wall_mm": 10 - inputs["rust"]}
"""


def test_faults_that_look_alike_are_found_with_the_instrument_that_would_help(tank):
    faults = {"fire": {"accident": True}, "sun": {}, "draught": {}, "rust": {}}
    write_tank(tank, faults=faults, parameters=None, step_s=20)
    (tank / "tank.py").write_text(ALIKE_MODEL)
    definition = load_definition(tank)
    record = Record(inputs={}, faults=analyse_faults(definition, faults_of(definition), jobs=1))
    fire = record.faults.signatures[0]
    assert {change.channel: change.amount for change in fire.changes} == pytest.approx(
        {"temp": 10, "second_temp": 10}
    )
    assert {pair[:2] for pair in ambiguities(record, {})} == {
        ("fire", "sun"),
        ("draught", "a failure of second_temp"),
        ("rust", "a healthy plant"),
    }
    assert dict(helpful_instruments(record, {})) == {
        "a new one for smoke": ["tell fire from sun"],
        "a new one for wall_mm": ["show rust"],
        "a second one for second_temp": ["confirm draught"],
    }


PASSED_RUN, PASSED_CASE = CampaignResult(1, "accident", 1, True), SweepResult("a", "sensors", "passed", "", 1)


@pytest.mark.parametrize(
    "change",
    [
        {"campaign": [PASSED_RUN] * 99 + [CampaignResult(2, "accident", 1, True, problems=["unsafe"])]},
        {"campaign": [PASSED_RUN] * (LEAST_RUNS - 1)},
        {"sweep": [PASSED_CASE] * 99 + [SweepResult("b", "sensors", "failed", "", 1)]},
        {"sweep": [PASSED_CASE] * (LEAST_RUNS - 1)},
        {"edges": [EdgeMeasurement("warm>hot", {}, "did not arrive")]},
        {"false_fault_runs": 1},
        {"history_alarms": {"estimates": 1}},
    ],
)
def test_any_one_shortfall_makes_it_unfit(tank, change):
    config = load_config(tank)
    passing = Record(
        inputs={},
        steps=dict.fromkeys(workflow._STEPS, StepOutcome(lines=[], seconds=0)),
        edges=[EdgeMeasurement("warm>hot", {"time": 200})],
        sweep=[PASSED_CASE] * LEAST_RUNS,
        campaign=[PASSED_RUN] * LEAST_RUNS,
    )
    assert all(criterion.met for criterion in criteria(config, passing))
    assert sum(not criterion.met for criterion in criteria(config, passing.model_copy(update=change))) == 1
