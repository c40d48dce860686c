"""The benchmarks' readers, on made-up files with the layout and the spelling of the published ones."""

import gzip
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import nppad
from smr_edge.tables.writer import write_table
from smr_training.classifier.runs import Split


@pytest.fixture
def nppad_copy(tmp_path):
    """Some runs have more columns, the fastest rod insertions end at 100 s, and doses lie beside them."""
    for run, rows in {
        "LOCA/5": 120,
        "LOCAC/26": 120,
        "MD/1": 120,
        "MD/2": 120,
        "RI/-93": 11,
        "RI/-4": 50,
    }.items():
        columns = {"TIME": 10.0 * np.arange(rows), "WLR": np.ones(rows)}
        columns |= dict.fromkeys(nppad._CHANNELS + ("WPCS",) * (run == "LOCA/5"), np.arange(rows) / 7)
        write_table(tmp_path / f"Operation_csv_data/{run}.csv", columns)
    write_table(tmp_path / "Dose_csv_data/LOCA/5dose.csv", {"TIME": [0.0]})
    return tmp_path


@pytest.mark.parametrize("folder", ["", "Operation_csv_data"])
def test_nppad_is_labelled_from_the_onset_and_cut_at_1000_s(nppad_copy, folder):
    data = nppad.load(nppad_copy / folder)
    assert (data.classes, len(data.inputs)) == (("LOCA", "Normal", "RI"), 38)
    labels = [data.labels[rows].tolist() for rows in data.runs]
    assert labels == [[1] * 11 + [0] * 90, [1] * 11 + [2] * 39, [1] * 101]


def test_part_of_nppad_is_refused_before_any_training(run_benchmark, nppad_copy):
    status, out, err = run_benchmark("nppad", nppad_copy)
    assert (status, out) == (2, "") and "has no run of FLB, LLB" in err


def test_test_rows_that_training_saw_are_counted(nppad_copy):
    data = nppad.load(nppad_copy)
    training, test = (np.isin(np.arange(len(data.labels)), data.runs[run]) for run in (1, 0))
    split = Split(training, ~training & ~test, test, ())
    assert nppad.repeated(data, split) == (1, 39 / 90)
    assert nppad.repeated(replace(data, values=data.values + test[:, None] / 3), split) == (0, 0)


def write_skab(path, labels):
    stamps = np.datetime64("2020-03-09T10:14:33") + np.arange(len(labels))
    values = np.random.default_rng(0).normal(30, 0.1, (len(labels), 2)) + 9 * (labels[:, None] == "1.0")
    lines = [
        f"{at.item()};{a};{b};{label};0.0" for at, (a, b), label in zip(stamps, values, labels, strict=True)
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        "\n".join(["datetime;Current;Volume Flow RateRMS;anomaly;changepoint", *lines]), newline="\r\n"
    )


def test_skab_is_found_below_the_folder_and_a_lost_label_is_named(run_benchmark, tmp_path):
    labels = np.repeat(["0.0", "1.0"], [500, 100])
    write_skab(tmp_path / "data/valve1/0.csv", labels)
    assert "default: F1 1.000" in run_benchmark("skab", tmp_path).out
    labels[550] = ""
    write_skab(tmp_path / "data/valve1/0.csv", labels)
    assert "line 552: anomaly is neither 0 nor 1" in run_benchmark("skab", tmp_path).err
    assert run_benchmark("skab", tmp_path / "nowhere").status == 2


def test_tennessee_eastman_has_its_first_file_transposed_and_may_be_compressed(run_benchmark, tmp_path):
    normal, other, fault = np.random.default_rng(0).standard_normal((3, 400, 52))
    fault[160:, 7] += 30
    for name, values in (("d00", normal.T), ("d00_te", other), ("d01_te", fault), ("d01", fault[160:])):
        np.savetxt(tmp_path / f"{name}.dat", values, "%16.7e", delimiter="")
    plain = run_benchmark("tep", tmp_path)
    assert (
        "mean of 1 faults that chose the settings: detected 100.0%" in plain.out
        and "clears within" in plain.out
    )
    for path in list(tmp_path.iterdir()):
        path.with_suffix(".dat.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    assert run_benchmark("tep", tmp_path) == plain
    assert run_benchmark("tep", tmp_path / "nowhere").status == 2
