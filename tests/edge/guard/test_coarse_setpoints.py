"""Set points that the plant holds or shows in coarse steps."""

import copy
import math

import pytest

from smr_edge.config.plant import PlantConfig
from smr_edge.config.supervision import GuardConfig
from smr_edge.guard.setpoints import Guard, readback_tolerance
from support.kiln import KILN

PERIOD_S, RATE_PER_S = 0.1, 0.1
INT16 = {"address": {"offset": 10, "type": "int16"}}
NODE = {"address": {"node": "demand"}}


def plant_with(demand):
    content = copy.deepcopy(KILN["plant"])
    content["setpoints"][0] |= {"rate_per_s": RATE_PER_S} | demand
    if "offset" not in content["setpoints"][0]["address"]:
        content["devices"]["plc"] = {"url": "opc.tcp://127.0.0.1", "namespace": "urn:kiln"}
    return PlantConfig.model_validate(content)


def guard_at(value, demand):
    guard = Guard(plant_with(demand), GuardConfig(run_back={"demand": 50}))
    guard.track((value, 0.0), 0.0, False)
    return guard


def ramp(guard, goal, shown, seconds, lag_scans=0):
    """Every value written on the way to `goal`. The plant shows `shown(written)` some scans later."""
    written = [guard.state.current[0]] * (1 + lag_scans)
    for scan in range(round(seconds / PERIOD_S)):
        guard.track((shown(written[-1 - lag_scans]), 0.0), scan * PERIOD_S, True)
        if goal == "run_back":
            allowed = guard.fall_back("run_back", PERIOD_S)
        else:
            allowed = guard.check((goal, 0.0), [], PERIOD_S, True)
        written.append(guard.commit(allowed, scan * PERIOD_S, True)[0])
    return written[1 + lag_scans :]


@pytest.mark.parametrize(("goal", "end"), [("run_back", 50), (92.4, 92.4)])
@pytest.mark.parametrize(
    ("demand", "shown"),
    [
        (INT16, round),
        ({"address": {"offset": 10, "type": "uint16", "scale": 5}}, lambda value: 5 * round(value / 5)),
        ({"readback": {"offset": 30, "type": "int16"}}, math.floor),
        ({"resolution": 2}, lambda value: 2 * math.floor(value / 2)),
        ({"address": {"node": "demand", "type": "int16"}}, round),
        (NODE, round),
    ],
)
def test_a_coarse_set_point_ramps_at_its_rate_and_stays_at_its_goal(demand, shown, goal, end):
    written = ramp(guard_at(80.0, demand), goal, shown, seconds=320, lag_scans=15)
    assert written[999] == pytest.approx(80 + math.copysign(10, end - 80))
    assert written[-100:] == [end] * 100


@pytest.mark.parametrize(
    ("demand", "start", "lead"),
    [
        (INT16, 80.0, 0.7),
        ({}, 80.0, 0.2),
        ({"address": {"node": "demand", "type": "float32"}}, 80.0, 0.2),
        (NODE, 80.25, 0.2),  # a fraction shows that the node is a float
        (NODE | {"high": 1}, 0.0, 0.2),  # so does a range with next to no whole numbers
    ],
)
def test_a_ramp_waits_for_a_plant_that_does_not_follow(demand, start, lead):
    written = ramp(guard_at(start, demand), start + 1, lambda _: start, seconds=30)
    assert max(written) - start == pytest.approx(lead, abs=0.011)


def test_a_change_of_one_step_by_someone_else_is_not_taken_for_rounding():
    assert guard_at(80.0, INT16).track((79.0, 0.0), 1.0, True) == [79, 0]
    assert readback_tolerance(plant_with(INT16), 0, 79.0) == pytest.approx(0.6)


@pytest.mark.parametrize(("readback", "unread"), [(100.0, []), (101.0, ["demand"]), (math.inf, ["demand"])])
def test_the_step_nearest_to_the_end_of_the_range_reads_back(readback, unread):
    assert guard_at(readback, INT16 | {"high": 99.6}).unread == unread
