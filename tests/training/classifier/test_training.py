from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neural_network import MLPClassifier

from smr_edge.bundles.bundle import load_bundle
from smr_edge.bundles.layers import probabilities_of
from smr_edge.bundles.network import Network
from smr_edge.config.controller import load_config
from smr_edge.core.errors import OperationError
from smr_edge.diagnosis.recognition.classifier import ConditionClassifier
from smr_edge.diagnosis.recognition.recogniser import recognise
from smr_edge.diagnosis.recognition.streams import Answers
from smr_edge.tables.table import Table
from smr_training.classifier import stored_examples
from smr_training.classifier.augmentation import Examples, balanced_rows
from smr_training.classifier.evaluation import Trial, evaluate
from smr_training.classifier.network import export_network, layers_of
from smr_training.classifier.recipe import Recipe
from smr_training.classifier.runs import ColumnRoles, from_table, split_runs
from smr_training.classifier.training import train
from support import pump_loop

DATA = pump_loop.labelled()


@given(st.integers(0, 1000))
def test_no_run_is_on_two_sides_and_each_side_has_every_class(seed):
    *sides, by_time = split_runs(DATA, seed)
    assert not by_time
    assert all(sorted(side[rows].mean() for side in sides) == [0, 0, 1] for rows in DATA.runs)
    assert all(set(DATA.labels[side]) == {0, 1, 2} for side in sides)


def test_a_class_in_one_run_is_tested_on_its_latest_rows():
    data = pump_loop.labelled(kinds=("leak",), runs=1)
    split, leak = split_runs(data, 0), data.labels == data.classes.index("leak")
    assert split.by_time == ("leak", "normal")
    assert data.times_s[split.training & leak].max() < data.times_s[split.test & leak].min()


def test_test_rows_do_not_reach_the_model():
    split, recipe = split_runs(DATA, 0), Recipe(epochs=1, hidden=(4,))
    spoiled = replace(DATA, values=np.where(split.test[:, None], 1e6, DATA.values))
    first, second = train(DATA, split, recipe), train(spoiled, split, recipe)
    assert first.networks == second.networks
    np.testing.assert_equal(first.arrays, second.arrays)


def test_balancing_draws_by_the_square_root_of_class_size():
    drawn = DATA.labels[balanced_rows(DATA, 10_000, np.random.default_rng(0))]
    assert np.bincount(drawn) / np.bincount(drawn)[0] == pytest.approx([1, 1, np.sqrt(3)], rel=0.01)


def test_the_model_withstands_noise_and_failed_channels():
    scores = evaluate(
        ConditionClassifier.of(pump_loop.bundle()), DATA.only(split_runs(DATA, 0).test)
    ).scores()
    assert min(scores[f"accuracy{end}"] for end in ("", "_noisy", "_worst_stuck", "_worst_missing")) > 0.93
    assert scores["false_fault_share"] == 0
    assert scores["calibration_error"] < 0.05


def test_an_export_that_differs_is_refused():
    rows, labels = np.eye(3, dtype=np.float32), np.arange(3)
    network = MLPClassifier((2,), random_state=0).partial_fit(rows, labels, classes=labels)
    with pytest.raises(OperationError, match="differs"):
        export_network(network, rows, network.predict_proba(rows) + 0.01)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_stored_layers_answer_as_scikit_learn_does(classes):
    rows, labels = np.random.default_rng(0).normal(0, 3, (30, 4)).astype(np.float32), np.arange(30) % classes
    network = MLPClassifier((5, 4), random_state=0).partial_fit(rows, labels, classes=range(classes))
    layers = layers_of(export_network(network, rows, network.predict_proba(rows)))
    assert probabilities_of(layers, rows) == pytest.approx(network.predict_proba(rows), abs=1e-5)


def test_the_shipped_layers_are_the_shipped_onnx_network():
    model = ConditionClassifier.of(load_bundle(load_config().classifier))
    rows = np.random.default_rng(0).normal(0, 2, (50, len(model.layers[0][0]))).astype(np.float32)
    assert model.network(rows) == pytest.approx(Network(model.onnx)(rows), abs=1e-4)


def test_scores_match_a_count_by_hand():
    labels = np.array([2, 2, 2, 1, 1, 1, 1, 2, 0, 0])
    named = np.array([2, 0, 2, 2, 2, 1, 1, 2, 2, 2])
    data = replace(DATA, labels=labels, times_s=5.0 * np.arange(10), runs=[np.arange(10)])
    trial = Trial(data, Answers(named, np.full(10, 0.8), np.zeros(10, bool), np.zeros((10, 3))))
    assert (trial.accuracy, trial.false_fault_share) == (0.5, 0.25)
    assert trial.calibration_error == pytest.approx(0.3)
    assert (trial.delays_s(1).tolist(), trial.delays_s(0).tolist()) == ([10], [np.inf])
    assert trial.confusion().tolist() == [[0, 0, 2], [0, 2, 2], [1, 0, 3]]


def test_kept_examples_lose_little_to_rounding():
    features, rng = ConditionClassifier.of(pump_loop.bundle()).features, np.random.default_rng(0)
    deviations = 50 * rng.normal(size=(20, 1, 8)) + rng.normal(size=(20, 4, 8))
    examples = Examples(
        deviations * features.scale + features.reference, np.zeros((20, 8), bool), np.arange(20)
    )
    restored = stored_examples.unpack("a", stored_examples.pack("a", examples, features), features, "")
    np.testing.assert_allclose(features.deviations(restored.means), deviations, atol=0.25)


def trained(values, labels):
    columns = {"label": labels, **dict(zip(pump_loop.CHANNELS, values.T, strict=True))}
    data = from_table(Table("short", columns), ColumnRoles())
    return ConditionClassifier.of(train(data, split_runs(data, 0), Recipe(epochs=12, hidden=(24,)))), data


def test_a_fault_that_never_ended_in_a_short_table_still_ends_with_its_signs():
    model, data = trained(*pump_loop.run("leak", 1, rows=200, onset=100))
    values = np.vstack([pump_loop.run("leak", 2, rows=60, onset=30)[0], pump_loop.run("normal", 3)[0]])
    named = recognise(model, values, np.arange(160.0), [np.arange(160)]).classes
    assert {data.classes[label] for label in named[35:60]} == {"leak"}
    assert {data.classes[label] for label in named[64:]} == {"normal"}


def test_the_default_debounce_does_not_outlast_the_spells_of_a_table():
    rows = np.random.default_rng(0).permutation(len(DATA.labels))
    model, _ = trained(DATA.values[rows[:400]], np.array(DATA.classes)[DATA.labels[rows[:400]]])
    named = recognise(model, DATA.values[rows[-400:]], np.arange(400.0), [np.arange(400)]).classes
    assert np.mean(named == DATA.labels[rows[-400:]]) > 0.95
    assert Recipe().settings_for(DATA).fault_debounce_s == 3


def test_other_labels_and_the_row_counters_of_runs_are_no_inputs():
    columns = pump_loop.columns(runs=2)
    columns |= {"sample": columns["time_s"] + 1, "Fault": (columns["label"] != "normal") * 1}
    inputs = from_table(Table("loop", columns), ColumnRoles()).inputs
    assert tuple(item.name for item in inputs) == pump_loop.CHANNELS


def test_healthy_classes_come_from_the_table_and_not_from_the_reference_plant():
    labels = np.repeat(["low_power", "power_transition", "shutdown", "rod_drop"], 10)
    columns = {"label": labels, "power": np.ones(40)}
    assert from_table(Table("runs", columns), ColumnRoles()).healthy == ("low_power",)
    columns["health"] = np.where(labels == "rod_drop", "fault", "healthy")
    assert from_table(Table("runs", columns), ColumnRoles()).healthy == (
        "low_power",
        "power_transition",
        "shutdown",
    )


def test_without_a_fault_class_no_false_fault_rate_is_claimed():
    data = replace(DATA, healthy=DATA.classes)
    assert (
        "false_fault_share"
        not in evaluate(ConditionClassifier.of(pump_loop.bundle()), data.of_runs(data.runs[:2])).scores()
    )


def test_rows_long_before_any_label_are_dropped():
    labels = np.array([-1, -1, -1, 0, -1, -1, -1, -1, 1, 1, -1])
    data = replace(DATA, labels=labels, times_s=5.0 * np.arange(11), runs=[np.arange(11)]).near_labels(10)
    assert [data.times_s[rows].tolist() for rows in data.runs] == [[5, 10, 15], [30, 35, 40, 45]]
