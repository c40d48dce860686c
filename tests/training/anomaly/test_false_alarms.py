import numpy as np
import pytest
from scipy.signal import lfilter

from smr_edge.diagnosis.detection.empirical import EmpiricalModel, predict_table
from smr_edge.diagnosis.detection.predictors import LinearPredictor
from smr_edge.tables.table import Table
from smr_training.anomaly.linear import fit_linear, linear_residuals
from smr_training.anomaly.report import smallest_offsets, summary_lines
from smr_training.anomaly.scoring import score_lines, score_predictions
from smr_training.anomaly.training import AnomalyOptions, train_anomaly


def slow_process(rows, runs, seed):
    """(rows, channels, runs): four sensors on one slow disturbance, each off by a little in each run."""
    random = np.random.default_rng(seed)
    slow = lfilter([0.44], [1, -0.9], random.normal(size=(rows + 50, 1, runs)), axis=0)[50:]
    return slow + 0.3 * random.normal(size=(rows, 4, runs)) + 0.05 * random.normal(size=(1, 4, runs))


def table_of(values, **others):
    return Table("test", dict(zip("abcd", values.T, strict=True)) | others)


def alarm_share_on_new_runs(bundle):
    model, alarms = EmpiricalModel(bundle, (300,)), []
    for row in slow_process(400, 300, seed=99):
        model.step(row)
        alarms.append(model.alarm)
    return np.mean(alarms)


def trained_on_runs(runs, rate, seed=0):
    values = slow_process(400, runs, seed).transpose(2, 0, 1).reshape(-1, 4)
    return train_anomaly(
        table_of(values, run=np.arange(len(values)) // 400), AnomalyOptions(false_alarm_rate=rate)
    )


def test_the_rate_asked_for_holds_on_new_runs():
    assert 0.04 / 1.5 < alarm_share_on_new_runs(trained_on_runs(40, 0.04)) < 0.04 * 1.5


def test_few_runs_err_on_the_quiet_side():
    assert alarm_share_on_new_runs(trained_on_runs(5, 0.005)) < 0.005 * 1.5


def test_the_printed_rate_is_that_of_predict_on_the_raw_held_out_rows_and_glitches_do_not_deafen():
    values = slow_process(2400, 1, 1)[..., 0]
    values[[450, 700, 1430, 2300], 0] = 1e5
    values[1500:1530, 1] = np.nan
    bundle = train_anomaly(table_of(values, time_s=np.arange(2400)), AnomalyOptions())
    scores = bundle.manifest.scores
    rows = np.concatenate([np.arange(first - 1, last) for first, last in scores["held_out_ranges"]])
    predicted = predict_table(bundle, table_of(values[rows], time_s=rows))["alarm"]
    assert (
        len(rows) == pytest.approx(600, abs=40) and scores["held_out_alarm_share"] == predicted.mean() > 0.03
    )
    assert "more than was asked for, chiefly from 'a'" in summary_lines(bundle)[-1]
    assert smallest_offsets(bundle)[0, 0] < 1


def test_short_regular_pulses_are_learned_and_leave_the_other_channels_watched():
    values = np.random.default_rng(2).normal(size=(2400, 4))
    values[np.arange(2400) % 200 < 8, :2] += [100, 120]
    bundle = train_anomaly(table_of(values), AnomalyOptions())
    assert predict_table(bundle, table_of(values))["alarm"].mean() <= 0.01
    values[:, 3] += 1.5
    assert predict_table(bundle, table_of(values[:300]))["alarm"][100:].mean() > 0.9


def test_whole_stretches_give_the_residuals_that_the_box_does():
    values = slow_process(200, 1, 3)[..., 0]
    arrays = fit_linear([values], short=False).arrays
    box = LinearPredictor(arrays, ())
    expected = [box.residuals(row, 1.0) for row in values]
    np.testing.assert_allclose(linear_residuals(arrays, [values]), expected, atol=1e-12)


def test_scores_match_a_count_by_hand():
    labels = np.array(["Normal", "Normal", "Normal", "leak", "leak", "leak", "leak", "clog", "", "0.0"])
    predictions = {
        "alarm": np.array([1, 0, 0, 0, 1, 1, 0, 0, 1, 0]),
        "outside": np.array([0, 1, 0, 0, 0, 0, 0, 1, 0, 0]),
    }
    scores = score_predictions(predictions, labels, {"a": np.arange(6), "b": np.arange(6, 10)})
    assert scores == {
        "healthy_rows": 4,
        "fault_rows": 5,
        "false_alarm_share": 1 / 4,
        "detected_share": 2 / 5,
        "f1": 2 / (2 + (1 + 3) / 2),
        "healthy_outside_share": 1 / 4,
        "fault_outside_share": 1 / 5,
        "false_alarm_share_judged": 1 / 3,
        "detected_share_judged": 2 / 4,
        "faults": 2,
        "faults_found": 1,
        "median_delay_rows": 1,
        "detected_share_by_label": {"clog": 0, "leak": 2 / 4},
    }
    assert score_lines(scores)[0] == "False alarms on 25.00% of 4 healthy rows."
