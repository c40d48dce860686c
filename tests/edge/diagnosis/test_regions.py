import json
from functools import cache

import numpy as np
import pytest
from scipy.signal import lfilter

from smr_edge.bundles.bundle import save_bundle
from smr_edge.config.diagnosis import DiagnosisConfig
from smr_edge.core.findings import Readings
from smr_edge.diagnosis.detection.detector import Detector
from smr_edge.diagnosis.detection.empirical import EmpiricalModel, predict_table
from smr_edge.diagnosis.detection.regions import POINT_HELD_ROWS, RegionalPredictor
from smr_edge.tables.table import Table
from smr_training.anomaly.regions import RegionalRows
from smr_training.anomaly.report import smallest_offsets
from smr_training.anomaly.training import AnomalyOptions, train_anomaly
from support.pipework import FLOW, HEAD, NAMES, PLANT, frames, healthy

SPEED = list(NAMES).index("speed")


def at_speeds(*speeds, rows=100, seed=0):
    return healthy(rows * len(speeds), np.repeat(speeds, rows).astype(float), seed)


def table_of(values):
    return Table("test", dict(zip(NAMES, values.T, strict=True)) | {"time_s": np.arange(len(values))})


@cache
def model():
    values = at_speeds(30, 60, 90, rows=700, seed=1)
    return train_anomaly(table_of(values), AnomalyOptions(operating_point=["speed"]))


def predict(values):
    return predict_table(model(), table_of(values))


def test_a_small_fault_is_found_at_each_known_point_and_steps_between_them_are_none():
    values = at_speeds(90, 30, 60)
    assert not predict(values)["alarm"].any() and not predict(values)["outside"].any()
    values[:, HEAD] += 0.3  # the head spans 46 over these points
    result = predict(values)
    assert result["alarm"][30:].all() and set(result["channel"][30:]) == {"head"}


@pytest.mark.parametrize("speed", [10, 45, 64, 100])
def test_a_point_never_seen_is_outside_and_never_in_alarm(speed):
    values = at_speeds(60, speed, 60)
    values[50:200, HEAD] += 5
    result = predict(values)
    assert result["outside"].tolist() == [0] * 100 + [1] * 100 + [0] * 100
    assert result["alarm"][99] and not result["alarm"][100:].any() and not result["score"][100:200].any()


def test_a_range_that_was_swept_is_known_throughout():
    def sweep(rows, seed):
        return healthy(rows, 60 + 30 * np.sin(np.arange(rows) / 50 + seed), seed)

    bundle = train_anomaly(table_of(sweep(2000, 1)), AnomalyOptions(operating_point=["speed"]))
    values = sweep(640, 2)
    values[320:, HEAD] += 0.6
    result = predict_table(bundle, table_of(values))
    assert not result["outside"].any()
    assert result["alarm"][:320].mean() < 0.05 and result["alarm"][340:].mean() > 0.95


def test_a_plant_that_lags_is_outside_until_it_has_settled():
    def lagging(speeds, seed):
        values = at_speeds(*speeds, rows=400, seed=seed)
        values[:, HEAD] = lfilter([0.1], [1, -0.9], values[:, HEAD] - values[0, HEAD]) + values[0, HEAD]
        return values

    bundle = train_anomaly(table_of(lagging([30, 60, 90] * 3, 1)), AnomalyOptions(operating_point=["speed"]))
    values = lagging([30, 90], 2)
    result = predict_table(bundle, table_of(values))
    assert np.flatnonzero(result["outside"]).tolist() == list(range(400, 460))
    assert result["alarm"].mean() < 0.05
    standard = (values - bundle.arrays["centre"]) / bundle.arrays["scale"]
    inside = RegionalRows([standard], [SPEED]).residuals(bundle.arrays, np.ones(800, bool))[1]
    assert np.array_equal(inside, result["outside"] == 0)


def test_a_lost_operating_point_is_held_briefly_and_a_lost_sensor_raises_nothing():
    values = at_speeds(60, 60)
    values[20:100, FLOW] = values[150:, SPEED] = np.nan
    result = predict(values)
    assert not result["alarm"].any() and np.isfinite(result["score"]).all()
    assert np.flatnonzero(result["outside"]).tolist() == list(range(150 + POINT_HELD_ROWS, 200))


def test_the_reported_smallest_offset_is_where_the_alarm_begins():
    bundle, values = model(), at_speeds(60, 60, 60)
    region = np.argmin(abs(bundle.arrays["region_lows"]))  # the middle one
    offset = smallest_offsets(bundle)[region, bundle.input_names.index("head")]
    values[:, HEAD] += offset
    assert np.median(predict(values)["score"][150:]) == pytest.approx(1, abs=0.25)


def test_training_and_runs_side_by_side_get_the_residuals_of_the_box():
    bundle, values = model(), at_speeds(30, 45, 90, 60, rows=10)
    standard = (values - bundle.arrays["centre"]) / bundle.arrays["scale"]
    alone, together = RegionalPredictor(bundle.arrays, ()), RegionalPredictor(bundle.arrays, (2,))
    expected = [alone.residuals(row, 1.0) for row in standard]
    side_by_side = [together.residuals(rows, 1.0)[:, 1] for rows in np.dstack([standard[::-1], standard])]
    trained, inside = RegionalRows([standard], [SPEED]).residuals(bundle.arrays, np.ones(40, bool))
    np.testing.assert_allclose(trained, expected, atol=1e-6)
    np.testing.assert_allclose(side_by_side, expected, atol=1e-6)
    assert inside.sum() == 30


def test_a_sensor_that_the_others_contradict_is_named_first():
    stream, values = EmpiricalModel(model()), at_speeds(60)
    values[:, FLOW] += 2
    for row in values:
        stream.step(row)
    assert stream.alarm and stream.verdict().channels[0] == FLOW


def test_on_the_box_a_model_says_that_it_is_outside_also_after_a_restart(tmp_path):
    save_bundle(model(), tmp_path / "model")
    config = DiagnosisConfig.model_validate({"models": {"learned": {"bundle": tmp_path / "model"}}})
    values = at_speeds(60, 45, rows=30)
    values[:, HEAD] += 5
    detector = Detector(PLANT, config, 1.0)
    results = [detector.step(Readings(f.time_s, f.values, f.quality)) for f in frames(values)]
    seen = [(result.residuals[0].outside, len(result.anomalies)) for result in results]
    assert seen[10:] == [(False, 1)] * 20 + [(True, 0)] * 30
    restored = Detector(PLANT, config, 1.0)
    restored.restore(json.loads(json.dumps(detector.snapshot())))
    (residual,) = restored.step(Readings(60.0, values[-1], np.zeros(len(NAMES), np.uint8))).residuals
    assert residual.outside and np.isnan(residual.value)
