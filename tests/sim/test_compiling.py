import os
import subprocess
import sys

SCRIPT = """
import smr_sim.plant, smr_sim.reflood.model
from smr_sim.compiling import cached_njit
print(cached_njit(lambda x: x + 1)(1))
"""


def test_the_simulator_imports_where_no_cache_folder_can_be_made(tmp_path):
    # Permissions do not stop root, so numba is given one place only, and that place is under a file.
    (tmp_path / "file").touch()
    nowhere = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserWideCacheLocator",
        "XDG_CACHE_HOME": str(tmp_path / "file/cache"),
    }
    done = subprocess.run([sys.executable, "-c", SCRIPT], env=os.environ | nowhere, capture_output=True)
    assert (done.stdout, done.stderr) == (b"2\n", b"")
