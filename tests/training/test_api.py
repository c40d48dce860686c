import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from smr_edge.bundles.bundle import save_bundle
from smr_tools.cli import _LAB_LIBRARIES, PackageGroup
from smr_training import api
from support import pump_loop

PAGE = Path(__file__).parents[2] / "docs/python.md"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def labelled():
    save_bundle(pump_loop.bundle(), Path("model"))
    frame = pd.DataFrame(pump_loop.columns(runs=1))
    frame.to_csv("rows.csv", index=False)
    return frame


def test_the_examples_of_the_manual_run():
    examples = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    assert sum("assert " in example for example in examples) >= 3
    exec(compile("\n".join(examples), PAGE.name, "exec"), {})


def test_the_command_and_the_api_agree_with_scikit_learn(smr, labelled):
    from sklearn.metrics import accuracy_score, precision_score

    labelled.loc[:9, "label"] = "leak"  # wrong on purpose, so that the scores are not all 1
    labelled.to_csv("rows.csv", index=False)
    printed = smr("predict", "model", "rows.csv", "--out", "answers.csv").out
    written, answers = pd.read_csv("answers.csv"), api.predict("model", labelled)
    assert list(written.columns[:4]) == ["time_s", "run", "label", "condition"]
    pd.testing.assert_frame_equal(written, answers, check_dtype=False)
    scores = api.score(api.load("model"), "rows.csv")
    assert scores["accuracy"] == accuracy_score(labelled.label, written.condition) < 1
    precision = precision_score(labelled.label == "normal", written.condition == "normal")
    assert scores["classes"]["normal"]["precision"] == precision
    assert f"{100 * scores['accuracy']:.2f} %" in printed


def test_predict_needs_no_lab_library(labelled):
    blocked = f"import sys; sys.modules.update(dict.fromkeys({sorted(_LAB_LIBRARIES)}))"
    program = f"{blocked}; from smr_tools.cli import main; main('predict model rows.csv --out a.csv'.split())"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0 and "Accuracy" in done.stdout, done.stderr


def test_a_frame_keeps_its_index_and_may_mix_words_with_numbers(labelled):
    times = pd.date_range("2027-01-01", periods=len(labelled), freq="s", tz="Asia/Tokyo")
    frame = labelled.drop(columns=["time_s", "run", "label"]).set_index(times).astype({"flow": object})
    frame.iloc[3, frame.columns.get_loc("flow")] = "Bad"
    answers = api.predict("model", frame, reading=api.ReadOptions(zone="Europe/Berlin"))
    assert answers.index.equals(times) and (answers["timestamp"] == times).all()
    assert "'flow', of 300: 1 empty or not a number" in answers.attrs["notes"][0]
    with pytest.raises(api.InputError, match="no labels"):
        api.score("model", frame)


def test_a_label_named_like_an_answer_or_a_quality_is_kept(labelled):
    frame = labelled.rename(columns={"label": "condition"})
    assert api.predict("model", frame, label="condition")["given_condition"].equals(frame["condition"])
    frame = labelled.assign(quality=np.where(labelled.label == "normal", "good", "bad"))
    assert api.score("model", frame, label="quality")["foreign_labels"] == ["bad", "good"]


def test_an_output_may_not_land_among_the_inputs(smr, labelled):
    assert "folder of input tables" in smr("predict", "model", ".", "--out", "answers.csv").err


@pytest.mark.parametrize(
    "words", ["predict", "retrain", "train classifier", "train anomaly", "train balances", "review"]
)
def test_every_command_that_reads_a_table_has_the_readers_options(words):
    command = PackageGroup("smr", "smr_tools.commands")
    for word in words.split():
        command = command.get_command(None, word)
    assert {"zone", "time_unit", "bad_value", "sheet", "long"} <= {option.name for option in command.params}
