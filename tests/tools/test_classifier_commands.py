import numpy as np
import pytest

from smr_edge.bundles.bundle import load_bundle, save_bundle
from smr_edge.tables.reader import read_table
from smr_edge.tables.table import Table
from smr_edge.tables.writer import write_table
from smr_training.classifier.history import read_history
from smr_training.classifier.runs import ColumnRoles
from support import pump_loop
from support.pump_loop import CHANNELS, EFFECTS, run


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_bundle(pump_loop.bundle(), tmp_path / "current")
    return tmp_path


def history(values):
    stamps = np.datetime64("2027-03-01T00:00:00") + np.arange(len(values))
    return {
        "time_s": np.arange(len(values)),
        "timestamp": stamps,
        **dict(zip(CHANNELS, values.T, strict=True)),
    }


def predict(smr, folder, model, values):
    write_table(folder / "rows.csv", history(values))
    assert smr("predict", model, "rows.csv", "--out", "answers.csv").status == 0
    return read_table(folder / "answers.csv")


def retrain(smr, folder, values, intervals, *options):
    write_table(folder / "history.csv", history(values))
    (folder / "spans.csv").write_text(f"start,end,label\n{intervals}\n")
    return smr(
        "retrain", "history.csv", "--intervals", "spans.csv", "--model", "current", "--out", "new", *options
    )


def test_the_paper_recipe_is_saved_beside_a_report_on_both(smr, folder):
    columns = pump_loop.columns(runs=4)
    columns["Kind"] = [label.replace("leak", "<b>leak") for label in columns.pop("label")]
    write_table(folder / "runs.csv", columns)
    result = smr(
        "train", "classifier", "runs.csv", "--out", "m", "--label", "kind", "--recipe", "paper", "--epochs", 4
    )
    assert result.status == 0
    manifest = load_bundle(folder / "m").manifest
    assert (manifest.settings["recipe"], manifest.sample_period_s) == ("paper", 1)
    assert tuple(item.name for item in manifest.inputs) == CHANNELS
    assert manifest.scores["shuffled_row_accuracy"] > 0.9
    page = (folder / "m" / "report.html").read_text()
    assert "default recipe" in page and "&lt;b&gt;leak" in page and "<b>leak" not in page
    answers = predict(smr, folder, "m", run("clog", 99)[0])
    assert answers.names == ("time_s", "condition", "confidence", "unknown")
    assert answers.text("condition")[[0, -1]].tolist() == ["normal", "clog"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"label": np.full(300, "normal")}, (), "only the class 'normal'"),
        ({"label": np.arange(300) / 7}, (), "300 classes"),
        ({"time_s": -np.arange(300)}, (), "line 3: time_s runs backwards"),
        ({}, ("--label", "state"), "no column 'state'"),
        ({}, ("--inputs", "flow,torque"), "no column 'torque'"),
        ({}, ("--healthy", "fine"), "--healthy fine"),
    ],
)
def test_a_bad_table_gets_one_message_and_no_model(smr, folder, change, options, message):
    write_table(folder / "runs.csv", pump_loop.columns(runs=1) | change)
    result = smr("train", "classifier", "runs.csv", "--out", "m", *options)
    assert result.status == 2 and message in result.err
    assert not (folder / "m").exists()


def test_predict_names_missing_columns_and_spares_its_input(smr, folder):
    (folder / "rows.csv").write_text("flow,head\n1,2\n")
    assert "no column 'current', 'level'" in smr("predict", "current", "rows.csv", "--out", "a.csv").err
    assert "is the input table" in smr("predict", "current", "rows.csv", "--out", "rows.csv").err


def test_retraining_learns_a_drift_and_still_names_old_faults(smr, folder):
    drift = np.array([-2, -1, 0, -3, 1, 0, 0, 4])
    values = run("normal", 1, rows=1500)[0] + drift
    assert predict(smr, folder, "current", values).numbers("unknown").mean() > 0.9
    assert retrain(smr, folder, values, "2027-03-01 00:00,2027-03-02 00:00,Normal").status == 0
    for kind in ("leak", "clog"):
        answers = predict(smr, folder, "new", run(kind, 99)[0] + drift)
        assert answers.text("condition")[[30, -1]].tolist() == ["normal", kind]
        assert answers.numbers("unknown")[30] == 0
    kept = [load_bundle(folder / name).arrays["taught_labels"] for name in ("current", "new")]
    assert np.bincount(kept[1])[:2].tolist() == np.bincount(kept[0])[:2].tolist()


def test_a_fault_labelled_healthy_is_refused_unless_it_is_excluded(smr, folder):
    values = run("normal", 1, rows=1500)[0]
    values[100:900] += EFFECTS["leak"] * np.linspace(0.7, 1.5, 800)[:, None]
    result = retrain(smr, folder, values, "0,1500,normal")
    assert result.status == 1 and "Earlier leak" in result.err
    assert not (folder / "new").exists()
    assert retrain(smr, folder, values, "0,1500,normal\n100,1000,exclude").status == 0


@pytest.mark.parametrize("kinds", [("normal", "leak"), ("normal", "leak", "clog")])
def test_retraining_adds_a_new_fault(smr, folder, kinds):
    save_bundle(pump_loop.bundle(kinds), folder / "current")
    values, spans = run("seizure", 1, rows=900, onset=300)[0], "0,300,normal\n300,900,seizure"
    assert "--new-fault" in retrain(smr, folder, values, spans).err
    assert retrain(smr, folder, values, spans, "--new-fault", "seizure").status == 0
    assert predict(smr, folder, "new", values).text("condition")[[200, -1]].tolist() == ["normal", "seizure"]


@pytest.mark.parametrize(
    ("spans", "message"),
    [
        ("0,200,normal\n100,300,leak", "line 3: overlaps"),
        ("200,100,normal", "the end is not after the start"),
        ("2020-01-01,2020-01-02,normal", "no row of the history"),
        ("0,50,normal", "has 50 labelled rows"),
    ],
)
def test_bad_intervals_are_named(smr, folder, spans, message):
    result = retrain(smr, folder, run("normal", 1, rows=300)[0], spans)
    assert result.status == 2 and message in result.err


def test_suspect_sensors_are_left_out_from_before_they_failed():
    values = run("normal", 1, rows=1000)[0]
    values[500:600, 0] = values[200, 1] = values[800:900] = np.nan
    spans = {"start": [0, 950], "end": [1000, 960], "label": ["normal", "exclude"], "channel": ["", "sump"]}
    data, left_out = read_history(
        pump_loop.bundle(),
        Table("h", history(values)),
        Table("s", spans),
        ColumnRoles(),
        lead_days=100 / 86_400,
    )
    assert left_out == {"flow": 0.2, "sump": 0.01}
    assert np.flatnonzero(np.isnan(data.values[:800, 0])).tolist() == list(range(400, 600))
    assert np.flatnonzero(data.labels < 0).tolist() == list(range(800, 900))


def test_a_first_model_learns_from_an_export_and_intervals(smr, folder):
    write_table(folder / "history.csv", history(run("leak", 1, rows=400, onset=200)[0]))
    (folder / "spans.csv").write_text("start,end,label\n0,200,fine\n205,400,leak\n")
    options = ("--intervals", "spans.csv", "--epochs", 8, "--no-compare")
    result = smr("train", "classifier", "history.csv", "--out", "m", *options)
    assert result.status == 0 and "Too few runs show fine, leak" in result.out
    assert "Caution: only 59 rows were tested" in result.out
    assert "Caution: only 59 rows were tested" in (folder / "m/report.html").read_text()
    assert predict(smr, folder, "m", run("leak", 99)[0]).text("condition")[[30, -1]].tolist() == [
        "fine",
        "leak",
    ]
