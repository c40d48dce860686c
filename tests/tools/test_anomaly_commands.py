import numpy as np
import pytest
from scipy.signal import lfilter

from benchmarks.skab import scores
from smr_edge.config.diagnosis import DiagnosisConfig
from smr_edge.config.loading import load_yaml
from smr_edge.tables.reader import read_table
from smr_edge.tables.writer import write_table
from support.pipework import NAMES, OUTFLOW, healthy


def pipework(path, rows, seed=0, leak=slice(0), **others):
    values = healthy(rows, 60 + 10 * np.sin(np.arange(rows) / 30), seed)
    values[leak, OUTFLOW] -= 2
    write_table(path, dict(zip(NAMES, values.T, strict=True)) | others)
    return path


def test_train_then_predict(smr, tmp_path):
    normal, other = pipework(tmp_path / "a.csv", 500), pipework(tmp_path / "b.csv", 500, 1)
    assert smr("train", "anomaly", normal, "--calibrate", other, "--out", tmp_path / "m").status == 0
    labels = np.repeat(["normal", "leak"], [200, 100])
    faulty = pipework(tmp_path / "c.csv", 300, 2, slice(200, None), label=labels)
    outcome = smr("predict", tmp_path / "m", faulty, "--out", tmp_path / "out.csv")
    result = read_table(tmp_path / "out.csv")
    assert {"score", "alarm", "channel", "outside"} <= set(result.names) and result.rows == 300
    assert result.numbers("alarm")[:200].mean() < 0.1 and result.numbers("alarm")[205:].all()
    assert result.text("channel")[-1] == "outflow"
    assert f"Detected {result.numbers('alarm')[200:].mean():.2%} of 100 fault rows" in outcome.out


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (20, (), "at least 50"),
        (200, ("--method", "feedforward"), "--target"),
        (200, ("--operating-point", "speed"), "at least 400"),
        (500, ("--operating-point", "speed", "--inputs", "speed"), "0 inputs besides the operating point"),
        (500, ("--operating-point", "speed", "--method", "feedforward", "--target", "head"), "linear only"),
        (200, ("--inputs", "flow,haed"), "did you mean 'head'"),
        (200, ("--inputs", "valve,running"), "no channel ever changes"),
    ],
)
def test_bad_training_input_gets_one_message_and_no_bundle(smr, tmp_path, rows, options, message):
    outcome = smr("train", "anomaly", pipework(tmp_path / "a.csv", rows), "--out", tmp_path / "m", *options)
    assert outcome.status == 2 and message in outcome.err and not (tmp_path / "m").exists()


def test_balances_are_fitted_in_place_and_comments_stay(smr, tmp_path):
    path = tmp_path / "diagnosis.yaml"
    path.write_text(
        "balances:\n  pipe:  # Darcy\n    residual: lag(head, 3) - k * lag(flow, 3) ** n\n"
        "    coefficients: {k: 0.1, n: 1.5}\n    limits: {20: 9}\n    process: alarm_bell\nupset: siren\n"
    )
    table = pipework(tmp_path / "a.csv", 1200, run=np.arange(1200) // 300)
    assert smr("train", "balances", table, "--config", path, "--out", path).status == 0
    pipe = load_yaml(path, DiagnosisConfig).balances["pipe"]
    assert pipe.coefficients == pytest.approx({"k": 0.01, "n": 2}, rel=0.03)
    assert 0.05 < pipe.limits[20] < 0.2 and "# Darcy" in path.read_text()


def room(path, events):
    hours, random = 3000, np.random.default_rng(3)
    outside = 10 * np.sin(np.arange(hours) / 200) + 3 * random.standard_normal(hours)
    inside = 30 + 0.5 * lfilter([0, 0.1], [1, -0.9], outside) + 0.05 * random.standard_normal(hours)
    for start, change in events:
        inside[start : start + 8] += change
    write_table(path, {"time_s": np.arange(hours) * 3600, "<room>": inside, "outside": outside})
    return path


def test_a_review_finds_the_planted_events_and_the_cause(smr, tmp_path):
    history = room(tmp_path / "room.csv", [(1000, 6.0), (2000, -2.5)])
    outcome = smr("review", history, "--target", "<room>", "--out", tmp_path / "r.html")
    assert "2 events" in outcome.out and outcome.out.count("found by both") == 2
    assert "3600000 s to" in outcome.out and "cause to effect: outside, <room>" in outcome.out
    page = (tmp_path / "r.html").read_text()
    assert page.count("<img") == 4 and "<room>" not in page


def test_a_healthy_history_has_events_only_by_the_paper_s_rule(smr, tmp_path):
    arguments = ("review", room(tmp_path / "room.csv", []), "--target", "<room>", "--network", "feedforward")
    assert ": 0 events" in smr(*arguments, "--out", tmp_path / "r.html").out
    assert ": 0 events" not in smr(*arguments, "--out", tmp_path / "r.html", "--every-cluster").out


def test_the_flicker_of_a_coarse_sensor_is_no_event(smr, tmp_path):
    drive, noise = np.random.default_rng(0).standard_normal((2, 1000))
    flow = np.round(32 + 0.4 * noise).clip(31, 33)
    flow[600:640] -= 4
    write_table(tmp_path / "a.csv", {"flow": flow, "drive": drive})
    outcome = smr("review", tmp_path / "a.csv", "--target", "flow", "--out", tmp_path / "r.html")
    assert ": 1 events" in outcome.out and "row 601 to row 640" in outcome.out


def test_a_misfit_smaller_than_the_step_between_rows_is_no_event(smr, tmp_path):
    drive = np.sin(np.arange(800) / 9) + 0.5 * np.sin(np.arange(800) / 31)
    level = 3 * drive + 1  # without noise, so that any misfit is many deviations
    level[400:420] += 2
    write_table(tmp_path / "a.csv", {"level": level, "drive": drive})
    arguments = ("--target", "level", "--network", "feedforward", "--out", tmp_path / "r.html")
    outcome = smr("review", tmp_path / "a.csv", *arguments)
    assert ": 1 events" in outcome.out and "row 401 to row 420: peak error +2" in outcome.out


def test_training_writes_a_report_in_which_channel_names_stay_text(smr, tmp_path):
    table = pipework(tmp_path / "a.csv", 900, **{"<b>$x": np.random.default_rng(0).normal(size=900)})
    outcome = smr("train", "anomaly", table, "--operating-point", "speed", "--out", tmp_path / "m")
    page = (tmp_path / "m/report.html").read_text()
    measured = next(line for line in outcome.out.splitlines() if line.startswith("In alarm on"))
    assert measured in page and "Operating points" in page
    assert "&lt;b&gt;$x" in page and "<b>$x" not in page


def test_labelled_faults_among_the_healthy_rows_are_pointed_out(smr, tmp_path):
    for faults in (0, 20):
        table = pipework(tmp_path / "a.csv", 300, anomaly=(np.arange(300) < faults) * 1)
        outcome = smr("train", "anomaly", table, "--out", tmp_path / "m")
        assert ("'anomaly' varies" in outcome.out) == bool(faults)


def test_advice_shows_its_reasons(smr):
    outcome = smr("advise", "--example", "empirical", "knows_cause=no", "noise_correlates=YES")
    assert "no   Does physics already tell the cause?" in outcome.out and "Causal inference" in outcome.out
    assert smr("advise", "knows_cause=perhaps").status == 2


def test_skab_scores_match_a_count_by_hand():
    alarm, truth = np.array([[1, 1, 1, 0, 0, 0, 0], [1, 1, 0, 1, 1, 0, 0]], bool)
    assert scores(alarm, truth) == pytest.approx((4 / 7, 1 / 3, 1 / 2))


def test_a_balance_that_inherits_its_limits_gets_its_own(smr, tmp_path):
    path = tmp_path / "diagnosis.yaml"
    path.write_text(
        "balances:\n  pipe:\n    <<: {limits: {20: 9}}\n    residual: head - k * flow ** 2\n"
        "    coefficients: {k: 0.1}\n"
    )
    table = pipework(tmp_path / "a.csv", 1200, run=np.arange(1200) // 300)
    outcome = smr("train", "balances", table, "--config", path, "--out", path)
    assert f"limit {load_yaml(path, DiagnosisConfig).balances['pipe'].limits[20]:g} over" in outcome.out
