import numpy as np
import pytest

from benchmarks.feba import read_tests
from smr_edge.config.loading import shipped
from smr_edge.tables.reader import read_table
from smr_edge.tables.writer import write_table
from smr_sim.reflood.case import Coefficients, load_case, shipped_cases
from smr_sim.reflood.model import simulate
from smr_training.reflood_tuning import tune


@pytest.mark.parametrize("case", shipped_cases())
def test_each_case_writes_a_history_that_ends_quenched(smr, tmp_path, case):
    assert smr("reflood", case, "--out", tmp_path / "run.csv").status == 0
    table = read_table(tmp_path / "run.csv")
    assert table.names == ("time_s", "elevation_m", "clad_temperature_k")
    time_s, _, clad_k = table.matrix(table.names).T
    assert clad_k[time_s == 0].max() > 1000
    assert clad_k[time_s == time_s.max()].max() < 450


def test_options_reach_the_model(smr, tmp_path):
    options = ("--pressure-kpa", 300, "--flooding-rate-m-s", 0.05, "--elevation-m", 2.2)
    outcome = smr("reflood", "feba", *options, "--out", tmp_path / "run.csv")
    case = load_case("feba").varied({"pressure_kpa": 300, "flooding_rate_m_s": 0.05}, elevations_m=[2.2])
    written_k = read_table(tmp_path / "run.csv").numbers("clad_temperature_k")
    assert written_k.max() == pytest.approx(simulate(case).clad_k.max(), abs=0.1)
    assert "extrapolation" not in outcome.out
    assert "extrapolation" in smr("reflood", "feba", "--pressure-kpa", 900, "--out", tmp_path / "run.csv").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["febba"], "rbht-8009"),
        (["feba", "--pressure-kpa", "4.1"], "pressure_kpa 4.1"),
        (["feba", "--flooding-rate-m-s", "3.8"], "flooding_rate_m_s 3.8"),
        (["feba", "--elevation-m", "9"], "above the top"),
    ],
)
def test_bad_input_writes_nothing(smr, tmp_path, arguments, message):
    outcome = smr("reflood", *arguments, "--out", tmp_path / "run.csv")
    assert (outcome.status, list(tmp_path.iterdir())) == (2, [])
    assert message in outcome.err


def test_a_case_file_is_checked_and_never_overwritten(smr, tmp_path):
    path, text = tmp_path / "mine.yaml", shipped("configs", "reflood", "feba.yaml").read_text()
    path.write_text(text)
    assert smr("reflood", path, "--out", tmp_path / "run.csv").status == 0
    assert (smr("reflood", path, "--out", path).status, path.read_text()) == (2, text)
    path.write_text(text.replace("3.901e-3", "39.01"))
    assert "hydraulic diameter" in smr("reflood", path, "--out", tmp_path / "run.csv").err


TRUE = Coefficients(film_w_m2k=330, steam_factor=0.8, rewet_superheat_k=290)


@pytest.fixture(scope="module")
def simulated_tests(tmp_path_factory):
    """A folder like FEBA's, from the model with other coefficients than the shipped ones."""
    rows = []
    for test, (bar, cm_s) in enumerate([(4, 4), (6, 6), (4, 6)]):
        conditions = {"pressure_kpa": 100 * bar, "flooding_rate_m_s": cm_s / 100}
        case = load_case("feba").varied(conditions | dict(TRUE), duration_s=400)
        run = simulate(case)
        for elevation_m, clad_k in zip(case.elevations_m, run.clad_k.T, strict=True):
            readings = zip(run.time_s[::20], clad_k[::20], strict=True)
            rows += [(test, bar, cm_s, elevation_m, s, k, k + 30 * (s > 0)) for s, k in readings]
    names = "test pressure_bar flooding_rate_cm_s elevation_m time_s clad_temperature_k trace_nominal_k"
    folder = tmp_path_factory.mktemp("feba")
    shuffled = np.random.default_rng(0).permutation(rows)
    write_table(folder / "measured.csv", dict(zip(names.split(), shuffled.T, strict=True)))
    return folder


def test_tuning_recovers_known_coefficients(simulated_tests):
    found = tune(read_tests(simulated_tests / "measured.csv")[0])
    assert found.steam_factor == pytest.approx(TRUE.steam_factor, rel=0.1)
    assert found.rewet_superheat_k == pytest.approx(TRUE.rewet_superheat_k, rel=0.1)


def test_the_benchmark_scores_each_test_left_out(run_benchmark, simulated_tests, tmp_path):
    outcome = run_benchmark("feba", simulated_tests, "--report", tmp_path / "feba.html")
    total = next(line for line in outcome.out.splitlines() if "all 1944 rows" in line).split()
    assert float(total[4]) < 60
    assert total[-1] == "29.8)"
    assert (tmp_path / "feba.html").read_text().count("<img") == 3


def test_the_benchmark_names_a_gap_in_its_table(run_benchmark, simulated_tests, tmp_path):
    lines = (simulated_tests / "measured.csv").read_text().splitlines()
    lines[4] = lines[4].rpartition(",")[0] + ","
    (tmp_path / "measured.csv").write_text("\n".join(lines))
    outcome = run_benchmark("feba", tmp_path)
    assert outcome.status == 2
    assert "line 5: trace_nominal_k is missing" in outcome.err
