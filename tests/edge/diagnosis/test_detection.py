import json

import numpy as np
import pytest

from smr_edge.config.diagnosis import DiagnosisConfig
from smr_edge.core.findings import Detection, Readings
from smr_edge.core.frame import Quality
from smr_edge.diagnosis.detection.detector import Detector
from support.pipework import CONFIG, FLOW, OUTFLOW, PLANT, RUNNING, SETTINGS, VALVE, frames, healthy


def readings_of(values, period_s=1.0):
    return [Readings(frame.time_s, frame.values, frame.quality) for frame in frames(values, period_s)]


def detect(values, config=CONFIG, period_s=1.0):
    detector = Detector(PLANT, config, period_s)
    return [detector.step(readings) for readings in readings_of(values, period_s)]


def test_nothing_configured_detects_nothing():
    assert detect(healthy(3), DiagnosisConfig())[-1] == Detection()


def test_a_manoeuvre_raises_nothing():
    results = detect(healthy(400, np.interp(np.arange(400), [100, 200], [90, 20])))
    assert not any(each.anomalies for each in results)
    assert [residual.name for residual in results[-1].residuals] == ["pump", "pipe", "mass"]


def test_a_leak_is_blamed_on_the_process_dated_and_cleared():
    values = healthy(300)
    values[100:200, OUTFLOW] -= 0.6
    results = detect(values)
    (event,) = results[190].anomalies
    assert (event.source, event.blame) == ("mass", "process") and 100 <= event.since_s <= 115
    assert not results[99].anomalies and not results[245].anomalies


@pytest.mark.parametrize(
    ("offset", "later_error", "in_alarm"),
    [(1.5, 0, False), (1.5, 0.6, True), (1.5, -1.5, True), (2.6, 0, True)],
)
def test_an_own_offset_is_measured_once_and_within_its_bound(offset, later_error, in_alarm):
    balance = {"residual": "flow - outflow", "own_offset": 2, "limits": {20: 0.3}}
    values = healthy(300)
    values[:, FLOW] += offset + later_error * (np.arange(300) > 100)
    values[20:28, FLOW] += 30  # a glitch while the offset is measured
    detector = Detector(PLANT, DiagnosisConfig(balances={"mass": balance}), 1.0)
    results = [detector.step(readings) for readings in readings_of(values)]
    assert not any(each.anomalies for each in results[:60])
    assert bool(results[-1].anomalies) == in_alarm
    assert detector.own_offsets == {"mass": pytest.approx(min(offset, 2), abs=0.1)}


def test_a_sensor_that_moves_all_its_balances_is_blamed():
    values = healthy(200)
    values[100:, FLOW] += 0.6
    events = detect(values)[-1].anomalies
    assert len(events) == 3 and {(event.blame, event.channels[0]) for event in events} == {("sensor", "flow")}


@pytest.mark.parametrize(("upset_from", "blame"), [(50, "process"), (170, "sensor")])
def test_in_an_upset_no_sensor_is_newly_blamed(upset_from, blame):
    values = healthy(200)
    values[100:, FLOW] += 0.6
    values[upset_from:, VALVE] = 90
    events = detect(values, DiagnosisConfig.model_validate(SETTINGS | {"upset": "valve > 80"}))[-1].anomalies
    assert {event.blame for event in events} == {blame}


def test_a_very_slow_fault_is_never_learned_as_normal():
    values = healthy(1500)
    values[:, OUTFLOW] -= np.linspace(0, 1.0, 1500)
    assert all(each.anomalies for each in detect(values, period_s=10.0)[900:])


def test_one_wild_sample_raises_nothing():
    values = healthy(100)
    values[50, 0] = 1e9
    assert not any(each.anomalies for each in detect(values))


def test_a_balance_is_judged_only_where_it_applies_and_has_settled():
    values = healthy(100)
    values[30:60, RUNNING] = 0
    values[30:55, OUTFLOW] = 0
    values[85, OUTFLOW] = np.nan
    mass = np.array([each.residuals[2].value for each in detect(values)])
    assert np.flatnonzero(np.isnan(mass)).tolist() == [*range(9), *range(30, 69), 85]


def test_the_detector_keeps_its_own_period():
    times_s = {each.residuals[0].time_s for each in detect(healthy(50), period_s=0.1)}
    assert sorted(times_s) == pytest.approx([0, 1, 2, 3, 4])


@pytest.mark.parametrize("cut", [0, 55, 903])
def test_a_restored_detector_continues_exactly(cut):
    values = healthy(1000)
    values[500:, FLOW] += 1
    first, second = Detector(PLANT, CONFIG, 0.1), Detector(PLANT, CONFIG, 0.1)
    readings = readings_of(values, 0.1)
    for each in readings[:cut]:
        first.step(each)
    second.restore(json.loads(json.dumps(first.snapshot())))
    assert [repr(first.step(each)) for each in readings[cut:]] == [
        repr(second.step(each)) for each in readings[cut:]
    ]


def test_runs_side_by_side_give_the_events_that_they_give_alone():
    runs = [healthy(150, seed=seed) for seed in range(3)]
    runs[1][50:, FLOW] += 1
    runs[2][70:, OUTFLOW] -= 1
    together = Detector(PLANT, CONFIG, 1.0, runs=3)
    for frame in frames(np.stack(runs, axis=-1)):
        together.advance(frame.time_s, frame.values, frame.quality)
    assert [together.anomalies(run) for run in range(3)] == [detect(run)[-1].anomalies for run in runs]


def with_balance(**keys):
    mass = SETTINGS["balances"]["mass"] | keys
    return DiagnosisConfig.model_validate(SETTINGS | {"balances": {"mass": mass}})


@pytest.mark.parametrize(
    ("virtual_scale", "leak", "seen"), [(None, 3.0, False), (4, 3.0, True), (4, 0.6, False)]
)
def test_a_balance_goes_on_through_a_virtual_value_only_with_wider_limits(virtual_scale, leak, seen):
    values = healthy(200)
    values[100:, OUTFLOW] -= leak
    detector = Detector(PLANT, with_balance(virtual_scale=virtual_scale), 1.0)
    for readings in readings_of(values):
        readings.quality[FLOW] = Quality.VIRTUAL
        detection = detector.step(readings)
    assert bool(detection.anomalies) == seen


@pytest.mark.parametrize(("process", "possible"), [("1", True), ("0", False)])
def test_a_balance_of_two_gauges_says_that_the_process_cannot_be_the_cause(process, possible):
    values = healthy(200)
    values[100:, OUTFLOW] -= 0.6
    (event,) = detect(values, with_balance(process=process))[-1].anomalies
    assert (event.process_possible, set(event.suspects)) == (possible, {"flow", "outflow"})


def test_an_upset_that_goes_on_only_puts_blame_off():
    values = healthy(500)
    values[100:, FLOW] += 0.6
    results = detect(values, DiagnosisConfig.model_validate(SETTINGS | {"upset": "valve > 0"}))
    assert {(event.blame, event.process_possible) for event in results[350].anomalies} == {("process", False)}
    assert {(event.blame, event.channels[0]) for event in results[-1].anomalies} == {("sensor", "flow")}


@pytest.mark.parametrize(("second_from", "blames"), [(200, {"sensor"}), (100, {"process"})])
def test_two_sensors_that_fail_one_after_the_other_are_both_blamed(second_from, blames):
    residuals = ["flow - 0.8 * speed", "flow - 48", "outflow - 0.8 * speed", "outflow - 48"]
    balances = {f"b{n}": {"residual": text, "limits": {20: 0.3}} for n, text in enumerate(residuals)}
    values = healthy(300)
    values[100:, FLOW] += 30
    values[second_from:, OUTFLOW] -= 30
    events = detect(values, DiagnosisConfig(balances=balances))[-1].anomalies
    assert len(events) == 4 and {event.blame for event in events} == blames


def stopped_line(wrong_from, wrong_until=2000):
    """A flow meter reads high. From 600 s to 1,000 s, the one balance that can prove it does not apply."""
    balances = {
        "mass": {"residual": "flow - outflow", "when": "running == 1", "limits": {20: 0.3}},
        "pump": {"residual": "flow - 0.8 * speed", "limits": {20: 0.3}},
    }
    values = healthy(1200)
    values[wrong_from:wrong_until, FLOW] += 1
    values[600:1000, RUNNING] = 0
    return [
        {(event.source, event.blame, event.channels[0]) for event in each.anomalies}
        for each in detect(values, DiagnosisConfig(balances=balances))
    ]


def test_a_sensor_that_was_long_blamed_stays_so_while_it_cannot_be_checked():
    events = stopped_line(100)
    assert (
        events[599] == events[999] == events[-1] == {("mass", "sensor", "flow"), ("pump", "sensor", "flow")}
    )


def test_brief_blame_is_not_remembered():
    assert {(source, blame) for source, blame, _ in stopped_line(500)[999]} == {("pump", "process")}


def test_a_sensor_that_was_mended_meanwhile_is_cleared_once_it_is_checked():
    events = stopped_line(100, wrong_until=700)
    assert (events[999], events[-1]) == ({("mass", "sensor", "flow")}, set())


@pytest.mark.parametrize(("lost", "blame"), [(1, "process"), (-1, "sensor")])
def test_the_process_is_blamed_only_on_the_side_to_which_it_can_move_a_balance(lost, blame):
    balance = {"residual": "flow - outflow", "process_sign": "positive", "limits": {20: 0.3}}
    values = healthy(200)
    values[100:, OUTFLOW] -= lost
    assert [
        each.blame for each in detect(values, DiagnosisConfig(balances={"mass": balance}))[-1].anomalies
    ] == [blame]


def test_a_second_wrong_sensor_is_blamed_although_it_cancels_the_first_in_one_balance():
    residuals = ["flow - outflow", "flow - 0.8 * speed", "flow - 48", "outflow - 0.8 * speed", "outflow - 48"]
    balances = {f"b{n}": {"residual": text, "limits": {20: 0.3}} for n, text in enumerate(residuals)}
    values = healthy(1100)
    values[100:, FLOW] += 1
    values[600:, OUTFLOW] += 1
    events = detect(values, DiagnosisConfig(balances=balances))[-1].anomalies
    blamed = {event.source: event.channels[0] for event in events if event.blame == "sensor"}
    assert blamed == {"b1": "flow", "b2": "flow", "b3": "outflow", "b4": "outflow"}
