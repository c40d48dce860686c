import os
from typing import NamedTuple

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# The test workers already fill the cores.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import pytest
from hypothesis import settings

from benchmarks.__main__ import main as benchmarks_main
from smr_tools.cli import main

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def _in_this_process(entry_point, capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            entry_point([str(argument) for argument in arguments])
        return Outcome(stopped.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def smr(capsys):
    """Run the command line in this process."""
    return _in_this_process(main, capsys)


@pytest.fixture
def run_benchmark(capsys):
    """Run `python -m benchmarks` in this process."""
    return _in_this_process(benchmarks_main, capsys)
