"""The forecast stage in closed loop: its facts, the governor, stopped moves, and previews."""

import json
import math

import numpy as np
import pandas as pd
import pytest

from smr_edge.config.controller import write_config
from smr_edge.controller.controller import Controller
from smr_edge.controller.preview import RoutePreview
from smr_edge.core.decision import Inputs
from smr_edge.core.errors import InputError
from smr_edge.stages.forecast import ForecastStage
from smr_training import api
from support.kiln import Loop, kiln_config
from support.smoky_kiln import CHANNELS, SmokyKiln, arrival_s, forecast_settings, smoky_loop, trained

CLEAN = {"constraints": {"smoke": {"max": 22}}}
FAST_S, SLOW_S = 40, 80  # from low to high on the fast edge, and at the slow edges' rate


def governor_of(decision):
    return decision.findings.reports["forecast"]["governor"]


def test_without_constraints_the_fast_ramp_smokes(tmp_path):
    loop = smoky_loop(tmp_path)
    assert arrival_s(loop, "high") == pytest.approx(FAST_S, abs=1)
    assert loop.kiln.highest_smoke > 35 and not loop.events("alarm")


def test_the_governor_keeps_a_constraint_and_beats_the_fastest_fixed_ramp_that_does(tmp_path):
    loop = smoky_loop(tmp_path, CLEAN)
    taken_s = arrival_s(loop, "high")
    loop.run(30)
    assert 20 < loop.kiln.highest_smoke <= 22 and not loop.events("alarm")
    slowed = [decision for decision in loop.decisions if governor_of(decision)["binding"] == "smoke"]
    assert "slowed: smoke must stay at most 22" in slowed[0].reason
    assert np.diff([decision.setpoints[0] for decision in loop.decisions]).min() >= 0
    assert (loop.last.state, governor_of(loop.last)["share"]) == ("steady", 1)

    kiln = SmokyKiln()
    for demand in np.linspace(20, 100, round(taken_s / 0.5)):
        kiln.setpoints = (demand, 1)
        kiln.advance()
    assert kiln.highest_smoke > 22


def test_a_target_beyond_a_constraint_is_approached_and_the_wait_is_reported(tmp_path):
    quick = {"supervision": {"consequences": {"kept_from_target": {"delay_s": 10}}}}
    loop = smoky_loop(tmp_path, {"constraints": {"draught": {"max": 9}}} | quick)
    assert arrival_s(loop, "high", longest_s=150) == math.inf
    assert 8.7 < loop.kiln.draught <= 9 and loop.active == ["kept_from_target:high"]
    assert "draught must stay at most 9" in loop.last.reason
    assert arrival_s(loop, "low") < 60


def test_a_constraint_applies_only_when_its_condition_holds(tmp_path):
    loop = smoky_loop(tmp_path, {"constraints": {"smoke": {"max": 22, "when": {"draught": {"min": 50}}}}})
    assert arrival_s(loop, "high") == pytest.approx(FAST_S, abs=1)


def test_without_a_forecast_constraints_mean_the_slow_ramp(tmp_path):
    loop = Loop(kiln_config(tmp_path, CLEAN), SmokyKiln())
    loop.run(5)
    assert arrival_s(loop, "high") == pytest.approx(SLOW_S, abs=1)
    assert "on the slow ramp, because there is no forecast" in loop.last.reason


@pytest.mark.parametrize(
    ("bias", "why"), [(18, "smoke reads outside"), (math.nan, "smoke has no good reading")]
)
def test_one_wrong_sensor_slows_a_healthy_plant_and_no_more(tmp_path, bias, why):
    loop = smoky_loop(tmp_path, CLEAN)
    loop.kiln.bias[2] = bias
    loop.run(2)
    assert arrival_s(loop, "high") == pytest.approx(SLOW_S, abs=1)
    assert why in loop.last.reason and "forecast_departure:plant" not in loop.events("alarm")


@pytest.mark.parametrize("channel", range(3))
def test_one_sensor_that_jumps_in_a_move_does_not_stop_it(tmp_path, channel):
    loop = smoky_loop(tmp_path)
    loop.ask("target", "high", "economic")
    loop.run(10)
    loop.kiln.bias[channel] = 1.5 if channel < 2 else 15
    loop.run(90)
    assert loop.kiln.setpoints[0] == 100 and not loop.events("alarm")


def test_a_rise_that_is_not_answered_is_taken_back_to_what_the_plant_gives_and_tried_again(tmp_path):
    loop = smoky_loop(tmp_path, retry_s=60)
    loop.kiln.ceiling = 45
    loop.ask("target", "high", "maneuver")
    loop.run(40)
    assert 46 < max(decision.setpoints[0] for decision in loop.decisions) < 55
    assert loop.kiln.setpoints[0] == pytest.approx(45, abs=1)
    assert loop.active == ["forecast_departure:plant"] and "taking back demand to 4" in loop.last.reason
    loop.kiln.ceiling = math.inf
    assert (loop.run(90).plan.location, loop.active) == ("high", [])


def test_a_bypass_lets_a_stopped_rise_go_on(tmp_path):
    loop = smoky_loop(tmp_path)
    loop.kiln.ceiling = 45
    loop.ask("target", "high", "maneuver")
    loop.run(40)
    assert loop.ask("bypass", "forecast_departure:plant", duration_s=600).accepted
    assert loop.run(40).setpoints[0] == 100


def test_a_descent_that_is_not_answered_pauses_until_another_target_is_asked_for(tmp_path):
    loop = smoky_loop(tmp_path, heat=100.0)
    loop.kiln.advance = lambda: setattr(loop.kiln, "time_s", loop.kiln.time_s + 0.5)
    loop.ask("target", "mid", "maneuver")
    loop.run(30)
    demands = [decision.setpoints[0] for decision in loop.decisions]
    assert demands[-1] == min(demands) > 92 and loop.active == ["forecast_departure:plant"]
    assert arrival_s(loop, "low") < 100


def test_a_limit_that_will_be_passed_is_told_beforehand_with_its_time(tmp_path):
    limits = {"limits": {"hot": {"channel": "heat", "max": 80}}}
    rows = {"consequences": {"forecast_limit": {"delay_s": 0}}}
    loop = smoky_loop(tmp_path, {"supervision": limits | rows})
    arrival_s(loop, "high")
    passed_s = next(decision.time_s for decision in loop.decisions if decision.readings.values[0] > 80)
    told = next(decision for decision in loop.decisions if decision.findings.reports["forecast"]["expected"])
    assert told.alarms[0].name == "forecast_limit:hot" and passed_s - told.time_s > 25
    (expected,) = told.findings.reports["forecast"]["expected"]
    assert told.time_s + expected["in_s"] == pytest.approx(passed_s, abs=1.5)


def test_a_plant_at_rest_is_checked_less_often_until_a_move_is_planned(tmp_path):
    loop = smoky_loop(tmp_path)
    stage = loop.controller.pipeline.stages["forecast"]

    def gaps_between_checks_s(for_s):
        times_s = set()
        for _ in range(for_s):
            loop.run(1)
            times_s.add(stage.state.checked_s)
        return set(np.diff(sorted(times_s))[1:].round())

    assert gaps_between_checks_s(60) == {5}  # the shortest horizon
    loop.ask("target", "high", "maneuver")
    assert gaps_between_checks_s(30) == {1}


def test_a_margin_that_will_be_used_up_can_hold_the_plant_in_time(tmp_path):
    margin = {"expression": "2 * heat", "at_most": 160, "blocks_edges": False}
    rows = {"consequences": {"forecast_margin": {"consequence": "hold", "delay_s": 0}}}
    loop = smoky_loop(tmp_path, {"margins": {"custom": {"lining": margin}}, "supervision": rows})
    loop.ask("target", "high", "maneuver")
    assert (loop.run(20).state, loop.active) == ("hold", ["forecast_margin:lining"])
    assert loop.kiln.heat < 40 and "forecast to pass 160 in about" in loop.last.reason


def test_a_prediction_cannot_be_made_to_shut_the_plant_down(tmp_path):
    rows = {"consequences": {"forecast_limit": {"consequence": "shutdown"}}}
    with pytest.raises(InputError, match="may hold or run back, and no more"):
        smoky_loop(tmp_path, {"supervision": rows})


def test_advice_that_nobody_follows_predicts_no_limit(tmp_path):
    limits = {"supervision": {"limits": {"hot": {"channel": "heat", "max": 60}}}}
    loop = smoky_loop(tmp_path, limits, authority="advisory")
    loop.ask("target", "high", "maneuver")
    assert loop.run(30).plan.edges and not loop.events("alarm")


def test_the_box_and_smr_predict_give_the_same_forecast(tmp_path):
    loop = smoky_loop(tmp_path)
    arrival_s(loop, "mid")
    loop.run(1)
    rows = [(each.time_s, *each.readings.values, *each.findings.frame.readbacks) for each in loop.decisions]
    offline = api.predict(trained(), pd.DataFrame(rows, columns=["time_s", *CHANNELS, "demand", "burner"]))
    stage = loop.controller.pipeline.stages["forecast"]
    live = stage.plant.ahead(stage.present, stage.plan_ahead(stage.present, (), loop.last.time_s)[None])
    assert live.values[0, -1] == pytest.approx([offline[f"{name}+30s"].iloc[-1] for name in CHANNELS])


@pytest.mark.parametrize("ceiling", [math.inf, 60])
def test_a_restored_controller_goes_on_exactly(tmp_path, ceiling):
    loop = smoky_loop(tmp_path, CLEAN)
    loop.kiln.ceiling = ceiling
    loop.ask("target", "high", "maneuver")
    for _ in range(6):
        twin = Controller(loop.controller.config, "autonomous")
        twin.restore(json.loads(json.dumps(loop.controller.snapshot())))
        for _ in range(13):
            decision = loop.cycle()
            again = twin.step(decision.findings.frame, Inputs())
            assert (again.setpoints, again.reason) == (decision.setpoints, decision.reason)
            assert again.findings.reports == decision.findings.reports


def test_the_preview_tells_what_then_happens(tmp_path):
    loop = smoky_loop(tmp_path, CLEAN)
    config = loop.controller.config
    preview = RoutePreview(config, config.graph)
    forecast = preview.options(preview.at_rest("low"), "high")["maneuver"].forecast
    began_s = loop.kiln.time_s
    assert forecast.binding == "smoke" and forecast.arrival_s == pytest.approx(
        arrival_s(loop, "high"), rel=0.1
    )
    loop.run(35)
    (smoke,) = forecast.channels
    times_s, readings = zip(
        *((each.time_s - began_s, each.readings.values[2]) for each in loop.decisions), strict=True
    )
    assert np.mean(abs(np.interp(forecast.times_s, times_s, readings) - smoke.values)) < 1
    assert set(smoke.max) == {22}


def test_smr_plan_shows_each_mode_and_a_target_that_cannot_be_reached(smr, tmp_path):
    overrides = forecast_settings(tmp_path) | {
        "constraints": {"draught": {"max": 9}},
        "dispatch": {"setpoint": "demand"},
    }
    write_config(kiln_config(tmp_path, overrides), tmp_path / "controller.yaml")
    answer = json.loads(smr("plan", tmp_path, "--from", "low", "--to", "45", "--json").out)
    assert answer["path"] == ["low", "45"] and answer["forecasts"]["economic"]["arrival_s"] == pytest.approx(
        25, abs=1
    )
    lines = [line.split() for line in smr("plan", tmp_path, "--from", "low", "--to", "high").out.splitlines()]
    assert ["arrives", *["never"] * 3] in lines and ["held", "back", "by", *["draught"] * 3] in lines


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"constraints": {"soot": {"max": 1}}}, "constraints: there is no channel named 'soot'"),
        ({"constraints": {"smoke": {}}}, "give `min`, `max` or both"),
        ({"constraints": {"smoke": {"max": 1, "when": {"wind": {}}}}}, "no channel named 'wind'"),
        ({"stages": {"forecast": {}}}, "stages.forecast.bundle"),
    ],
)
def test_a_mistake_in_the_configuration_is_refused(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        Controller(kiln_config(tmp_path, changes))


def test_a_start_up_that_the_forecast_never_saw_is_not_taken_for_a_departure(tmp_path):
    loop = smoky_loop(tmp_path, heat=0.0)
    assert loop.last.findings.reports["forecast"]["outside"]
    assert arrival_s(loop, "mid") < 70 and not loop.events("alarm")


def test_a_take_back_that_is_not_written_is_shown_as_advice(tmp_path):
    loop = smoky_loop(tmp_path)
    loop.kiln.ceiling = 45
    loop.ask("target", "high", "maneuver")
    while not loop.cycle().findings.take_back:
        assert loop.kiln.time_s < 40
    loop.ask("advisory")
    assert loop.cycle().reason.startswith("taking back") and "advice only" in loop.last.reason


def test_a_model_that_enters_service_in_a_move_does_not_stop_it(tmp_path):
    loop = smoky_loop(tmp_path)
    loop.ask("target", "high", "maneuver")
    loop.run(20)
    stages = loop.controller.pipeline.stages
    running, stages["forecast"] = stages["forecast"], ForecastStage(loop.controller.config)
    stages["forecast"].inherit(running, "stages.forecast.bundle")
    assert loop.run(40).setpoints[0] == 100 and not loop.events("alarm")


def test_two_sensors_that_drift_at_rest_do_not_stop_the_next_move(tmp_path):
    loop = smoky_loop(tmp_path)
    for second in range(140):
        if second == 40:
            loop.ask("target", "high", "economic")
        loop.kiln.bias[1:] += (0.05, -0.05)
        loop.run(1)
    assert loop.kiln.setpoints[0] == 100 and "forecast_departure:plant" not in loop.events("alarm")
