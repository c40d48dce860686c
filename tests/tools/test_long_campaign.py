"""The long campaign, and the campaigns of missions and accidents, on a user's own model."""

import json
import shutil

import pytest
import yaml

from smr_edge.config.controller import load_config
from smr_edge.core.frame import Command
from smr_sim.definition import load_definition
from smr_sim.scenario import Scenario
from smr_tools.campaign.long.days import DayResult, DayTally
from smr_tools.campaign.long.demand import Demand, draw_demand, requests_for
from smr_tools.campaign.long.draw import Rates, draw_long_scenario
from smr_tools.campaign.long.summary import has_failed, long_summary
from smr_tools.campaign.runs import unit_of_sum
from smr_tools.rig.command_log import CommandLog
from smr_tools.rig.lockstep import Lockstep
from smr_tools.sweep.drawn import draw_accident, draw_mission
from smr_tools.sweep.runs import prepare
from support.tank import write_tank

WATCHDOG = {"hold_after_s": 180, "shutdown_after_s": 900}


@pytest.fixture
def tank(tmp_path):
    return write_tank(tmp_path, step_s=60, watchdog=WATCHDOG)


def long_run(smr, tank, out, days, *options):
    sizes = ("--campaign", 1, "--days", days, "--period-s", 60, "--jobs", 1)
    return smr("hil", "--config", tank, "--out", tank / out, *sizes, *options)


def days_in(folder):
    return [json.loads(line) for line in next(folder.glob("*/days.jsonl")).read_text().splitlines()[1:]]


def test_a_resumed_run_is_the_same_as_one_that_never_stopped(smr, tank):
    options = ("--failure-days", 1e6, "--seed", 31)
    whole = long_run(smr, tank, "whole", 2, *options)
    assert whole.status == 0 and "48 hours in closed loop" in whole.out, whole
    assert [day["restarts"] for day in days_in(tank / "whole")] == [1, 1]
    first = long_run(smr, tank, "parts", 1, *options)
    assert long_run(smr, tank, "parts", 2, "--so-far", *options).out == first.out
    shutil.copytree(tank / "parts", tank / "damaged")
    assert long_run(smr, tank, "parts", 2, *options).out == whole.out
    assert days_in(tank / "parts") == days_in(tank / "whole")

    (tank / "damaged/plant-31/day-001.json.gz").write_text("cut")
    refused = long_run(smr, tank, "damaged", 2, *options)
    assert refused.status == 2 and "day-001.json.gz: is missing or damaged" in refused.err
    assert "other settings" in long_run(smr, tank, "parts", 2, "--seed", 31).err


def test_a_stopped_plant_delivers_nothing_in_the_days_that_are_left(smr, tank):
    config = yaml.safe_load((tank / "controller.yaml").read_text())
    config["supervision"]["limits"]["fire"]["max"] = 55  # below the point `hot`
    (tank / "controller.yaml").write_text(yaml.safe_dump(config))
    outcome = long_run(smr, tank, "out", 3, "--failure-days", 1e6)
    assert outcome.status == 1 and "shutdowns of a healthy plant: 1" in outcome.out
    assert "1 plant failed" in outcome.err and "    accident:fire: 1" in outcome.out
    first, _, last = days_in(tank / "out")
    assert 0 < first["running_h"] < 24 and last["running_h"] == 0
    assert 24 * 39 < last["demanded"] == last["shortfalls"]["stopped"] < 24 * 61
    assert smr("hil", "--config", tank, tank / "out/plant-1/long-1.yaml", "--list").status == 0


def test_a_days_shortfall_and_alarms_are_put_down_to_their_causes(tank):
    config, definition = load_config(tank), load_definition(tank)
    faults = [
        {"kind": "link_disconnect", "onset_s": 600, "duration_s": 100},
        {"kind": "sensor_dropout", "target": "second_temp", "onset_s": 1800},
    ]
    run = Lockstep(Scenario.model_validate({"duration_s": 3600, "faults": faults}), config, definition)
    # The tank stays at 40, so it is 10 over for half an hour, and 20 short for the other half.
    tally = DayTally(1, run.player, config, Demand([0, 1810], [30, 60], ["warm", "warm"]), set())
    run.run(until=tally.see)
    day = tally.result
    assert (day.demanded, day.surplus, day.shortfalls["steady"]) == pytest.approx((45, 5, 10))
    assert (day.running_h, day.sound_h) == pytest.approx((1, 0.5), abs=0.01)
    assert day.alarms["instrument"] == {"sensor_failed:second_temp": 1}
    assert set(day.alarms) == {"instrument", "outage"}
    assert "demanded output delivered: 77.78 % of 45 K h" in long_summary({1: [day]}, "K h")


def test_only_a_precaution_is_no_failure():
    assert not has_failed([DayResult(1), DayResult(2, stop="precaution")])
    assert has_failed([DayResult(1, stop="trip")]) and has_failed(
        [DayResult(1, broken_rules={"start": "rose"})]
    )


def test_the_reference_plant_follows_outputs_and_ages_as_its_model_file_says(tmp_path):
    config, definition = load_config(None, {"period_s": 1}), load_definition()
    demand = draw_demand(3, config, definition)
    assert 15 < min(demand.outputs) < 22 and 45 < max(demand.outputs) < 53
    requests = requests_for(demand, config, definition, tmp_path / "demand.csv")
    year = draw_long_scenario(3, 365, Rates(failure_days=20), definition, requests, 1)
    assert year.requests[0].request.rows[5].target == demand.targets[5]
    (fouling,) = [fault for fault in year.faults if fault.kind == "fouling"]
    assert fouling.strength(year.duration_s) == pytest.approx(0.3, rel=0.01)
    failed = [fault.target for fault in year.faults if fault.target and fault.onset_s]
    assert 8 < len(failed) == len(set(failed)) < 30
    week = draw_long_scenario(3, 7, Rates(failure_days=20), definition, requests, 1)
    assert set(week.faults) == {fault for fault in year.faults if fault.onset_s < week.duration_s}


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"ageing": {"faults": {"fire": 0.1}}}, ("--campaign", 1, "--days", 1), "no accident"),
        ({"delivers": None}, ("--campaign", 1, "--days", 1), "needs `delivers`"),
        ({}, ("--days", 1), "need --campaign"),
        ({}, ("--campaign", 1, "--so-far"), "need --days"),
        ({}, ("--campaign", 1, "--days", 1, "--draw", "missions"), "either"),
        (
            {"faults": {"fire": {}, "stuck": {"targets": ["heater"]}}},
            ("--campaign", 1, "--draw", "accidents"),
            "needs a fault that is an accident",
        ),
    ],
)
def test_what_cannot_be_run_is_refused_before_a_file_is_written(smr, tmp_path, changes, options, message):
    outcome = smr("hil", "--config", write_tank(tmp_path, **changes), "--out", tmp_path / "out", *options)
    assert outcome.status == 2 and message in outcome.err and not (tmp_path / "out").exists()


def test_a_command_log_packs_a_steady_heartbeat_across_its_wrap():
    commands = [None, None, *(Command((1.0,), 7, beat) for beat in (65534, 65535, 0)), Command((2.0,), 7, 1)]
    log = CommandLog()
    for command in commands:
        log.add(command)
    assert log.repeats == [2, 3, 1] and list(log) == commands


def test_the_unit_of_an_output_times_hours():
    definition = load_definition()
    assert unit_of_sum(definition, "electric_power_mw") == "MWh"
    assert unit_of_sum(definition, "primary_flow_kg_s") == "kg/s h"


def test_missions_end_in_a_rise_after_three_failures_and_accidents_cover_every_point():
    setup = prepare(None, None)
    for seed in range(20):
        mission = draw_mission(seed, setup).scenario
        before, last = mission.requests[-2:]
        assert setup.definition.level_of(last.target) > setup.definition.level_of(before.target)
        assert len({fault.target for fault in mission.faults if fault.onset_s <= last.at_s}) == 3
    accidents = [draw_accident(seed, setup).scenario for seed in range(100)]
    assert {scenario.initial for scenario in accidents} == set(setup.definition.graph.nodes)
    assert 30 < sum(scenario.faults[1].ramp_s >= 1200 for scenario in accidents) < 70


def test_an_accident_that_the_failed_instrument_hides_is_no_pass(smr, tmp_path):
    # With no protection, only the limit on `second_temp` can stop the tank.
    tank = write_tank(tmp_path, tripped=None, reset=None)
    setup = prepare(tank, None)

    def seed_with(kind, channel):
        failures = ((seed, draw_accident(seed, setup).scenario.faults[0]) for seed in range(999))
        return next(seed for seed, fault in failures if (fault.kind, fault.target) == (kind, channel))

    command = ("hil", "--config", tank, "--campaign", 1, "--draw", "accidents", "--out", tank, "--seed")
    assert "one failed instrument: 1 of 1" in smr(*command, seed_with("sensor_bias", "temp")).out
    hidden = smr(*command, seed_with("sensor_stuck", "second_temp"))
    assert hidden.status == 1 and "1 run failed" in hidden.err
