import platform
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from smr_edge.journal.schema import FORMAT_VERSION
from smr_tools.deploy.packing import write_sums
from support.boxes import OFFLINE, control_plant, run
from support.manual import commands


@pytest.fixture(scope="module")
def archive(unpacked):
    return unpacked(platform.machine())


def install(folder, root, *options):
    return run(*OFFLINE, sys._base_executable, "-S", folder / "install.py", "--root", root, *options)


async def test_install_upgrade_and_roll_back_keep_the_state(archive, tmp_path):
    home, state, smr = (
        tmp_path / "opt/smr-edge",
        tmp_path / "var/lib/smr-edge",
        tmp_path / "usr/local/bin/smr",
    )
    assert install(archive, tmp_path).stderr == ""
    installed = {path.name for path in (home / "current/lib").iterdir()}
    assert "onnxruntime" in installed
    assert not installed & {"sklearn", "scipy", "pandas", "numba"}
    assert "needs the lab extra" in run(smr, "demo").stderr
    verdict = run("systemd-analyze", "verify", tmp_path / "etc/systemd/system/smr-edge.service")
    assert (verdict.returncode, verdict.stderr) == (0, "")
    # Each of these switches on a list of devices that would deny a serial driver that loads late.
    unit = (tmp_path / "etc/systemd/system/smr-edge.service").read_text()
    settings = {line.partition("=")[0] for line in unit.splitlines()}
    assert not settings & {"DeviceAllow", "DevicePolicy", "PrivateDevices", "ProtectClock"}

    plant, _ = await control_plant([smr], state)
    assert plant.truth()["power_demand_pct"] < 100
    with open(home / "current/config/controller.yaml", "a") as file:
        file.write("# tuned on site\n")
    assert "was edited on this box" in install(archive, tmp_path).stderr
    assert install(archive, tmp_path, "--config", "keep").returncode == 0
    assert (home / "current").resolve().name.startswith("2-")
    assert "tuned on site" in (home / "current/config/controller.yaml").read_text()
    assert (await control_plant([smr], state, "opcua", 5, target=None))[1]["plan"]["target"] == "power_90"

    with closing(sqlite3.connect(state / "journal.sqlite")) as journal:
        journal.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
        assert "cannot read the journal's format" in install(home / "current", tmp_path, "--rollback").stderr
        journal.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    assert install(home / "current", tmp_path, "--rollback").returncode == 0
    assert (home / "current").resolve().name.startswith("1-")
    assert (await control_plant([smr], state, "modbus", 5, target=None))[1]["plan"]["target"] == "power_90"
    assert "decisions match" in run(smr, "replay", state).stdout


async def test_a_box_with_a_trusted_key_installs_only_signed_archives_and_restores_a_backup(
    archive, tmp_path, monkeypatch
):
    root, packed = (
        tmp_path / "box",
        shutil.copy(archive.with_name("box.tar.gz"), tmp_path / "smr-edge.tar.gz"),
    )
    home, state = root / "opt/smr-edge", root / "var/lib/smr-edge"
    monkeypatch.chdir(tmp_path)

    def smr(*arguments):
        return run(root / "usr/local/bin/smr", *arguments)

    assert install(archive, root).returncode == 0
    assert list((home / "current/lib").glob("paho"))
    await control_plant([root / "usr/local/bin/smr"], state, duration_s=5)
    assert smr("key", "new", "site").returncode == smr("key", "trust", "site.pub").returncode == 0
    assert "is not signed" in smr("install", packed, "--root", root).stderr
    assert "is not signed" in install(archive, root).stderr

    sign, upgrade = commands("change-control", "Signed releases")
    assert smr(*sign).returncode == 0
    shutil.unpack_archive(packed, "edited")
    edited = tmp_path / "edited/box"
    with (edited / "config/controller.yaml").open("a") as file:
        file.write("controller_id: 7\n")
    write_sums(edited)
    assert "has been changed since site signed it" in install(edited, root).stderr
    assert [path.name[:2] for path in home.glob("releases/*")] == ["1-"]
    upgraded = smr(*upgrade, "--root", root)
    assert (upgraded.stderr, (home / "current").resolve().name[:2]) == ("", "2-")

    assert smr("backup", home / "current/config", "--out", "unit.tar.gz").stderr == ""
    assert smr("restore", "unit.tar.gz", home / "current/config", "--replace").stderr == ""
    launcher = ["sh", "-c", f'exec "$0" "$@" {home}/current/config', root / "usr/local/bin/smr"]
    _, status = await control_plant(launcher, state, duration_s=5, target=None)
    assert "state_lost:journal" in [alarm["name"] for alarm in status["alarms"]]
    assert install(home / "current", root, "--rollback").stderr == ""  # its bundles are those in service


def test_a_damaged_archive_changes_nothing(archive, tmp_path):
    copy = shutil.copytree(archive, tmp_path / "copy")
    next(copy.glob("wheels/numpy*")).write_bytes(b"cut short")
    assert "does not match its checksum" in install(copy, tmp_path / "box").stderr
    assert not (tmp_path / "box").exists()


def test_an_archive_that_lacks_a_protocols_library_changes_nothing(archive, tmp_path):
    copy = shutil.copytree(archive, tmp_path / "copy")
    sums = (copy / "SHA256SUMS").read_text().splitlines(keepends=True)
    (copy / "SHA256SUMS").write_text("".join(line for line in sums if "asyncua" not in line))
    assert "OPC UA does not work on loopback" in install(copy, tmp_path / "box").stderr
    assert not list((tmp_path / "box/opt/smr-edge").glob("releases/*"))
