import numpy as np
import pytest
import yaml

from smr_edge.bundles.bundle import save_bundle
from smr_edge.config.loading import shipped
from smr_edge.tables.reader import read_table
from smr_training.surrogate.samples import SurrogateSamples
from smr_training.surrogate.training import FitOptions, train_surrogate

FLOW = {"distribution": "uniform", "min": 0.02, "max": 0.03}
PHYSICS = {
    "model": {"case": "reference-plant"},
    "inputs": {"flooding_rate_m_s": FLOW},
    "samples": 59,
    "sobol_samples": 0,
}


@pytest.fixture
def uq(smr, tmp_path):
    def run(study, *options):
        (tmp_path / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
        return smr("uq", tmp_path / "study.yaml", "--out", tmp_path / "report.html", "--jobs", 1, *options)

    return run


@pytest.mark.parametrize("path", sorted(shipped("configs", "studies").iterdir()), ids=lambda path: path.stem)
def test_each_shipped_study_runs_by_name(smr, tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    outcome = smr("uq", path.stem, "--samples", 59, "--sobol-samples", 0)
    assert outcome.status == 0
    assert "approximate" in outcome.out
    page = (tmp_path / f"{path.stem}.html").read_text()
    assert "Wilks bounds" in page
    assert ("Envelope" in page) == path.stem.startswith("rbht")
    assert ("1111" in page and "COBRA-TF</td>" in page) == (path.stem == "rbht-8009")


def test_the_bound_is_the_largest_of_59_rows_and_a_broken_limit_fails(uq, tmp_path):
    outcome = uq(PHYSICS | {"limit": 1150, "title": "<b>mine</b>"}, "--table", tmp_path / "rows.csv")
    peaks_k = read_table(tmp_path / "rows.csv").numbers("peak_clad_temperature_k")
    assert f"inputs only: at most {peaks_k.max():.5g}" in outcome.out
    # The physics brings its own allowance, and that is what breaks the limit.
    assert (len(peaks_k), peaks_k.max() < 1150, outcome.status) == (59, True, 1)
    page = (tmp_path / "report.html").read_text()
    assert "BROKEN" in page
    assert "<b>mine" not in page


def test_a_users_own_surrogate_is_sampled(uq, tmp_path):
    x = np.random.default_rng(0).uniform(-1, 2, (200, 3))
    samples = SurrogateSamples(["a", "b", "c"], x, x @ [2.0, -1.0, 5.0], "y")
    save_bundle(train_surrogate(samples, FitOptions(model="linear")), tmp_path / "mine")
    unit = {"distribution": "uniform", "min": 0, "max": 1}
    outcome = uq({"model": {"surrogate": "mine"}, "inputs": {"b": unit, "a": unit}, "fixed": {"c": 1}})
    rows = {line.split()[0]: line.split() for line in outcome.out.splitlines() if line}
    assert (rows["a"][2], rows["b"][2]) == ("+", "-")
    assert (float(rows["a"][3]), float(rows["b"][3])) == pytest.approx((0.8, 0.2), abs=0.03)
    assert float(rows["y:"][2].rstrip(",")) == pytest.approx(5.5, abs=0.15)
    assert "none stated" in outcome.out


PLANT_FIXED = {"prior_power_percent": 100, "pressure_kpa": 275, "inlet_subcooling_k": 40}
SURROGATE = PHYSICS | {"model": {"surrogate": "reflood-peak"}}


@pytest.mark.parametrize(
    ("study", "message"),
    [
        (PHYSICS | {"samples": 58}, "needs 59"),
        (PHYSICS | {"wilks": {"side": "both"}}, "needs 93"),
        (PHYSICS | {"wilks": {"coverage": 95}}, "wilks.coverage"),
        (PHYSICS | {"correlations": [{"between": ["flooding_rate_m_s", "x"], "spearman": 0.5}]}, "x is not"),
        (PHYSICS | {"inputs": {"a": {"distribution": "loguniform", "min": 0, "max": 1}}}, "above zero"),
        (PHYSICS | {"model": {"case": "feba", "template": "deck"}}, "template does not go with case"),
        (PHYSICS | {"sobol_samples": 100}, "power of two"),
        (PHYSICS | {"inputs": {"flow": FLOW}}, "no 'flow'"),
        (PHYSICS | {"inputs": {"flooding_rate_m_s": FLOW | {"sigma": 1}}}, "takes min, max"),
        (PHYSICS | {"inputs": {"flooding_rate_m_s": FLOW | {"min": -1}}}, "a sample cannot be run"),
        (PHYSICS | {"fixed": {"flooding_rate_m_s": 0.02}}, "only one of"),
        (PHYSICS | {"fixed": {"peak_power_kw_m": 10}}, "the clad melts"),
        (PHYSICS | {"model": {"case": "feba", "elevation_m": 7}}, "above the top"),
        (PHYSICS | {"model": {"surrogate": "absent"}}, "not a whole model bundle"),
        (PHYSICS | {"model_error": {"source": "a report", "allowance": 5}}, "allowance and experiments"),
        (SURROGATE | {"fixed": PLANT_FIXED}, "the surrogate takes"),
        (
            SURROGATE | {"fixed": PLANT_FIXED | {"initial_clad_temperature_k": 1450}},
            "59 of 59 samples have no result",
        ),
    ],
)
def test_a_bad_study_gets_one_message_and_no_report(uq, tmp_path, study, message):
    outcome = uq(study)
    assert outcome.status == 2
    assert "study.yaml" in outcome.err
    assert message in outcome.err
    assert not (tmp_path / "report.html").exists()


def test_bad_options_are_refused(uq, tmp_path):
    assert "--sobol-samples 7" in uq(PHYSICS, "--sobol-samples", 7).err
    assert "different files" in uq(PHYSICS, "--table", tmp_path / "study.yaml").err
    assert "is a folder" in uq(PHYSICS, "--table", tmp_path).err
