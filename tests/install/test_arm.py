"""The aarch64 archive, on Debian's arm64 Python under qemu."""

import os
import shutil
import sys

import pytest

from support.boxes import OFFLINE, control_plant, run

CORE = "processor\t: {}\nFeatures\t: fp asimd crc32 cpuid\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
CORE += "CPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n"

pytestmark = pytest.mark.skipif(
    not (shutil.which("qemu-aarch64-static") or os.environ.get("CI")),
    reason="needs qemu-user-static on Debian 12",
)


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arm64")
    for name in ("lists/partial", "cache/archives/partial", "root/proc"):
        (folder / name).mkdir(parents=True)
    (folder / "status").touch()
    settings = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "APT::Sandbox::User": "root",
        "Dir::State::Lists": folder / "lists",
        "Dir::State::status": folder / "status",
        "Dir::Cache": folder / "cache",
        "Debug::NoLocking": 1,
    }
    apt = ["apt-get", *(f"--option={key}={value}" for key, value in settings.items())]
    run(*apt, "update", check=True)
    run(
        *apt,
        "install",
        "-y",
        "--download-only",
        "--no-install-recommends",
        "python3.11",
        "libstdc++6",
        check=True,
    )
    for package in folder.glob("cache/archives/*.deb"):
        run("dpkg-deb", "-x", package, folder / "root", check=True)
    # onnxruntime reads this, and crashes on the host's.
    (folder / "root/proc/cpuinfo").write_text("".join(map(CORE.format, range(os.cpu_count()))))
    # With the wrapper as its name, the emulated Python can start other Pythons.
    root, wrapper = folder / "root", folder / "root/usr/bin/python-on-qemu"
    qemu = f"qemu-aarch64-static -cpu cortex-a72 -L {root}"
    wrapper.write_text(f'#!/bin/sh\nexec {qemu} -0 "$0" {root}/usr/bin/python3.11 "$@"\n')
    wrapper.chmod(0o755)
    return wrapper


async def test_arm_installs_offline_controls_the_plant_and_decides_as_x86_does(unpacked, python, tmp_path):
    archive = unpacked("aarch64", "--python", "3.11")
    assert "but the box has x86_64" in run(sys.executable, archive / "install.py", "--root", tmp_path).stderr
    installed = run(*OFFLINE, python, archive / "install.py", "--root", tmp_path)
    assert installed.returncode == 0, installed.stderr
    arm = [tmp_path / "usr/local/bin/smr"]
    x86 = [sys.executable, "-m", "smr_tools"]

    plant, status = await control_plant(arm, tmp_path / "on-arm", duration_s=300)
    assert status["plan"]["path"] == ["power_90"]
    assert plant.truth()["neutron_power_pct"] == pytest.approx(90, abs=2)
    print("recorded on ARM, replayed on x86:", run(*x86, "replay", tmp_path / "on-arm", check=True).stdout)

    _, status = await control_plant(x86, tmp_path / "on-x86", duration_s=250, leak_at_s=150)
    assert status["state"] == "shutdown"
    print(
        "recorded on x86, replayed on ARM:",
        run(*arm, "replay", tmp_path / "on-x86", check=True).stdout,
    )
