import ctypes
import gc
import os
import re
import sys
from pathlib import Path

import pytest
from pythonfmu3 import FmuBuilder


@pytest.fixture(scope="session", autouse=True)
def finalised_libraries():
    """A pythonfmu library that is still loaded at exit frees its state twice, unless it was freed before."""
    yield
    gc.collect()
    for path in set(re.findall(r"/\S*/smr-fmu-\S*\.so", Path("/proc/self/maps").read_text())):
        ctypes.CDLL(path, os.RTLD_NOLOAD).finalizePythonInterpreter()


@pytest.fixture(scope="session")
def tank_fmu(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", list(sys.path))  # the builder adds to it
        script = Path(__file__).parents[2] / "support" / "tank_slave.py"
        return FmuBuilder.build_FMU(script, tmp_path_factory.mktemp("fmu"))
