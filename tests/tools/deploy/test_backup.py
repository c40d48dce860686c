"""Backup and restore, as docs/box.md describes them."""

import shutil
import stat
import tarfile

import pytest
import yaml

from smr_edge.api.tokens import create_token
from smr_edge.config.controller import load_config, write_config
from smr_edge.core.decision import Inputs
from smr_edge.journal.reader import read_journal
from smr_edge.journal.writer import Journal
from smr_edge.runtime.config_source import note_config_file
from smr_edge.runtime.model_store import ModelStore
from smr_edge.runtime.session import Session
from smr_sim.plant import Plant
from support.kiln import Kiln, kiln_config
from support.manual import DOCS, commands, follow, save_as_my_plant, work_in
from support.recording import recording
from support.station import ServedKiln, kiln_station, station, until

HOOK = "https://hooks.invalid/T0KEN"


@pytest.fixture
def old(tmp_path):
    """A box that has run, with secrets. Gives the arguments that back it up."""
    folder = tmp_path / "old"
    folder.mkdir()
    config = kiln_config(folder, {"api": {"webhook": {"url": HOOK, "token_file": "hook.token"}}})
    write_config(config, folder / "controller.yaml")
    with (folder / "controller.yaml").open("a") as file:
        file.write("# tuned on site\n")
    create_token(folder / "hook.token")
    with recording(config, folder / "state") as loop:
        loop.ask("target", "high")
        loop.run(100)
    create_token(folder / "state/ana.operator.token")
    return "backup", folder, "--state-dir", folder / "state", "--out", tmp_path / "box.tar.gz"


@pytest.fixture
def restore(smr, tmp_path):
    places = (tmp_path / "box.tar.gz", tmp_path / "config", "--state-dir", tmp_path / "state")
    return lambda *options: smr("restore", *places, *options)


def test_a_running_box_is_restored_on_another_and_leaves_a_stopped_plant_stopped(smr, tmp_path, monkeypatch):
    first, second = tmp_path / "first", tmp_path / "second"
    for folder in (first, second):
        folder.mkdir()
    work_in(first, monkeypatch)
    with kiln_station(first, {"supervision": {"target": "high"}}, speed=100) as kiln:
        kiln.client.request("block", "mid>high")
        kiln.client.request("target", "high")
        before = kiln.status_once(lambda status: status["plan"]["location"] == "high")
        kiln.client.request("acknowledge")  # answered once the journal has all that came before
        note_config_file(kiln.state_dir, save_as_my_plant(kiln, first))
        assert "Note" not in follow(smr, "box", "Saving a box")[0].out
    assert stat.S_IMODE((first / "unit-1.tar.gz").stat().st_mode) == 0o600

    work_in(second, monkeypatch)
    shutil.move(first / "unit-1.tar.gz", second)
    shutil.rmtree(first)
    restore, check, reset, request = commands("box", "Restoring it")
    assert smr(*restore).status == 0
    with station(load_config(second / "my-plant"), ServedKiln(0), second / "state", 100) as kiln:
        status = kiln.status_once(lambda status: status["cause"] == "state_lost:journal")
        assert status["controller_id"] != before["controller_id"] and status["cycle"] > before["cycle"]
        assert "restored from a backup" in status["alarms"][0]["message"]
        assert "mid>high" in status["plan"]["blocked"]
        assert "where the backup" in until(lambda: kiln.journalled("controller")[1:])[0][1]
        (device,) = kiln.runtime.session.controller.config.plant.devices.values()
        assert smr(*check, "--plant", device.url).status == 0
        assert smr(*reset).status == 0
        cycle = kiln.client.status()["cycle"]
        kiln.status_once(lambda status: status["cycle"] > cycle + 40 and status["authority"] == "autonomous")
        assert kiln.plant.setpoints == (0, 0)
        assert smr(request[0], "low").status == 0
        until(lambda: kiln.plant.setpoints == (20, 1))
    assert "decisions match" in smr("replay", second / "state").out


@pytest.mark.parametrize("heat", [0, 20, 60])
def test_no_target_schedule_reset_or_restart_raises_the_plant_after_a_restore(
    smr, old, restore, tmp_path, heat
):
    assert smr(*old).status == restore().status == 0
    eager = {"supervision": {"target": "high"}, "schedule": [{"at": "12:01", "target": "high"}]}
    config, kiln = load_config(tmp_path / "config", eager), Kiln(heat)
    for _ in range(2):
        with recording(config, tmp_path / "state", kiln) as loop:
            loop.run(5)
            assert loop.ask("reset").accepted
            loop.run(70)
        assert max(decision.setpoints[0] for decision in loop.decisions) == heat
    assert "state_lost:journal" not in loop.events("alarm")


def test_secrets_are_saved_only_when_asked(smr, old, restore, tmp_path):
    secrets = [HOOK.encode(), *(path.read_bytes() for path in (tmp_path / "old").rglob("*.token"))]
    assert "api.webhook" in smr(*old).out and len(secrets) == 3
    with tarfile.open(tmp_path / "box.tar.gz") as archive:
        everything = b"".join(archive.extractfile(member).read() for member in archive if member.isreg())
    assert not any(secret in everything for secret in secrets) and b"# tuned on site" in everything
    assert "To do: api.webhook" in restore().out

    smr(*old, "--with-secrets")
    refused = restore()
    assert refused.status == 2 and "--replace" in refused.err
    assert "To do" not in restore("--replace").out
    webhook = load_config(tmp_path / "config").api.webhook
    assert webhook.url == HOOK and webhook.token_file.read_bytes() in secrets
    assert stat.S_IMODE((tmp_path / "state/ana.operator.token").stat().st_mode) == 0o600
    assert list(tmp_path.glob("state/before-restore-*/journal.sqlite"))
    assert list(tmp_path.glob("config.before-restore-*/controller.yaml"))


def test_a_backup_that_is_cut_short_or_a_folder_in_use_changes_nothing(smr, old, restore, tmp_path):
    smr(*old)
    with Journal(tmp_path / "state", load_config(tmp_path / "old").journal):
        assert "another controller is using" in restore("--replace").err
    shutil.rmtree(tmp_path / "state")
    whole = (tmp_path / "box.tar.gz").read_bytes()
    (tmp_path / "box.tar.gz").write_bytes(whole[: len(whole) // 2])
    refused = restore()
    assert refused.status == 2 and "is not a whole" in refused.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["box.tar.gz", "old"]


def test_an_edit_since_the_start_is_pointed_out_and_a_damaged_journal_is_saved(smr, old, restore, tmp_path):
    file = tmp_path / "old/controller.yaml"
    file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | {"period_s": 1}))
    with read_journal(tmp_path / "old/state") as reader:
        events = reader.events()
        query = "SELECT rootpage FROM sqlite_master WHERE name = 'events_by_time'"
        (page,) = reader.database.execute(query).fetchone()
    with (tmp_path / "old/state/journal.sqlite").open("r+b") as journal:
        journal.seek(1024 * (page - 1))
        journal.write(bytes(1024))
    assert "period_s: 0.5 -> 1" in smr(*old).out and restore().status == 0
    with read_journal(tmp_path / "state") as reader:
        assert reader.events() == events


def test_a_box_of_release_0_2_0_comes_back_whole(smr, restore, tmp_path):
    old = tmp_path / "old"
    shutil.unpack_archive(DOCS.parent / "tests/released/state-0.2.0.tar.xz", old)
    backup = ("backup", "--state-dir", old / "state", "--out", tmp_path / "box.tar.gz")
    assert "name one" in smr(*backup).err
    assert smr(*backup, old / "configs").status == 0
    with read_journal(old / "state") as reader:
        events = reader.events()
    shutil.rmtree(old)

    smr("key", "new", tmp_path / "site")
    smr("key", "trust", tmp_path / "site.pub", "--state-dir", tmp_path / "state")
    assert "is not signed" in restore().err and not (tmp_path / "config").exists()
    smr("key", "revoke", "site", "--state-dir", tmp_path / "state")
    assert "made in the state shutdown" in restore().out

    config = ModelStore(tmp_path / "state", load_config(tmp_path / "config")).startup_config()
    assert config.diagnosis.models["room_network"].bundle.name == "0c5093f578ba73f9"
    with Journal(tmp_path / "state", config.journal) as journal:
        session = Session(config, "autonomous", journal)
        decision = session.step(Plant("half_power", 4).frame(), Inputs(), 1798900400.0)
    assert (decision.cycle, decision.state) == (361, "shutdown")
    assert {"accident:coolant_leak", "state_lost:journal"} <= {alarm.name for alarm in decision.alarms}
    with read_journal(tmp_path / "state") as reader:
        assert reader.events()[:14] == events and not reader.events(kinds=["change"])
