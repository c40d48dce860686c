"""Margins that the user defines, on the kiln, which is no water-cooled core."""

import copy
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy import stats

from smr_edge.bundles.bundle import save_bundle
from smr_edge.config.graph import Node
from smr_edge.config.margins import MarginsConfig
from smr_edge.config.plant import PlantConfig
from smr_edge.controller.controller import Controller
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Readings
from smr_edge.core.frame import Quality
from smr_edge.margins.monitor import VERDICTS_KEPT, MarginMonitor
from smr_edge.margins.surrogate_targets import join_targets
from smr_edge.runtime.model_store import with_bundle
from smr_edge.stages.pipeline import model_slots
from smr_training.surrogate.samples import SurrogateSamples
from smr_training.surrogate.training import FitOptions, train_surrogate
from support.kiln import KILN, Loop, kiln_config

HEAT_SIGMA = 0.5
WALL = {
    "unit": "degC",
    "expression": "room + 8 * heat",
    "inputs": {"room": {"value": 20, "sigma": 3}},
    "at_most": 700,
}
WALL_SIGMA = 5.0  # of 3 and 8 * 0.5
FOLLOWING = {"channels": {"heat": {"steady": "demand"}}, "settle_s": 60}


def plant():
    content = copy.deepcopy(KILN["plant"])
    content["channels"][0]["uncertainty"] = HEAT_SIGMA
    return PlantConfig.model_validate(content)


def monitor(margin=WALL, seed=0, **changes):
    given = {key: value for key, value in (margin | changes).items() if value is not None}
    return MarginMonitor(plant(), MarginsConfig.model_validate({"seed": seed, "custom": {"wall": given}}))


def readings(time_s=0.0, heat=50.0, draught=5.0, quality=Quality.GOOD):
    heat = heat if quality in (Quality.GOOD, Quality.VIRTUAL) else np.nan
    return Readings(time_s, np.array([heat, draught, 0.0]), np.array([quality, 0, 0], np.uint8))


def now(watcher, **state):
    (margin,) = watcher.assess(readings(**state))
    return margin


def level(demand):
    return Node(setpoints={"demand": demand}, arrive={"heat": {"min": demand - 2, "max": demand + 2}})


@pytest.mark.parametrize(("limit", "side"), [({}, 1), ({"at_most": None, "at_least": -5}, -1)])
def test_the_bound_covers_95_percent_for_95_percent_of_seeds(limit, side):
    margins = [now(monitor(seed=seed, **limit)) for seed in range(200)]
    assert {margin.estimate for margin in margins} == {420}
    covered = stats.norm.cdf([side * (margin.bound - 420) / WALL_SIGMA for margin in margins])
    assert 0.92 <= np.mean(covered >= 0.95) < 1
    assert np.median(covered) < 0.975


@pytest.mark.parametrize(("key", "side"), [("at_most", 1), ("at_least", -1)])
def test_the_bound_meets_the_limit_from_the_side_that_is_given_whatever_the_unit(key, side):
    def margin(limit, **changes):
        return now(monitor(**{"at_most": None, key: limit}, unit="", **changes), heat=-10)

    bound = margin(0).bound
    assert (margin(bound).status, margin(bound - side * 1e-6).status) == ("safe", "exceeded")
    assert margin(0).direction == key
    assert margin(0, model_error=7).bound == pytest.approx(bound + side * 7)


def test_a_lost_reading_is_unknown_and_a_virtual_one_counts_only_where_it_is_allowed():
    for quality in (Quality.STALE, Quality.VIRTUAL):
        margin = now(monitor(), quality=quality)
        assert (margin.status, margin.note) == ("unknown", "no good reading of heat")
    allowed = monitor(channels={"heat": {"virtual_uncertainty": 5}})
    margin = now(allowed, quality=Quality.VIRTUAL)
    assert margin.estimated_from == ("heat",)
    assert margin.bound > 420 + 1.6 * 8 * 5 > now(allowed).bound


@pytest.mark.parametrize("expression", ["sqrt(heat - 49.9)", "-1 / max(heat - 49.9, 0)"])
def test_samples_without_a_number_count_against_the_bound(expression):
    watcher = monitor(expression=expression, inputs=None)
    assert (now(watcher).status, now(watcher, heat=60).status) == ("unknown", "safe")


def test_it_applies_unless_its_condition_is_surely_false():
    watcher = monitor(when="draught > 1")
    statuses = [now(watcher, heat=100, draught=draught).status for draught in (0, 5, np.nan)]
    assert statuses == ["not_applicable", "exceeded", "exceeded"]


def test_a_point_is_judged_at_the_worse_end_of_each_arrival_band():
    watcher = monitor(expression="room + 8 * heat / draught")
    node = Node(arrive={"heat": {"min": 40, "max": 50}, "draught": {"min": 0.5}})
    assert watcher.predict(node)[0].estimate == 820
    assert watcher.forbids(node).endswith("degC, above its limit of 700 degC")
    assert "the point gives no value of draught" in watcher.forbids(level(10))


def test_any_level_is_judged_and_the_verdicts_kept_are_bounded():
    watcher = monitor(**FOLLOWING)
    demands = np.linspace(0, 100, VERDICTS_KEPT + 77)
    allowed = [demand for demand in demands if watcher.forbids(level(demand)) is None]
    assert allowed == list(demands[: len(allowed)])
    assert allowed[-1] == pytest.approx((700 - 20 - 1.8 * WALL_SIGMA) / 8, abs=0.3)
    assert len(watcher._objections) == VERDICTS_KEPT


def run(watcher, seconds, demand, heat):
    for second in seconds:
        watcher.step(readings(second, heat), (demand, 1))


def test_a_settled_plant_that_runs_hot_forbids_a_point_and_that_survives_a_restart():
    watcher = monitor(**FOLLOWING)
    assert watcher.forbids(level(80)) is None
    run(watcher, range(0, 600, 10), demand=40, heat=50)
    assert watcher.predict(level(80))[0].estimate == pytest.approx(20 + 8 * 90, abs=6)
    restored = monitor(**FOLLOWING)
    restored.restore(json.loads(json.dumps(watcher.snapshot())))
    assert restored.forbids(level(80)) == watcher.forbids(level(80)) is not None

    run(watcher, range(600, 1500, 10), demand=40, heat=30)
    assert watcher.predict(level(80))[0].estimate == 20 + 8 * 80  # no credit for running cool
    assert watcher.forbids(level(80)) is None


def test_a_plant_that_is_still_cooling_after_a_move_shows_no_drift():
    watcher = monitor(**FOLLOWING)
    run(watcher, range(0, 200, 10), demand=80, heat=80)
    run(watcher, range(200, 250, 10), demand=20, heat=70)
    assert watcher.predict(level(80))[0].estimate == 20 + 8 * 80


@settings(max_examples=20)
@given(st.floats(-10, 200), st.floats(0, 20))
def test_a_predicted_band_is_taken_at_its_worse_end_and_changes_no_state(heat, half_width):
    watcher = monitor(**FOLLOWING)
    watcher.step(readings(), (50, 1))
    before = watcher.snapshot()
    (margin,) = watcher.assess(readings(60.0, heat), np.array([half_width, 9, 9]))
    assert margin.bound == pytest.approx(now(watcher, heat=heat + half_width).bound)
    assert (margin.time_s, watcher.snapshot()) == (60, before)


def test_it_blocks_the_way_up_and_runs_the_plant_back(tmp_path):
    loop = Loop(kiln_config(tmp_path, {"margins": {"custom": {"wall": WALL}}}))
    loop.run(10)
    loop.ask("target", "high")
    decision = loop.run(120)
    assert decision.setpoints[0] == 60
    assert "wall could reach" in dict(decision.plan.blocked)["mid>high"]
    assert decision.findings.margins_for(readings(heat=90), None)[0].status == "exceeded"

    for _ in range(10):
        loop.kiln.heat = 90
        loop.cycle()
    assert loop.last.state == "run_back" and "margin_exceeded:wall" in loop.active


def test_a_graph_point_that_says_too_little_is_refused_unless_edges_are_not_to_be_blocked(tmp_path):
    draught = {"expression": "draught", "at_least": 1}
    with pytest.raises(InputError, match="nothing says where draught settles at the point"):
        Controller(kiln_config(tmp_path, {"margins": {"custom": {"pull": draught}}}))
    loop = Loop(kiln_config(tmp_path, {"margins": {"custom": {"pull": draught | {"blocks_edges": False}}}}))
    decision = loop.run(5)
    assert (decision.margins[0].status, decision.plan.blocked) == ("safe", ())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"expression": "room + haet"}, "wall.expression: 'haet' is not a channel or an input; did you mean"),
        ({"expression": "heat"}, "inputs.room: nothing uses it"),
        ({"expression": "room"}, "reads no channel"),
        ({"expression": "room + lag(heat, 10)"}, "cannot use lag"),
        ({"expression": None}, "either expression or model"),
        ({"at_least": 0}, "either at_most or at_least"),
        ({"inputs": {"room": "1", "heat": "2"}}, "inputs.heat: a channel has this name"),
        ({"inputs": {"room": "1 + room"}}, "'room' is defined by itself"),
        ({"inputs": {"room": "2 ^ 3"}}, "write a power as"),
        ({"inputs": {"room": {"value": 1, "sgima": 2}}}, "inputs.room.sgima"),
        ({"channels": {"smoke": {"uncertainty": 1}}}, "channels.smoke: the margin reads no such channel"),
        ({"channels": {"heat": {"steady": "draught"}}}, "heat.steady: 'draught' is not a set point"),
        ({"settle_s": 5}, "settle_s needs"),
        ({"target": "x"}, "need a model"),
    ],
)
def test_a_mistake_is_refused(changes, message):
    with pytest.raises((InputError, ValidationError), match=message):
        monitor(**changes)


@pytest.fixture(scope="module")
def lining(tmp_path_factory):
    """A margin on a surrogate of two targets, with a category and an input that no expression can name."""
    random = np.random.default_rng(0)
    x = np.column_stack([random.uniform(0, 100, 300), random.uniform(1, 3, 300), random.integers(0, 2, 300)])
    wall = x @ [8, 10, 50] + random.normal(0, 4, 300)
    known = {"units": {"heat": "%", "wall": "degC"}, "categories": {"brick": ("fire-clay", "silica")}}
    bundles = [
        train_surrogate(
            SurrogateSamples(["heat", "wall thickness", "brick"], x, wall, target, **known),
            FitOptions(model="linear"),
        )
        for target in ("wall", "roof")
    ]
    folder = tmp_path_factory.mktemp("lining") / "model"
    save_bundle(join_targets(bundles), folder)
    return {
        "unit": "degC",
        "model": folder,
        "target": "wall",
        "inputs": {"wall thickness": {"value": 2, "sigma": 0.2}},
        "categories": {"brick": "silica"},
        "at_most": 700,
    }


def test_a_surrogate_adds_its_own_error_and_is_unknown_outside_its_data(lining):
    margin = now(monitor(lining))
    assert margin.estimate == pytest.approx(470, abs=2)
    sigma = np.linalg.norm([8 * HEAT_SIGMA, 10 * 0.2, 4])
    assert 1.6 * sigma < margin.bound - margin.estimate < 2.2 * sigma
    assert now(monitor(lining, at_most=None, at_least=0)).bound < 470 - 1.6 * sigma
    assert "heat" in now(monitor(lining), heat=150).note
    assert monitor(lining).forbids(level(50)) is None
    assert "could reach" in monitor(lining).forbids(level(85))
    doubled = monitor(lining, inputs=lining["inputs"] | {"heat": "2 * heat"})
    assert now(doubled, heat=25).estimate == margin.estimate


def test_its_bundle_can_be_replaced_in_the_field(lining, tmp_path):
    config = kiln_config(tmp_path, {"margins": {"custom": {"wall": lining}}})
    assert model_slots(config)["margins.custom.wall.model"] == lining["model"]
    assert with_bundle(config, "margins.custom.wall.model", tmp_path).margins.custom["wall"].model == tmp_path


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"target": None}, "target: choose from .* wall, roof"),
        ({"unit": "K"}, "unit: must be degC"),
        ({"inputs": None}, "needs 'wall thickness'"),
        ({"categories": {"brick": "mud"}}, "give one of fire-clay, silica"),
        ({"categories": {"brick": "silica", "heat": "x"}}, "no categorical input named 'heat'"),
    ],
)
def test_a_surrogate_that_does_not_fit_is_refused(lining, changes, message):
    with pytest.raises(InputError, match=message):
        monitor(lining, **changes)
