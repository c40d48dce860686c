import subprocess
import sys
import tarfile

import pytest


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    def build(arch, *arguments):
        folder = tmp_path_factory.mktemp(arch)
        command = ["package", "--arch", arch, "--out", folder / "box.tar.gz", *arguments]
        subprocess.run([sys.executable, "-m", "smr_tools", *command], check=True)
        with tarfile.open(folder / "box.tar.gz") as archive:
            archive.extractall(folder, filter="data")
        return folder / "box"

    return build
