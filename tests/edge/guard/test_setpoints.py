import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smr_edge.controller.controller import Controller
from smr_edge.core.decision import Inputs, Request
from smr_edge.core.findings import Fact, Recognition
from smr_edge.guard.setpoints import Guard
from support.kiln import Kiln, kiln_config, recognise_with

GOOD = [50.0, 5.0, 0.0]


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return kiln_config(tmp_path_factory.mktemp("kiln"))


@pytest.fixture
def guard(config):
    guard = Guard(config.plant, config.guard)
    guard.track((50.0, 0.0), 0.0, False)
    return guard


@pytest.mark.parametrize(
    ("proposal", "values", "may_increase", "passed"),
    [
        ((51, 0), GOOD, True, [51, 0]),
        ((99, 0), GOOD, True, [51, 0]),
        ((0, 0), GOOD, True, [49, 0]),
        ((100.1, 0), GOOD, True, [50, 0]),
        ((-0.1, 0), GOOD, True, [50, 0]),
        ((math.nan, 0), GOOD, True, [50, 0]),
        ((51, 0.5), GOOD, True, [50, 0]),
        ((50, 1), GOOD, True, [50, 1]),
        ((50, 1), [50, 5, 40.1], True, [50, 0]),
        ((51, 0), [50, 0.5, 0], True, [51, 0]),
        ((51, 0), [50, 0.49, 0], True, [50, 0]),
        ((51, 0), [50, math.nan, 0], True, [50, 0]),
        ((49, 0), [50, math.nan, 0], False, [49, 0]),
        ((51, 0), GOOD, False, [50, 0]),
        ((49, 0), [math.nan, 5, 0], True, [50, 0]),
    ],
)
def test_both_sides_of_every_limit(guard, proposal, values, may_increase, passed):
    assert guard.check(proposal, values, 0.5, may_increase) == passed
    assert (guard.objection is not None) == (passed == [50, 0])


@pytest.mark.parametrize("readback", [math.nan, 101.0])
def test_nothing_is_written_from_an_unknown_starting_point(config, readback):
    guard = Guard(config.plant, config.guard)
    guard.track((readback, 0.0), 0.0, False)
    assert guard.check((50, 1), GOOD, 0.5, True) is guard.state.current
    assert guard.commit(guard.fall_back("run_back", 0.5), 0.0, True) == pytest.approx(
        (math.nan, 0), nan_ok=True
    )
    assert guard.commit(guard.fall_back("shutdown", 0.5), 0.0, True) == (0, 0)


@pytest.mark.parametrize(("demand", "after"), [(50.0, 49), (20.5, 20), (10.0, 10)])
def test_a_run_back_moves_at_full_rate_and_only_downward(guard, demand, after):
    guard.track((demand, 1.0), 0.0, False)
    assert guard.fall_back("run_back", 0.5) == [after, 1]


def test_rounding_at_the_end_of_the_range_is_no_fault(guard):
    assert guard.track((100.00001, 0.0), 0.0, False) == [100, 0]


def test_a_switch_is_given_time_to_read_back(guard):
    guard.commit([50.0, 1.0], 10.0, True)
    assert guard.track((50.0, 0.0), 11.0, True) == [50, 1]
    assert guard.track((50.0, 0.0), 12.5, True) == [50, 0]


wild = st.floats() | st.floats(-5, 160) | st.sampled_from([0.0, 1.0, 20.0, 60.0, 100.0])
actions = ["target", "target", "hold", "resume", "reset", "shutdown", "advisory", "autonomous", "shelve"]
happenings = st.one_of(
    st.tuples(st.sampled_from(["draught", "smoke", "heat"]), wild),
    st.tuples(st.just("setpoints"), st.tuples(wild, wild)),
    st.tuples(st.just("identity"), st.sampled_from([77, 77, 78, None])),
    st.tuples(st.just("remote"), st.booleans()),
    st.tuples(st.just("time_s"), st.floats(0, 1e6)),
    st.tuples(st.just("proposal"), st.none() | st.tuples(wild, wild) | st.just((100.0, 1.0))),
    st.tuples(
        st.just("seen"), st.builds(Recognition, st.sampled_from(["lit", "cold", "?"]), wild, st.booleans())
    ),
    st.tuples(
        st.just("fact"), st.sampled_from([None, "anomaly", "link_lost", "margin_exceeded", "accident"])
    ),
    st.tuples(
        st.just("request"),
        st.builds(Request, st.sampled_from(actions), st.sampled_from(["high", "off", ""]), duration_s=wild),
    ),
)


@settings(max_examples=200)
@given(st.lists(happenings, min_size=5, max_size=25))
def test_no_sequence_gets_a_forbidden_set_point_past_the_guard(config, story):
    kiln, controller = Kiln(), Controller(config, "autonomous")
    sequencer = controller.supervisor.sequencer
    follow_route = sequencer.follow_route
    now = {"proposal": None, "seen": None, "fact": None, "request": Request("target", "high")}
    sequencer.follow_route = lambda *arguments: now["proposal"] or follow_route(*arguments)
    recognise_with(controller, lambda: now["seen"])
    written = kiln.setpoints
    for name, value in [("remote", True), *story]:
        if name in now:
            now[name] = value
        else:
            setattr(kiln, name, value + kiln.time_s if name == "time_s" else value)
        for _ in range(4):
            facts = (Fact(now["fact"], "x", ""),) if now["fact"] else ()
            frame, request, now["request"] = kiln.frame(), now["request"], None
            frame.values[~np.isfinite(frame.values)] = np.nan
            decision = controller.step(frame, Inputs((request,) if request else (), facts))
            assert decision.command is None or kiln.identity != 78
            if decision.command and decision.command.setpoints:
                assert kiln.remote or kiln.identity is None
                check_write(decision, kiln, written)
                written = decision.command.setpoints
            elif all(map(math.isfinite, kiln.setpoints)) or decision.authority == "advisory":
                written = [
                    new if math.isfinite(new) else old
                    for new, old in zip(kiln.setpoints, written, strict=True)
                ]
            kiln.apply(decision.command)
            kiln.time_s += 0.5


def check_write(decision, kiln, written):
    demand, burner = decision.command.setpoints
    assert 0 <= demand <= 100 or math.isnan(demand)
    assert burner in (0, 1) or math.isnan(burner)
    if decision.state != "shutdown" and not math.isnan(demand):
        # Three periods of the fastest ramp, from what the plant shows or from our last write.
        assert abs(demand - kiln.setpoints[0]) <= 3 or abs(demand - written[0]) <= 3
    for new, shown, last, permitted in zip(
        (demand, burner), kiln.setpoints, written, (kiln.draught >= 0.5, kiln.smoke <= 40), strict=True
    ):
        if not (new <= shown + 0.1 or new <= last or new == 0 or math.isnan(new)):
            assert permitted
            assert math.isfinite(kiln.heat)
            assert all(alarm.consequence == "warn" for alarm in decision.alarms if alarm.active)
