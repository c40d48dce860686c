import json

import numpy as np
import pytest

from benchmarks import healthy
from smr_edge.bundles.bundle import load_bundle
from smr_edge.config.loading import shipped
from smr_edge.diagnosis.recognition.classifier import ConditionClassifier
from smr_edge.tables.reader import read_table
from smr_sim.pwr.faults import ACCIDENTS
from smr_sim.pwr.reference import reference_plant
from smr_training.classifier.evaluation import started_midway, try_out
from smr_training.dataset import missions, restless_missions
from smr_training.shipped.classifier import plant_runs


@pytest.fixture(scope="module")
def model():
    return ConditionClassifier.of(load_bundle(shipped("models", "classifier")))


def test_the_shipped_model_names_normal_operation_on_unseen_plants(model):
    data = plant_runs(missions(50, 12, 0, 0) + restless_missions(50, 6))
    trial, late = try_out(model, data), try_out(model, started_midway(data))
    assert trial.accuracy > 0.97
    assert trial.false_fault_share == trial.unknown_share == late.false_fault_share == 0


def test_the_shipped_model_names_each_accident_within_30_s(model):
    trial = try_out(model, plant_runs(missions(51, 0, 0, 2)))
    for name in ACCIDENTS:
        assert trial.delays_s(model.settings.classes.index(name)).max() <= 30


def test_one_wrong_channel_is_neither_an_accident_nor_unknown_but_several_are_unknown(model):
    one = plant_runs(restless_missions(52, 1))
    data = one.of_runs([np.arange(300)] * (len(one.inputs) + 1))
    channels = {channel.name: channel for channel in reference_plant().channels}
    steps = np.array([100 * channels[item.name].noise for item in one.inputs])
    for column, rows in enumerate(data.runs[:-1]):
        data.values[rows[100:], column] += steps[column]
    data.values[data.runs[-1][100:], ::3] += 3 * steps[::3]
    trial, alone = try_out(model, data), np.concatenate(data.runs[:-1])
    assert not trial.called_fault[alone].any() and not trial.answers.unknown[alone].any()
    assert trial.answers.unknown[-1]


def test_a_data_set_has_every_channel_and_accident_and_is_seeded(smr, tmp_path):
    for name in ("a", "b"):
        options = ("--runs", 1, "--accident-runs", 1, "--period-s", 5, "--jobs", 1)
        assert smr("dataset", "--out", tmp_path / f"{name}.csv", *options).status == 0
    table = read_table(tmp_path / "a.csv")
    assert table.channel_names() == list(reference_plant().channel_index)
    assert (len(table.runs()), table.period_s()) == (1 + len(ACCIDENTS), 5)
    assert set(table.text("label").tolist()) > set(ACCIDENTS)
    assert set(table.text("label")[table.text("health") == "fault"].tolist()) - {""} == set(ACCIDENTS)
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()


def test_the_healthy_hours_resume(run_benchmark, tmp_path, monkeypatch):
    command = ("healthy", "--hours", 0.05, "--progress", tmp_path / "progress.json")
    first = run_benchmark(*command)
    assert "of 180\n" in first.out and "anomaly_events: 0" in first.out
    monkeypatch.setattr(healthy, "record_mission", None)
    assert run_benchmark(*command) == first
    (tmp_path / "progress.json").write_text(json.dumps({"mine": 1}))
    assert "is not a progress file" in run_benchmark(*command).err
