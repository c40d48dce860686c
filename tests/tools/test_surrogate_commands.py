import itertools
import json
import subprocess
import sys

import numpy as np
import pytest

from benchmarks.chf import LookUpTable, Region, ratios
from smr_edge.margins.heat_flux import bowring
from smr_edge.margins.water import latent_heat_kj_kg
from smr_edge.tables.reader import read_table
from smr_edge.tables.writer import write_table


@pytest.fixture
def runs(tmp_path):
    random = np.random.default_rng(0)
    a, b = random.random((2, 60))
    y = 2 * a + b**2 + 0.01 * random.normal(size=60)
    a[7] = np.nan
    write_table(
        tmp_path / "runs.csv", {"rig": np.arange(60) // 10, "a": a, "b": b, "same": np.ones(60), "y": y}
    )
    return tmp_path / "runs.csv"


@pytest.mark.parametrize("method", ["gp", "network", "boosting"])
def test_train_then_predict(smr, runs, tmp_path, method):
    done = smr(
        "train",
        "surrogate",
        runs,
        "--target",
        "Y",
        "--group",
        "rig",
        "--model",
        method,
        "--out",
        tmp_path / "m",
        "--folds",
        2,
    )
    assert "y from a, b, same" in done.out
    assert "1 rows with a missing value" in done.out
    assert "approximate" in done.out
    printed = smr("predict", tmp_path / "m", runs, "--out", tmp_path / "p.csv").out
    table = read_table(tmp_path / "p.csv")
    assert table.names == ("y", "mean", "lower", "upper", "outside")
    assert f"y: RMSE {np.nanmean((table.numbers('y') - table.numbers('mean')) ** 2) ** 0.5:.4g}," in printed
    assert np.flatnonzero(table.numbers("outside")).tolist() == [7]
    assert np.nanmax(np.abs(table.numbers("mean") - read_table(runs).numbers("y"))) < 0.3


@pytest.fixture
def claddings(tmp_path):
    random = np.random.default_rng(0)
    power, cladding, code = random.random(90), np.repeat(["Zr4", "FeCrAl", "<b>SiC"], 30), np.arange(90) % 3
    columns = {
        "name": [f"rod {index}" for index in range(90)],
        "power": power,
        "cladding": cladding,
        "lot": code,
        "peak_k": 800 + 100 * power + 150 * (cladding == "Zr4") + random.normal(size=90),
        "oxide_um": 20 + 5 * power + 7 * (code == 1) + 0.1 * random.normal(size=90),
    }
    columns["oxide_um"][5] = np.nan
    write_table(tmp_path / "rods.csv", columns)
    return tmp_path / "rods.csv"


def test_several_targets_are_learned_from_text_and_coded_categories(smr, claddings, tmp_path):
    options = ["--target", "peak_k,oxide_um", "--categorical", "lot", "--model", "linear"]
    done = smr("train", "surrogate", claddings, *options, "--out", tmp_path / "m")
    assert "peak_k from power, cladding, lot" in done.out
    assert "from 90 rows in 90 groups" in done.out and "from 89 rows" in done.out
    page = (tmp_path / "m/report.html").read_text()
    assert (page.count("<img"), "<b>SiC" in page, "&lt;b&gt;SiC" in page) == (2, False, True)

    (tmp_path / "new.csv").write_text("power,cladding,lot\n0.5,Zr4,1.0\n0.5,FeCrAl,2\n0.5,steel,2\n")
    assert smr("predict", tmp_path / "m", tmp_path / "new.csv", "--out", tmp_path / "p.csv").status == 0
    table = read_table(tmp_path / "p.csv")
    assert table.numbers("peak_k_mean") == pytest.approx([1000, 850, np.nan], abs=1, nan_ok=True)
    assert table.numbers("oxide_um_mean") == pytest.approx([29.5, 22.5, np.nan], abs=0.1, nan_ok=True)
    assert table.numbers("outside").tolist() == [0, 0, 1]


def test_training_again_leaves_no_file_of_the_earlier_model(smr, runs, tmp_path):
    for method, graphs in (("boosting", 1), ("linear", 0)):
        smr("train", "surrogate", runs, "--target", "y", "--model", method, "--out", tmp_path / "m")
        assert len(list((tmp_path / "m").glob("*.onnx"))) == graphs


def test_prediction_loads_no_lab_library():
    script = (
        "import sys, numpy; from smr_edge.margins.monitor import MarginMonitor\n"
        "from smr_edge.config.controller import load_config\n"
        "config = load_config(None); monitor = MarginMonitor(config.plant, config.margins)\n"
        "assert len(monitor.predict(config.graph.nodes['full_power'])) == 3\n"
        "assert not {'sklearn', 'scipy', 'pandas'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "z"], "no column 'z'"),
        (["--target", "y", "--inputs", "a,y"], "is the target"),
        (["--target", "y,a", "--baseline", "b"], "one column for each target"),
        (["--target", "y", "--categorical", "b"], "takes at most 50"),
        (["--target", "same"], "never changes"),
        (["--target", "y", "--group", "same"], "at least 3 groups"),
        (["--target", "rig", "--scale", "log"], "above zero"),
    ],
)
def test_bad_training_input_gets_one_message_and_no_output(smr, runs, tmp_path, options, message):
    done = smr("train", "surrogate", runs, "--out", tmp_path / "m", *options)
    assert (done.status, message in done.err, (tmp_path / "m").exists()) == (2, True, False)


def test_a_bundle_with_wrong_settings_is_refused(smr, runs, tmp_path):
    smr("train", "surrogate", runs, "--target", "y", "--model", "linear", "--out", tmp_path / "m")
    manifest = json.loads((tmp_path / "m/manifest.json").read_text())
    manifest["settings"]["method"] = "forest"
    (tmp_path / "m/manifest.json").write_text(json.dumps(manifest))
    done = smr("predict", tmp_path / "m", runs, "--out", tmp_path / "p.csv")
    assert (done.status, "not those of a surrogate" in done.err) == (2, True)


MEASURED = "temperature_k,conductivity_w_mk,source\n600,16.5,A\n900,19.2,A\n1200,21.1,A\n1000,20.4,B\n"


def test_measurements_narrow_a_correlation(smr, tmp_path):
    (tmp_path / "k.csv").write_text(MEASURED)
    train = ["train", "fuel", tmp_path / "k.csv", "--out", tmp_path / "m", "--correlation", "UN"]
    assert "--assume porosity=VALUE" in smr(*train).err
    assert smr(*train, "--assume", "porosity=0.05", "--uncertainty-percent", 3).status == 0
    at = ["--at", "temperature_k=1000", "--at", "porosity=0.05"]
    own, shipped = (
        [float(cell) for cell in smr("fuel", "show", model, *at).out.split()[-3:]]
        for model in (tmp_path / "m", "un")
    )
    assert shipped[0] == pytest.approx(20.276, rel=0.003)
    assert shipped[1] + 1 < own[1] < 20.1 < own[2] < shipped[2] - 1
    planned = smr(
        "fuel", "next", tmp_path / "m", "--at", "temperature_k=300:2400", "--count", 2
    ).out.splitlines()
    assert len(planned) == 3
    assert float(planned[1].split()[0]) > 1923


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("600,", "25,", "line 2: temperature_k is below 250"),
        ("19.2", "-1", "line 3: conductivity_w_mk must be above"),
        ("21.1", "", "line 4: conductivity_w_mk is missing"),
    ],
)
def test_bad_measurements_are_named_by_line(smr, tmp_path, old, new, message):
    (tmp_path / "k.csv").write_text(MEASURED.replace(old, new))
    done = smr("train", "fuel", tmp_path / "k.csv", "--out", tmp_path / "m")
    assert (done.status, message in done.err) == (2, True)


@pytest.mark.parametrize(
    "at", ["temperature_k", "temperature_k=9:1", "temperature_k=nan", "burnup=3", "temperature_k=-4"]
)
def test_a_bad_span_is_refused(smr, at):
    assert smr("fuel", "next", "uo2", "--at", at).status == 2


def test_margins_lists_every_point(smr):
    lines = smr("margins").out.splitlines()
    assert [line.split()[-1] for line in lines if line.startswith("full_power")] == ["safe"] * 3


def test_the_heat_balance_recovers_a_table_made_from_the_correlation(tmp_path):
    grid = itertools.product(np.linspace(11, 14, 7), np.linspace(1000, 2000, 9), np.linspace(-0.5, 1, 4))
    pressure, flux, quality = np.array(list(grid)).T
    a, c = bowring(pressure, flux, 0.008)
    local = (a - 0.008 * flux / 4 * quality * latent_heat_kj_kg(pressure)) / c
    columns = {
        "pressure_kpa": 1e3 * pressure,
        "mass_flux_kg_m2s": flux,
        "quality": quality,
        "chf_kw_m2": local,
    }
    write_table(tmp_path / "lut.csv", {name: values[::-1] for name, values in columns.items()})
    region = Region((11, 14), (1000, 2000), diameter_m=(0.008, 0.008))
    assert ratios(LookUpTable(tmp_path / "lut.csv"), region, 100, 0)[2] == pytest.approx(
        np.ones(100), abs=0.005
    )
