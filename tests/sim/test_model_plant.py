"""A user's model behind the lab's instruments and PLC."""

import math

import numpy as np
import pytest

from smr_edge.core.errors import InputError
from smr_edge.core.frame import Command, Quality
from smr_sim.building import build_plant
from smr_sim.definition import load_definition
from smr_sim.faults import Fault
from smr_sim.missions import random_mission, record_mission
from smr_sim.model import ModelFailure
from smr_sim.model_plant import ModelPlant
from smr_sim.plant import Plant
from support.tank import write_tank


@pytest.fixture(scope="module")
def tank(tmp_path_factory):
    return load_definition(write_tank(tmp_path_factory.mktemp("tank")))


def test_a_step_in_the_set_point_follows_the_closed_form(tank):
    plant = build_plant(tank, parameters={"lag_s": 50})
    plant.apply(Command((70,), 0, 0))
    plant.advance(62)
    truth = plant.truth()
    assert (plant.time_s, truth["demand"]) == (62, 70)
    assert truth["temp"] == pytest.approx(70 - 30 * math.exp(-62 / 50))
    assert truth["longest_step_s"] == 5


def test_it_is_brought_to_its_initial_point_at_the_edges_rate(tank):
    plant = build_plant(tank, "hot")
    assert (plant.time_s, plant.label(), plant.delivered) == (0, "heating", 0)
    assert plant.truth()["temp"] == pytest.approx(60, abs=0.01)
    assert plant.truth()["fastest_per_s"] == pytest.approx(0.2)
    plant.advance(1800)
    assert plant.delivered == pytest.approx(30, abs=0.01)


def test_noise_and_calibration_error_are_those_of_the_plant_file(tank):
    readings = np.array([build_plant(tank, seed=seed).record(100, 5)[:, :3] for seed in range(41)])
    errors = readings[:, :, :2].mean(axis=1) - 40
    assert readings[:, :, :2].std(axis=1).mean() == pytest.approx(0.2, rel=0.05)
    assert abs(errors[0]).max() < 0.06 and errors[1:].std() == pytest.approx(0.48, rel=0.2)
    assert not readings[:, :, 2].any()


def test_the_seed_draws_parameters_and_a_scenario_overrides_them(tank):
    lags_s = [tank.parameters_for(seed, {})["lag_s"] for seed in range(50)]
    assert lags_s[0] == 100 and len(set(lags_s)) == 50 and 80 <= min(lags_s) < 85 < 115 < max(lags_s) <= 120
    assert tank.parameters_for(3, {"lag_s": 7}) == {"lag_s": 7, "flaw": "sound", "flaw_above": 0}
    for given in ({"lag": 7}, {"lag_s": "long"}, {"flaw": 1.0}):
        with pytest.raises(InputError, match="parameters: "):
            tank.parameters_for(3, given)


def test_faults_reach_the_model_or_the_instruments_and_name_the_rows(tank):
    fire = Fault(kind="fire", onset_s=10, ramp_s=100, severity=0.2, duration_s=200)
    plant = build_plant(tank, faults=[fire, Fault(kind="sensor_dropout", target="second_temp")])
    assert (plant.label(), plant.frame().quality.tolist()) == ("normal", [0, Quality.BAD, 0])
    plant.advance(65)  # the last step began at 60 s
    assert (plant.label(), plant.truth()["fire_seen"]) == ("fire", pytest.approx(0.1))
    plant.advance(200)
    assert (plant.label(), plant.truth()["fire_seen"]) == ("normal", 0)


def test_a_trip_keeps_its_accidents_name_until_it_is_reset(tank):
    plant = build_plant(tank, faults=[Fault(kind="fire", duration_s=150)])
    plant.advance(300)
    assert (plant.label(), plant.truth()["tripped"]) == ("fire", 1)
    plant.reset_trip()
    plant.advance(10)
    assert (plant.label(), plant.present_trip_cause, plant.frame().readbacks) == ("cold", None, (0,))
    assert plant.trip_cause


def test_the_watchdog_holds_and_then_writes_the_guards_shutdown(tank):
    plant = build_plant(tank)
    plant.apply(Command((50,), 7, 1))
    plant.advance(70)
    plant.apply(Command((55,), 7, 1))  # the same heartbeat
    assert (plant.watchdog, plant.frame().readbacks) == ("holding", (50,))
    plant.advance(1000)
    assert (plant.watchdog, plant.frame().readbacks) == ("shut_down", (0,))
    at_shutdown = 50 - 10 * math.exp(-125 / 100)
    assert plant.truth()["temp"] == pytest.approx(at_shutdown * math.exp(-945 / 100))


def test_missions_keep_to_the_users_graph_and_rates(tank):
    runs = [record_mission(random_mission(seed, 6000, definition=tank), 5, tank) for seed in range(8)]
    assert {label for run in runs for label in run.labels} == {"cold", "normal", "heating"}
    demands = [run.setpoints[:, 0] for run in runs]
    assert (min(map(min, demands)), max(map(max, demands))) == (0, 60)
    assert max(np.diff(demand).max() for demand in demands) <= 5 * 1 + 1e-9


@pytest.mark.parametrize(
    ("flaw", "cause"),
    [
        ("raise", r"raised ZeroDivisionError: division by zero \(tank.py, line \d+\)"),
        ("exit", "raised SystemExit: 3"),
        ("nan", "gave nan for temp"),
        ("text", "gave warm for temp"),
        ("lack", "gave no value for second_temp"),
        ("none", "gave NoneType, not a mapping"),
    ],
)
def test_a_flawed_answer_is_reported_with_its_variable_and_time(tank, flaw, cause):
    with pytest.raises(ModelFailure, match=f"tank.py:Tank: at plant time 20 s, the model.* {cause}"):
        build_plant(tank, parameters={"flaw": flaw}).advance(60)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"python": "lost.py:Tank"}, "line 1, python: there is no file"),
        ({"python": "tank.py:Pond"}, "has no class Pond"),
        ({"python": "no_such_module:Tank"}, "raised ModuleNotFoundError"),
        ({"python": None}, "either `python` or `fmu`"),
        ({"starts_at": "boiling"}, "line 3, starts_at: the graph has no point 'boiling'"),
        ({"faults": {"sensor_bias": {}}}, "the lab provides this fault"),
        ({"faults": {"demand": {}}}, "'demand' names two"),
        ({"faults": {"wear": {"shows_for_s": 3}}}, "needs `accident: true`"),
        ({"settle_s": 1e12}, "more than 10,000,000 steps"),
        ({"variables": {"temp": "T"}}, "`variables` needs `fmu`"),
        ({"parameters": {"lag_s": {"min": 1}}}, "both `min` and `max`"),
    ],
)
def test_an_unsound_model_file_is_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        build_plant(load_definition(write_tank(tmp_path, **changes)))


def test_any_kind_of_number_will_do_and_a_hidden_value_that_vanishes_is_unknown(tank):
    class Sparse:
        def step(self, seconds, inputs):
            hidden = {"level": 3} if inputs["demand"] == 40 else {}
            return {"temp": np.array(40.0), "second_temp": np.float32(41), "cutout": np.False_, **hidden}

    plant = ModelPlant(tank, Sparse(), seed=0, step_s=5)
    plant.settle_at("warm")
    assert [plant.truth()[name] for name in ("temp", "second_temp", "tripped", "level")] == [40, 41, 0, 3]
    plant.apply(Command((50,), 0, 0))
    plant.advance(5)
    assert math.isnan(plant.truth()["level"])


def test_a_fault_that_the_model_lacks_is_refused(tank):
    for fault in (Fault(kind="rod_drop"), Fault(kind="stuck"), Fault(kind="fire", target="heater")):
        with pytest.raises(InputError, match=fault.kind):
            build_plant(tank, faults=[fault])


def test_the_reference_plant_takes_parameters():
    nominal = Plant().truth()
    # At a given power, natural circulation goes with the loss coefficient's factor to the power 0.61.
    flow_kg_s = Plant(parameters={"flow_scale": 0.9}).truth()["primary_flow_kg_s"]
    assert flow_kg_s / nominal["primary_flow_kg_s"] == pytest.approx(0.9**0.61, rel=0.005)

    def worth(truth):
        withdrawn = truth["control_bank_pct"] / 100
        return withdrawn - math.sin(2 * math.pi * withdrawn) / (2 * math.pi)

    weak_rods = Plant(parameters={"rod_worth_scale": 0.85}).truth()
    assert worth(nominal) / worth(weak_rods) == pytest.approx(0.85, rel=0.005)

    def pcm_to_cool_by_2_k(moderator_pcm_k):
        plant = Plant(parameters={"moderator_pcm_k": moderator_pcm_k})
        before = worth(plant.truth())
        plant.apply(Command((100, 282.1, 12.755, 1, 2), 0, 0))
        plant.advance(2000)
        return 3578 * (worth(plant.truth()) - before)

    assert pcm_to_cool_by_2_k(-10) - pcm_to_cool_by_2_k(-90) == pytest.approx(2 * 80, rel=0.05)


def test_a_design_spread_varies_the_plant_only_when_asked_for():
    feeds_c = [
        Plant(seed=seed, parameters={"design_spread": spread}).truth()["feedwater_temp_c"]
        for spread in (0, 1)
        for seed in (1, 2, 3)
    ]
    assert np.ptp(feeds_c[:3]) < 0.5 and 2 < np.ptp(feeds_c[3:]) < 21
