"""The processor time and peak memory of the commands, each on a small and a large input."""

import json
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from smr_edge.config.controller import load_config
from smr_edge.config.loading import shipped
from smr_edge.core.decision import Inputs
from smr_edge.core.errors import OperationError
from smr_edge.journal.writer import Journal
from smr_edge.runtime.session import Session
from smr_sim.faults import Fault
from smr_sim.plant import Plant

_SEED = 4701  # which no model or setting was chosen on
_FLUSH_CYCLES = 50
_ACCIDENT_S = 240.0  # from its onset to the end of a journal


class Size(NamedTuple):
    """The inputs of one size."""

    healthy: str  # options of `smr dataset`
    labelled: str
    journal_s: float
    rows: int  # of a table of experiments
    samples: int  # of an uncertainty study
    runs: int  # of a sweep


SIZES = {
    "small": Size("--runs 6", "--runs 16 --accident-runs 2", 600, 200, 2000, 1),
    "large": Size("--runs 0 --long-runs 8", "--runs 150 --accident-runs 20", 3 * 3600, 50_000, 100_000, 30),
}
# In order, since some read what earlier ones wrote. Those that begin with `api` call the Python API.
CASES = {
    "dataset": "dataset {labelled} --seed {seed} --jobs 1 --out labelled.csv",
    "dataset, healthy": "dataset {healthy} --accident-runs 0 --setpoints --seed {seed} --jobs 1 "
    "--out history.csv",
    "train forecast": "train forecast history.csv --setpoints {setpoints} --out forecast",
    "predict, forecast": "predict {models}/forecast history.csv --out answers.csv",
    "api.predict, forecast": "api predict {models}/forecast history.csv",
    "train estimates": "train estimates history.csv --ignore {setpoints} --out estimates",
    "predict, estimates": "predict {models}/estimates history.csv --out answers.csv",
    "api.predict, estimates": "api predict {models}/estimates history.csv",
    "train classifier": "train classifier labelled.csv --out classifier",
    "predict, classifier": "predict {models}/classifier history.csv --out answers.csv",
    "api.predict, classifier": "api predict {models}/classifier history.csv",
    "train anomaly": "train anomaly history.csv --out anomaly",
    "predict, anomaly": "predict anomaly history.csv --out answers.csv",
    "train balances": "train balances history.csv --out diagnosis.yaml",
    "review": "review history.csv --target hot_leg_temp_c",
    "train surrogate": "train surrogate experiments.csv --target result --out surrogate",
    "predict, surrogate": "predict surrogate experiments.csv --out answers.csv",
    "uq": "uq rbht-8009-surrogate --samples {samples} --jobs 1",
    "sweep": "sweep --runs {runs} --seed {seed} --jobs 1 --out sweep",
    "replay": "replay state",
    "export": "export state --period-s 0.1 --out export.csv",
    "incident": "incident state --out incident",
    "backup": "backup {configs} --state-dir state --out backup.tar.gz",
    "restore": "restore backup.tar.gz restored --state-dir restored-state --replace",
}
_CALL_API = (
    "import sys; from smr_training import api; getattr(api, sys.argv[1])(sys.argv[2], api.read(sys.argv[3]))"
)
# A child's peak memory starts at its parent's, so a small process stands between this one and the command.
_RUN_AND_REPORT = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(status)
"""


def _record_journal(state_dir: Path, duration_s: float) -> None:
    """The reference controller at 10 Hz, until shortly after a leak."""
    config, start_unix_s = load_config(), time.time() - duration_s
    plant = Plant(seed=_SEED, faults=[Fault(kind="coolant_leak", onset_s=duration_s - _ACCIDENT_S)])
    with Journal(state_dir, config.journal) as journal:
        session, written = Session(config, "autonomous", journal), threading.Semaphore(0)
        for cycle in range(round(duration_s / config.period_s)):
            if command := session.step(plant.frame(), Inputs(), start_unix_s + plant.time_s).command:
                plant.apply(command)
            plant.advance(config.period_s)
            if cycle % _FLUSH_CYCLES == 0:
                journal.flush(lambda _: written.release())
                written.acquire()


def _write_experiments(path: Path, rows: int) -> None:
    """Friedman's first test function, of five inputs, with noise."""
    random = np.random.default_rng(_SEED)
    a, b, c, d, e = inputs = random.uniform(size=(5, rows))
    result = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e + random.normal(size=rows)
    np.savetxt(path, np.c_[inputs.T, result], "%.5f", ",", header="a,b,c,d,e,result", comments="")


def _cost(line: str, size: Size, folder: Path) -> tuple[float, float]:
    """Run one case in a process of its own. Returns its CPU seconds and its peak MiB."""
    names = {
        "seed": _SEED,
        "setpoints": ",".join(load_config().plant.setpoint_index),
        "models": shlex.quote(str(shipped("models"))),
        "configs": shlex.quote(str(shipped("configs"))),
    }
    words = shlex.split(line.format(**names, **size._asdict()))
    arguments = ["-c", _CALL_API, *words[1:]] if words[0] == "api" else ["-m", "smr_tools", *words]
    log = folder / "log"
    command = [sys.executable, "-S", "-c", _RUN_AND_REPORT, sys.executable, *arguments]
    with log.open("wb") as file:
        result = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=file)
    has_found_a_failure = words[0] == "sweep" and result.returncode == 1  # which took no less work
    if result.returncode and not has_found_a_failure:
        raise OperationError(f"{' '.join(words)}: failed; see {log}")
    cpu_s, peak_mib = map(float, result.stdout.split())
    return cpu_s, peak_mib


def measure(folder: Path, size_name: str, only: str) -> Iterator[str]:
    """A line for each case whose name holds `only`. Results in `folder` are not measured again."""
    size, folder = SIZES[size_name], folder.absolute() / size_name
    folder.mkdir(parents=True, exist_ok=True)
    if not (results := folder / "results.json").exists():
        _write_experiments(folder / "experiments.csv", size.rows)
        _record_journal(folder / "state", size.journal_s)
        results.write_text("{}")
    costs = json.loads(results.read_text())
    for name, line in CASES.items():
        if only in name:
            if name not in costs:
                costs[name] = _cost(line, size, folder)
                results.write_text(json.dumps(costs, indent=1))
            yield f"{name}, {size_name}: {costs[name][0]:.1f} CPU s, {costs[name][1]:.0f} MiB"
