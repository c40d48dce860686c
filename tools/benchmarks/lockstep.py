"""How much faster than real time the plant runs alone, and in lock-step with the whole controller."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

from benchmarks import lockstep_round
from benchmarks.lockstep_round import WARM_UP_S, timed_round
from smr_edge.core.errors import InputError, OperationError
from smr_edge.core.text import aligned

_SOURCE_FOLDERS = ("firmware_py", "sim", "training", "tools")

Round = dict[str, float]  # CPU seconds, by what was run


@contextmanager
def _rounds_of(checkout: Path, duration_s: float, period_s: float) -> Iterator[Callable[[], Round]]:
    """Yields a function that times one round of another checkout's code, in this environment."""
    folders = [checkout.absolute() / name for name in _SOURCE_FOLDERS]
    if not all(folder.is_dir() for folder in folders):
        raise InputError(f"{checkout}: is not a checkout of smr-edge")
    with subprocess.Popen(
        [sys.executable, "-P", lockstep_round.__file__, str(duration_s), str(period_s)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))},
    ) as process:

        def one_round() -> Round:
            assert process.stdin and process.stdout
            print(file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                raise OperationError(f"{checkout}: its code cannot run this benchmark")
            return json.loads(answer)

        yield one_round


def measure(duration_s: float, period_s: float, rounds: int, beside: Path | None) -> Iterator[str]:
    """Time the lock-step simulation, and yield its speed as lines of text.

    The rounds of the checkout `beside` alternate with ours, so that both meet the same load on the machine.
    """
    ours, theirs = [], []
    with ExitStack() as stack:
        their_round = stack.enter_context(_rounds_of(beside, duration_s, period_s)) if beside else None
        timed_round(WARM_UP_S, period_s)
        for _ in range(rounds):
            theirs += [their_round()] if their_round else []
            ours.append(timed_round(duration_s, period_s))
    yield f"{duration_s:g} s of load following at {1 / period_s:g} Hz; CPU time, median of {rounds}"
    cycles, rows = duration_s / period_s, []
    for name in ours[0]:
        cpu_s = median(each[name] for each in ours)
        row = [
            f"  {name}",
            f"{duration_s / cpu_s:,.0f} times real time",
            f"{1e6 * cpu_s / cycles:.1f} us a cycle",
        ]
        if theirs:
            their_cpu_s = median(each[name] for each in theirs)
            row.append(f"{cpu_s / their_cpu_s:.2f} of the {1e6 * their_cpu_s / cycles:.1f} us in {beside}")
        rows.append(row)
    yield aligned(rows)
