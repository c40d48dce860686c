import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

from smr_edge.core.errors import InputError
from smr_edge.tables.reader import read_table
from smr_training.uq.workflow import run

UNIT = {"distribution": "uniform", "min": 0, "max": 1}
MODEL = """
from pathlib import Path

def peak(a, material):
    calls = Path(__file__).with_name("calls")
    with calls.open("a") as file:
        file.write(".")
    if calls.stat().st_size == 30 and calls.with_name("interrupt").exists():
        raise KeyboardInterrupt
    if a < float(calls.with_name("lowest").read_text()):
        raise ArithmeticError("did not converge")
    return {"peak_k": 1000 + 100 * a, "name": material}
"""
# Doubles the first number of the deck, and prints it as Fortran would.
AWK = '/^flow/ { result = sprintf("%.12E", 2 * $2); sub("E", "D", result); print "peak =", result, "K" }'


@pytest.fixture
def study(tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    (tmp_path / "lowest").write_text("0")

    def write(model=None, **keys):
        keys = {
            "model": model or {"python": "model.py:peak", "output": "peak_k"},
            "inputs": {"a": UNIT},
            "fixed": {"material": "Zr4"},
            "samples": 59,
            "sobol_samples": 0,
        } | keys
        (tmp_path / "study.yaml").write_text(yaml.safe_dump(keys))
        return tmp_path / "study.yaml"

    return write


def calls(folder):
    return (folder / "calls").stat().st_size


@pytest.fixture
def without_plots(monkeypatch):
    """Drawing takes most of a small study's time."""
    monkeypatch.setattr("smr_training.uq.workflow.sections", lambda result: [])


def test_failed_runs_are_counted_against_the_bound(smr, study, tmp_path):
    (tmp_path / "lowest").write_text("0.01")
    options = ["--out", tmp_path / "r.html", "--table", tmp_path / "t.csv", "--jobs", 1]
    outcome = smr("uq", study(samples=200), *options)
    table = read_table(tmp_path / "t.csv")
    a, peaks_k = table.numbers("a"), table.numbers("peak_k")
    failures = int((a < 0.01).sum())
    assert (outcome.status, 0 < failures < 5) == (0, True)
    assert np.array_equal(np.isnan(peaks_k), a < 0.01)
    # The bound of order 5 is the fifth largest, and each failed run takes one of the places above it.
    assert f"at most {1000 + 100 * np.sort(a)[failures - 5]:.5g} (order 5)" in outcome.out
    assert f"{failures} of 200 samples" in outcome.out
    assert "ArithmeticError: did not converge" in (tmp_path / "r.html").read_text()

    outcome = smr("uq", study(limit=2000), *options)
    assert (outcome.status, "no bound" in outcome.err, "NOT SHOWN" in outcome.out) == (1, True, True)


def test_an_interrupted_study_goes_on_and_a_finished_one_only_on_request(study, tmp_path, without_plots):
    path, out = study(), tmp_path / "r.html"
    (tmp_path / "interrupt").touch()
    with pytest.raises(KeyboardInterrupt):
        run(path, out, jobs=1)
    with (tmp_path / "r.runs.jsonl").open("a") as log:
        log.write('{"inputs": {"a": 0.')  # as a power cut leaves it
    resumed = run(path, out, jobs=1)
    assert calls(tmp_path) == 59 + 1
    assert np.array_equal(resumed.values, 1000 + 100 * resumed.columns()["a"])
    run(path, out, jobs=1, samples=93, resume=True)
    assert calls(tmp_path) == 93 + 1
    assert np.array_equal(run(path, out, jobs=1).values, resumed.values)
    assert calls(tmp_path) == 93 + 1 + 59
    assert len((tmp_path / "r.runs.jsonl.previous").read_text().splitlines()) == 93 + 2


def test_the_runs_of_a_model_that_has_changed_are_not_used(study, tmp_path, without_plots):
    path, out = study(), tmp_path / "r.html"
    (tmp_path / "interrupt").touch()
    with pytest.raises(KeyboardInterrupt):
        run(path, out, jobs=1)
    (tmp_path / "model.py").write_text(MODEL.replace("1000", "2000"))
    with pytest.raises(InputError, match="the model has changed"):
        run(path, out, jobs=1, resume=True)
    assert run(path, out, jobs=1).values.min() > 2000


def test_a_file_that_is_no_log_is_left_alone(study, tmp_path):
    (tmp_path / "r.runs.jsonl").write_text(json.dumps({"mine": 1}) + "\n")
    with pytest.raises(InputError, match="line 1: not part of a log"):
        run(study(), tmp_path / "r.html")
    assert "mine" in (tmp_path / "r.runs.jsonl").read_text()


def test_a_command_reads_its_template_and_gets_text_untouched(study, tmp_path):
    text = f"007; touch {tmp_path}/x $(touch {tmp_path}/x) {{{{a}}}}"
    (tmp_path / "deck.inp").write_bytes(b"$ 20 \xb0C ${x}\r\nflow {{ a }} \r\nnodes {{nodes:4d}}\r\n")
    (tmp_path / "solve.sh").write_text(
        f'printf %s "$2" > {tmp_path}/argument; cp "$1" {tmp_path}/filled\n'
        f"echo peak = 0 > out.txt; LC_ALL=C awk '{AWK}' \"$1\" >> out.txt"
    )
    model = {
        "command": ["sh", "solve.sh", "deck.inp", "{{material}}"],
        "template": "deck.inp",
        "result_file": "out.txt",
        "result_pattern": r"^peak = (\S+)",
    }
    result = run(study(model, fixed={"material": text, "nodes": 20}), jobs=1)
    a = result.columns()["a"]
    assert result.values == pytest.approx(2 * a, rel=1e-10)
    assert (tmp_path / "filled").read_bytes() == b"$ 20 \xb0C ${x}\r\nflow %a \r\nnodes   20\r\n" % float(
        a[-1]
    )
    assert ((tmp_path / "argument").read_text(), (tmp_path / "x").exists()) == (text, False)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo mesh too coarse >&2; exit 3", "exit status 3: mesh too coarse"),
        ("echo '*****'", "its result is not a number"),
        ("echo NaN", "the result is nan"),
    ],
)
def test_a_command_that_always_fails_is_given_up_early(study, tmp_path, script, cause):
    (tmp_path / "solve.sh").write_text(script)
    with pytest.raises(InputError, match=f"the first 20 runs all failed; the last: {cause}"):
        run(study({"command": ["sh", "solve.sh", "{{a}}"]}, fixed={}), jobs=1)


def test_a_run_that_hangs_is_ended_with_its_children(study, tmp_path):
    (tmp_path / "solve.sh").write_text(
        f"[ -e {tmp_path}/child ] && exec echo $1\nsleep 100 & echo $! > {tmp_path}/child; wait"
    )
    result = run(study({"command": ["sh", "solve.sh", "{{a}}"], "timeout_s": 1}, fixed={}), jobs=1)
    assert "did not end within timeout_s" in result.outputs.causes[0]
    status = Path(f"/proc/{int((tmp_path / 'child').read_text())}/status")
    assert not status.exists() or "zombie" in status.read_text()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"python": "model.py"}, "FILE.py:FUNCTION"),
        ({"python": "absent.py:peak"}, "absent.py: No such file"),
        ({"python": "model.py:trough"}, "has no function trough"),
        ({"python": "model.py:peak"}, "name one of the results peak_k, name"),
        ({"python": "model.py:peak", "output": "a"}, "needs another name"),
        ({"command": "echo {{a}} > out"}, "no shell is used"),
        ({"command": ["./absent", "{{a}}"]}, "not an executable file"),
        ({"command": ["echo", "{{a}}"]}, "material would have no effect"),
        ({"command": ["echo", "{{b}}"]}, "{{b}} is not a sampled or fixed input"),
        ({"command": ["echo", "{{material:8.3f}}"]}, "Unknown format code"),
        ({"command": [shutil.which("echo")], "result_file": "../out"}, "in the run's own folder"),
        ({"command": ["echo"], "result_pattern": "peak"}, "needs one group"),
    ],
)
def test_a_bad_model_gets_one_message(smr, study, tmp_path, model, message):
    outcome = smr("uq", study(model), "--out", tmp_path / "r.html", "--jobs", 1)
    assert (outcome.status, message in outcome.err, (tmp_path / "r.html").exists()) == (2, True, False)
