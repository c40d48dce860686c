import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smr_edge.core.errors import InputError
from smr_edge.core.findings import Readings
from smr_edge.diagnosis.recognition.familiarity import FamiliarityGate
from smr_edge.diagnosis.recognition.features import RunningMeans
from smr_edge.diagnosis.recognition.recogniser import Recogniser, predict_table
from smr_edge.tables.table import Table
from smr_sim.pwr.reference import reference_plant
from support import pump_loop
from support.pump_loop import CHANNELS, EFFECTS, ONSET, run


def recogniser(period_s=1.0):
    return Recogniser(pump_loop.bundle(), pump_loop.plant(reference_plant()), period_s)


def stream(values, times_s=None, box=None):
    box, quality = box or recogniser(), np.zeros(len(CHANNELS), np.uint8)
    times_s = np.arange(len(values)) if times_s is None else times_s
    return [box.step(Readings(float(t), row, quality)) for t, row in zip(times_s, values, strict=True)]


def conditions(answers):
    return {answer.condition for answer in answers}


def predicted(values, times_s):
    table = Table("t", {"time_s": times_s, **dict(zip(CHANNELS, values.T, strict=True))})
    return predict_table(pump_loop.bundle(), table, None, None)


@given(st.lists(st.tuples(st.floats(0.1, 20), st.floats(-100, 100) | st.just(np.nan)), min_size=1))
def test_the_smoother_is_a_time_weighted_mean(samples):
    steps_s, values = np.array([(1.0, 0.0), *samples]).T
    smoother = RunningMeans([30.0], 1.0, 1, 1)
    for step_s, value in zip(steps_s, values, strict=True):
        means, _ = smoother.step(np.array([[value]]), np.array([step_s]))
    times = pd.to_datetime(np.cumsum(steps_s), unit="s")
    expected = pd.Series(values).ewm(halflife=pd.Timedelta(seconds=30 * np.log(2)), times=times).mean()
    assert means[0, 0, 0] == pytest.approx(expected.iloc[-1], abs=1e-4)


def test_the_gate_measures_the_worst_prediction_from_the_other_features():
    rng = np.random.default_rng(0)
    factors, point = rng.normal(size=(2, 6)), rng.normal(size=6)
    covariance = factors.T @ factors + np.eye(6)
    gate = FamiliarityGate(np.zeros(1, int), np.zeros((1, 6)), factors[None], np.ones((1, 6)), np.ones(1))
    errors = []
    for one in range(6):
        rest = np.arange(6) != one
        weights = np.linalg.solve(covariance[rest][:, rest], covariance[rest, one])
        variance = covariance[one, one] - weights @ covariance[rest, one]
        errors.append(abs(point[one] - weights @ point[rest]) / np.sqrt(variance))
    assert gate.distances(point[None], np.zeros((1, 3), bool), 0) == pytest.approx(max(errors))
    first_missing = np.array([[True, False, False]])
    wild = point + np.array([50, 0, 0, -50, 0, 0])
    assert gate.distances(wild[None], first_missing, 0) == pytest.approx(
        gate.distances(point[None], first_missing, 0)
    )


@pytest.mark.parametrize("kind", ["leak", "clog"])
def test_a_fault_is_named_soon_after_its_onset(kind):
    answers = stream(run(kind, 99)[0])
    assert conditions(answers[:ONSET]) == {"normal"}
    assert conditions(answers[ONSET + 7 :]) == {kind}
    assert answers[-1].confidence > 0.9
    assert not answers[-1].unknown


def test_a_start_in_mid_transient_names_the_fault_but_not_on_one_sample():
    answers = stream(run("leak", 99)[0][ONSET + 20 :])
    assert answers[0].condition == "normal"
    assert conditions(answers[5:]) == {"leak"}


def test_a_fault_that_was_never_trained_is_unknown():
    answers = stream(run("seizure", 99)[0])
    assert not any(answer.unknown for answer in answers[:ONSET])
    assert all(answer.unknown for answer in answers[ONSET + 8 :])
    assert answers[-1].confidence < answers[ONSET - 1].confidence


def test_one_wild_scan_names_nothing_even_if_the_link_then_drops():
    values = run("normal", 99)[0]
    values[50] += EFFECTS["leak"]
    values[51:70] = np.nan
    answers = stream(values)
    assert conditions(answers) == {"normal"}
    assert answers[60].unknown and answers[60].confidence == 0
    assert not answers[-1].unknown


@pytest.mark.parametrize("channel", range(len(CHANNELS)))
def test_a_missing_channel_changes_little(channel):
    values = run("clog", 99)[0]
    values[10:, channel] = np.nan
    answers = stream(values)
    assert conditions(answers[:ONSET]) == {"normal"}
    assert conditions(answers[ONSET + 10 :]) == {"clog"}
    assert not answers[-1].unknown


def test_the_answer_does_not_depend_on_the_clock_or_on_when_it_started():
    values = run("leak", 99, rows=1000, onset=960)[0]
    early, late = stream(values), stream(values[300:], 3e7 + np.arange(700))
    assert [a.condition for a in early[-100:]] == [a.condition for a in late[-100:]]
    np.testing.assert_allclose(
        [a.confidence for a in early[-100:]], [a.confidence for a in late[-100:]], atol=1e-3
    )


def test_a_fast_scan_gives_the_answers_of_the_model_period():
    values = run("clog", 99)[0]
    scans = np.repeat(values, 10, axis=0)
    scans[np.arange(1000) % 10 > 0] += 0.01
    assert stream(scans, 0.1 * np.arange(1000), recogniser(0.1))[::10] == stream(values)


def test_a_slow_scan_and_a_plant_without_the_channels_are_refused():
    with pytest.raises(InputError, match="sample period of 1 s, it cannot serve the 5 s"):
        recogniser(5.0)
    with pytest.raises(InputError, match="cannot serve the 10 s"):
        predicted(run("leak", 99)[0], 10.0 * np.arange(100))
    with pytest.raises(InputError, match="needs the channel 'flow'"):
        Recogniser(pump_loop.bundle(), reference_plant(), 1.0)


@pytest.mark.parametrize("cut", [0, 1, 2 * ONSET + 3, 150])
def test_a_restored_recogniser_continues_exactly(cut):
    values, times_s = np.repeat(run("leak", 99)[0], 2, axis=0), 0.5 * np.arange(200)
    values[70:95, 2] = np.nan
    first, second = recogniser(0.5), recogniser(0.5)
    stream(values[:cut], times_s[:cut], first)
    second.restore(json.loads(json.dumps(first.snapshot())))
    assert stream(values[cut:], times_s[cut:], second) == stream(values, times_s, recogniser(0.5))[cut:]


def test_a_table_gets_the_box_answers_and_no_row_depends_on_a_later_one():
    values = run("leak", 99)[0]
    times_s = np.cumsum(np.random.default_rng(0).choice([0.4, 1, 1, 1, 30], 100))
    whole, answers = predicted(values, times_s), stream(values, times_s)
    assert whole["condition"].tolist() == [answer.condition for answer in answers]
    assert whole["unknown"].tolist() == [answer.unknown for answer in answers]
    np.testing.assert_allclose(whole["confidence"], [answer.confidence for answer in answers], atol=1e-4)
    for name, column in predicted(values[:45], times_s[:45]).items():
        assert column.tolist() == whole[name][:45].tolist()


def test_a_fault_that_ends_is_no_longer_named():
    values = np.vstack([run("leak", 99)[0], run("normal", 99, rows=200)[0]])
    assert conditions(stream(values)[-100:]) == {"normal"}


def test_long_runs_of_unequal_length_each_get_the_box_answers():
    runs = [run("leak", 99, rows=300, onset=120)[0], run("seizure", 99, rows=170, onset=60)[0]]
    runs[0][125:140, 1] = np.nan
    columns = {"run": np.repeat([1, 2], [300, 170]), **dict(zip(CHANNELS, np.vstack(runs).T, strict=True))}
    whole = predict_table(pump_loop.bundle(), Table("t", columns), None, None)
    answers = stream(runs[0]) + stream(runs[1])
    assert whole["condition"].tolist() == [answer.condition for answer in answers]
    assert whole["unknown"].tolist() == [answer.unknown for answer in answers]
    np.testing.assert_allclose(whole["confidence"], [answer.confidence for answer in answers], atol=1e-4)


def test_a_fault_that_several_channels_show_rests_on_none_of_them():
    answer = stream(run("leak", 99)[0])[-1]
    assert (answer.condition, answer.rests_on) == ("leak", ())


def test_a_fault_that_one_wrong_sensor_brings_about_rests_on_that_sensor():
    values = run("normal", 99)[0]
    values[ONSET:, CHANNELS.index("sump")] += 8
    named = [answer for answer in stream(values) if answer.condition == "leak"]
    assert named and all("sump" in answer.rests_on for answer in named)
