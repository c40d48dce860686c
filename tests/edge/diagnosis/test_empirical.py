import json
from functools import cache

import numpy as np
import pytest

from smr_edge.bundles.bundle import save_bundle
from smr_edge.config.diagnosis import DiagnosisConfig
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Readings
from smr_edge.diagnosis.detection.detector import Detector
from smr_edge.diagnosis.detection.empirical import predict_table
from smr_edge.tables.table import Table
from smr_training.anomaly.training import AnomalyOptions, train_anomaly
from support.pipework import FLOW, HEAD, NAMES, OUTFLOW, PLANT, frames, healthy


def running(rows, seed):
    return healthy(rows, 60 + 3 * np.sin(np.arange(rows) / 25 + seed), seed)


def table_of(values, **others):
    return Table("test", dict(zip(NAMES, values.T, strict=True)) | others)


@cache
def model(rows=2400, **options):
    return train_anomaly(table_of(running(rows, 1), time_s=np.arange(rows)), AnomalyOptions(**options))


def predict(values, bundle=None, **others):
    return predict_table(bundle or model(), table_of(values, **others))


@pytest.mark.parametrize("rows", [400, 2400])
@pytest.mark.parametrize("size", [0.4, 1e6])
def test_a_fault_is_found_named_and_cleared_whatever_its_size(rows, size):
    values = running(500, 2)
    values[200:350, OUTFLOW] += size
    result = predict(values, model(rows))
    assert result["alarm"][:200].mean() < 0.1 and result["alarm"][225:350].mean() > 0.95
    assert set(result["channel"][225:350]) == {"outflow"}
    assert not result["alarm"][395:450].any()


def test_a_sensor_frozen_at_a_plausible_value_is_found():
    values = healthy(200, 60.0, 3)
    values[100:150, HEAD] = values[:100, HEAD].mean()
    result = predict(values)
    assert not result["alarm"][100:110].any() and result["alarm"][115:150].all()
    assert result["channel"][149] == "head" and not result["alarm"][170:].any()


def test_a_noisy_sensor_is_found():
    values = running(300, 3)
    values[100:, HEAD] += np.random.default_rng(0).normal(0, 0.3, 200)
    result = predict(values)
    assert result["alarm"][130:].mean() > 0.9 and result["channel"][-1] == "head"


@pytest.mark.parametrize("rows", [400, 2400])
def test_a_slowly_growing_fault_stays_in_alarm_unless_drift_is_tracked(rows):
    values = running(3000, 4)
    values[:, OUTFLOW] += np.linspace(0, 0.6, 3000)
    assert predict(values, model(rows))["alarm"][2000:].all()
    assert predict(values, model(rows, track_drift=True))["alarm"].mean() < 0.1


def test_after_a_large_fault_a_short_table_s_model_still_sees_another_channel_and_soon_the_same():
    values = running(900, 5)
    values[50:100, OUTFLOW] += 50
    values[200:300, HEAD] += 0.6
    values[500:, OUTFLOW] += 0.6
    alarm = predict(values, model(400))["alarm"]
    assert alarm[220:300].all() and alarm[550:].all()


def test_no_row_depends_on_a_later_one_or_on_another_run():
    values = running(200, 6)
    values[60:100, FLOW] += 1
    whole = predict(values, run=np.arange(200) // 100)["score"]
    assert np.array_equal(whole[:80], predict(values[:80])["score"])
    assert np.array_equal(whole[100:], predict(values[100:])["score"])


def test_a_missing_channel_raises_nothing_and_hides_nothing():
    values = running(400, 7)
    values[:, FLOW] = values[100:110] = np.nan
    values[300:, OUTFLOW] += 1
    result = predict(values)
    assert np.isfinite(result["score"]).all() and result["alarm"][:300].mean() < 0.1
    assert result["alarm"][320:].all()


def test_rows_faster_than_the_model_repeat_its_last_result():
    values = running(30, 8)
    fast = predict(values.repeat(10, axis=0), time_s=np.arange(300) / 10)["score"]
    assert np.array_equal(fast, predict(values)["score"].repeat(10))


@pytest.mark.parametrize(("row_period_s", "message"), [(2, "2 s apart.* every 1 s"), (0.001, "no run lasts")])
def test_a_period_that_the_model_cannot_serve_is_refused(row_period_s, message):
    with pytest.raises(InputError, match=message):
        predict(running(300, 8), time_s=np.arange(300) * row_period_s)


@pytest.mark.parametrize("method", ["feedforward", "autoregressive"])
def test_a_network_does_not_follow_its_target_into_a_fault(method):
    values = running(400, 9)
    values[200:, HEAD] += 0.6
    alarm = predict(values, model(method=method, targets=("head",), inputs=("speed", "flow")))["alarm"]
    assert alarm[:200].mean() < 0.1 and alarm[230:].all()


@pytest.fixture
def config(tmp_path):
    save_bundle(model(), tmp_path / "model")
    settings = {"bundle": tmp_path / "model", "when": "speed > 10"}
    return DiagnosisConfig.model_validate({"models": {"learned": settings}})


def detect(detector, values, start=0):
    return [detector.step(Readings(f.time_s, f.values, f.quality)) for f in list(frames(values))[start:]]


def test_on_the_box_a_model_scores_as_in_a_table_and_tells_a_sensor_from_the_process(config):
    values = running(400, 2)
    values[100:200, FLOW] += 2
    values[300:, [FLOW, OUTFLOW]] -= 2
    results = detect(Detector(PLANT, config, 1.0), values)
    assert [each.residuals[0].score for each in results] == predict(values)["score"].tolist()
    (sensor,), (process,) = results[199].anomalies, results[399].anomalies
    assert (sensor.source, sensor.blame, sensor.channels[0]) == ("learned", "sensor", "flow")
    assert process.blame == "process" and 300 <= process.since_s < 310


def test_a_model_is_silent_where_its_condition_does_not_hold(config):
    assert not any(each.anomalies for each in detect(Detector(PLANT, config, 1.0), healthy(50, 5.0)))


def test_a_restored_model_continues_exactly_and_other_state_is_refused(config):
    values = running(120, 2)
    values[40:70, FLOW] += 2
    first, second = Detector(PLANT, config, 1.0), Detector(PLANT, config, 1.0)
    detect(first, values[:60])
    second.restore(json.loads(json.dumps(first.snapshot())))
    assert detect(first, values, 60) == detect(second, values, 60)
    with pytest.raises(InputError, match="another configuration"):
        Detector(PLANT, DiagnosisConfig(), 1.0).restore(first.snapshot())


def test_a_gap_in_a_smooth_channel_is_no_jump():
    def table(rows, lost):
        smooth = np.sin(np.arange(rows) / 40)
        smooth[lost] = np.nan
        return Table("test", {"smooth": smooth, "other": np.random.default_rng(rows).standard_normal(rows)})

    bundle = train_anomaly(table(2400, []), AnomalyOptions())
    gappy, whole = (predict_table(bundle, table(300, lost))["alarm"] for lost in ([60, *range(180, 200)], []))
    assert gappy.sum() <= whole.sum() < 30
