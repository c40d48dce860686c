import sys
from pathlib import Path

import pytest

from support.boxes import run

UV = Path(sys.executable).with_name("uv")


@pytest.mark.parametrize(("source", "protocol"), [("wheel", "modbus"), ("git", "opcua")])
def test_the_demo_runs_from_an_installed_copy(request, tmp_path, source, protocol):
    checkout = request.config.rootpath
    if source == "wheel":
        run(UV, "build", "--out-dir", tmp_path, checkout, check=True)  # by way of the sdist
        url = next(tmp_path.glob("*.whl")).as_uri()
    else:
        url = f"git+{checkout.as_uri()}"
    run(UV, "venv", "--python", sys.executable, tmp_path / "env", check=True)
    pins = ["--constraint", checkout / "constraints.txt"]
    run(UV, "pip", "install", "--python", tmp_path / "env", *pins, f"smr-edge[lab] @ {url}", check=True)
    demo = run(tmp_path / "env/bin/smr", "demo", "--protocol", protocol, cwd=tmp_path)
    assert demo.returncode == 0, demo.stdout + demo.stderr
