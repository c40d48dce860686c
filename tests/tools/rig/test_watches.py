import math

import pytest

from smr_edge.config.controller import load_config
from smr_edge.core.decision import Plan
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Margin
from smr_sim.scenario import Expectation
from smr_tools.rig.claims import compile_claim
from smr_tools.rig.sample import Sample, View
from smr_tools.rig.watches import NoUnaskedStart, SetpointRules, watch_for

PLAN = Plan("full_power", "stable", "power_90", ("power_90", "full_power"), ("power_90>full_power",), 1.0, ())


@pytest.fixture(scope="module")
def config():
    return load_config()


def sample(time_s):
    """x is the time, except for a gap at 9 s. An alarm stands from 5 s, and the controller stops at 10 s."""
    margin = Margin("fuel_temperature", "K", "safe", 5.0, 6.0, 9.0, time_s)
    alarms = {"limit:high": ""} if time_s >= 5 else {}
    plan = PLAN._replace(blocked=(("low_power>power_30", "the fuel bound"),) if time_s >= 5 else ())
    view = View("autonomous", "hold" if time_s >= 5 else "steady", "", "low_power", plan, (margin,), alarms)
    return Sample(time_s, {"x": math.nan if time_s == 9 else time_s}, view if time_s < 10 else None)


@pytest.mark.parametrize(
    ("claim", "passing", "failing"),
    [
        ({"truth": {"x": 4}}, {"by_s": 4}, {"by_s": 3.9}),
        ({"truth": {"x": 4}}, {"after_s": 4, "within_s": 1}, {"after_s": 4.1, "within_s": 5}),
        ({"truth": {"x": {"min": 10}}}, {}, {"always": True}),
        ({"truth": {"x": 3}}, {"by_s": 10}, {}),
        ({"truth": {"x": {"min": 0}}}, {"always": True, "until_s": 8}, {"always": True}),
        ({"truth": {"x": 99}}, {"never": True, "until_s": 8}, {"never": True}),
        ({"truth": {"x": 99}}, {"never": True, "after_s": 10}, {"never": True, "after_s": 11}),
        ({"alarm": "limit"}, {"after_s": 4, "within_s": 1}, {"after_s": 6, "within_s": 2}),
        ({"alarm": "*"}, {"never": True, "until_s": 4}, {"never": True, "until_s": 5}),
        ({"alarm": "trip"}, {"never": True, "until_s": 9}, {"never": True}),
        ({"state": "hold", "truth": {"x": {"max": 6}}}, {"by_s": 5}, {"after_s": 7, "by_s": 10}),
        (
            {"margin": {"name": "fuel_temperature", "above": "x"}},
            {"always": True, "until_s": 6},
            {"always": True, "until_s": 7},
        ),
        ({"margin": {"name": "fuel_temperature", "below": "x"}}, {"by_s": 6}, {"by_s": 5}),
        ({"blocked": "low_power>*", "because": "fuel"}, {"by_s": 5}, {"by_s": 4}),
        ({"path": ["power_90", "full_power"], "mode": "stable", "under_way": "power_90>*"}, {"by_s": 1}, {}),
        ({"condition": "low_power", "authority": "autonomous"}, {"by_s": 1}, {"never": True, "until_s": 1}),
    ],
)
def test_both_sides_of_each_expectation(config, claim, passing, failing):
    def passes(timing):
        expectation = Expectation(**claim, **timing)
        watch = watch_for(expectation, compile_claim(expectation, config, ["x"]))
        for time_s in range(11):
            watch.see(sample(time_s))
        return watch.check().passed

    assert (passes(passing), passes(failing)) == (True, False)


@pytest.mark.parametrize(
    "claim",
    [
        {"alarm": "tripp:*"},
        {"truth": {"y": 1}},
        {"reaches": "top"},
        {"condition": "fine"},
        {"flying": "a>b"},
        {"blocked": "a>*"},
        {"path": ["top"]},
        {"margin": {"name": "fuel", "status": "exceeded"}},
        {"margin": {"name": "fuel_temperature", "above": "y"}},
    ],
)
def test_a_misspelled_name_is_refused(config, claim):
    with pytest.raises(InputError, match="named"):
        compile_claim(Expectation(**claim, never=True), config, ["x"])


@pytest.mark.parametrize(
    ("demands", "passed"),
    [
        ([20 + 0.2 * second for second in range(60)], True),
        ([20 + 0.22 * second for second in range(60)], False),
        ([20] * 30 + [22], False),
        ([100, 0], True),
        ([100, 100.2], False),
    ],
)
def test_set_point_rules(config, demands, passed):
    rules = SetpointRules(config.plant)
    for time_s, demand in enumerate(demands):
        rules.see(
            Sample(
                time_s,
                dict.fromkeys(config.plant.setpoint_index, math.nan) | {"power_demand_pct": demand},
                None,
            )
        )
    assert rules.check().passed == passed


@pytest.mark.parametrize(
    ("story", "asked_s", "passed"),
    [
        ([(50, "steady"), (51, "transition")], [], False),
        ([(50, "steady"), (51, "transition")], [1], True),
        ([(100, "steady"), (20, "run_back"), (100, "steady")], [], True),
        ([(100, "steady"), (100, None), (0, None), (0, "steady"), (1, "transition")], [0], False),
        ([(100, "steady"), (100, None), (0, None), (0, "steady"), (1, "transition")], [0, 3], True),
        ([(100, "steady"), (0, "shutdown"), (0, "steady"), (1, "transition")], [0], False),
    ],
)
def test_only_a_person_may_undo_a_reduction_that_was_not_planned(config, story, asked_s, passed):
    watch = NoUnaskedStart(config.plant, asked_s)
    for time_s, (demand, state) in enumerate(story):
        view = state and View("autonomous", state, "", "", Plan(), (), {})
        truth = dict.fromkeys(config.plant.setpoint_index, 1.0) | {"power_demand_pct": demand}
        watch.see(Sample(time_s, truth, view))
    assert watch.check().passed == passed
