import csv
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from smr_edge.core.errors import InputError, OperationError
from smr_edge.journal.reader import read_journal
from smr_edge.journal.writer import Journal
from support.kiln import kiln_config
from support.recording import flush, recording


@pytest.fixture(scope="module")
def recorded_night(tmp_path_factory):
    """A climb, a bad sensor, a run-back, a restart and the recovery."""
    folder = tmp_path_factory.mktemp("night")
    config, state = kiln_config(folder), folder / "state"
    with recording(config, state) as loop:
        loop.ask("target", "high", sender="day desk")
        loop.run(400)
        loop.kiln.lost = {1}
        loop.run(20)
        loop.kiln.lost, loop.kiln.smoke = set(), 70
        loop.run(20)
    loop.kiln.smoke = 0
    with recording(config, state, loop.kiln) as later:
        later.run(300)
    return state, len(loop.decisions) + len(later.decisions)


@pytest.fixture
def night(recorded_night, config, state):
    """Copies the night into `state`, and gives its number of cycles."""
    shutil.copytree(recorded_night[0], state)
    return recorded_night[1]


def test_replay_matches_every_decision_from_any_point(smr, state, night):
    assert smr("replay", state) == (0, f"All {night:,} decisions match.\n", "")
    assert (
        smr("replay", state, "--from", 410, "--to", "2027-01-15T12:07:10Z").out == "All 41 decisions match.\n"
    )


def test_replay_shows_the_first_difference(smr, state, night):
    with closing(sqlite3.connect(state / "journal.sqlite")) as database, database:
        database.execute("UPDATE setups SET document = replace(document, '\"max\": 50', '\"max\": 80')")
    outcome = smr("replay", state)
    assert outcome.status == 1
    assert "First difference in state, at 420.50 s" in outcome.out


def test_replay_shows_what_another_configuration_would_have_done(smr, tmp_path, state, night):
    path = tmp_path / "controller.yaml"
    path.write_text(path.read_text().replace("consequence: run_back", "consequence: hold"))
    outcome = smr("replay", state, "--config", path)
    assert outcome.status == 0
    assert "recorded: run_back\n  replayed: hold" in outcome.out


@pytest.mark.parametrize(("period_s", "rows"), [(20, 38), (1, 741)])
def test_export_gives_the_chosen_period_and_no_bad_reading(smr, tmp_path, state, night, period_s, rows):
    assert smr("export", state, "--out", tmp_path / "x.csv", "--period-s", period_s).status == 0
    with open(tmp_path / "x.csv") as file:
        table = {float(row["time_s"]): row for row in csv.DictReader(file)}
    assert len(table) == rows
    assert (float(table[380]["heat"]), table[380]["timestamp"]) == (100, "2027-01-15T12:06:20.000Z")
    assert table[420]["draught"] == ""


@pytest.mark.parametrize("command", ["replay", "incident"])
def test_a_missing_or_foreign_journal_is_a_clear_error(smr, tmp_path, command):
    assert "holds no journal" in smr(command, tmp_path).err
    (tmp_path / "journal.sqlite").write_text("not a database, but long enough to have a header" * 9)
    assert smr(command, tmp_path)[0::2] == (
        2,
        f"smr: {tmp_path}/journal.sqlite: not readable as a journal: file is not a database\n",
    )


def test_a_restart_keeps_latch_target_timers_and_costs(config, state):
    with recording(config, state) as loop:
        loop.ask("target", "mid")
        loop.run(60)
        learned_s = loop.controller.supervisor.sequencer.router.planner.weight("low>mid", "maneuver")
        loop.kiln.lost = {0}
        loop.run(50)
    loop.kiln.time_s = 0.0  # a plant without a clock
    with recording(config, state, loop.kiln) as loop:
        assert loop.cycle().time_s > 110
        assert (loop.last.state, loop.last.plan.target) == ("hold", "mid")
        assert (
            loop.controller.supervisor.sequencer.router.planner.weight("low>mid", "maneuver")
            == learned_s
            != 45
        )
        assert loop.run(20).state == "run_back"
        loop.kiln.lost, loop.kiln.smoke = set(), 160
        assert loop.run(12).state == "shutdown"
    loop.kiln.smoke = 0
    with recording(config, state, loop.kiln) as loop:
        assert loop.run(30).state == "shutdown"


def test_a_hand_over_survives_a_restart(config, state):
    with recording(config, state) as loop:
        loop.ask("advisory")
    with recording(config, state, loop.kiln) as loop:
        assert loop.run(10).command is None


@pytest.mark.parametrize("damage", ["garbage", "deleted", "bad state", "old copy"])
def test_doubtful_state_refuses_an_increase_until_a_reset(config, state, damage):
    path = state / "journal.sqlite"
    with recording(config, state) as loop:
        loop.run(1)
    old = path.read_bytes()
    with recording(config, state, loop.kiln) as loop:
        loop.run(60)
    if damage == "bad state":
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("UPDATE latest SET state = x'00'")
    elif damage == "deleted":
        path.unlink()
    else:
        path.write_bytes(old if damage == "old copy" else b"garbage" * 999)
    Journal(state, config.journal).close()  # a start that fails for another reason must not erase the doubt
    with recording(config, state, loop.kiln) as loop:
        loop.ask("target", "mid")
        flush(loop.journal)
        loop.run(30)
        flush(loop.journal)
        assert loop.run(12).setpoints == (20, 1)
        assert "state_lost:journal" in loop.active and "journal_failed:disk" not in loop.active
        assert loop.ask("reset").accepted
        assert loop.run(10).setpoints[0] > 20
    assert bool(list(state.glob("damaged-*"))) == (damage == "garbage")


FULL_DISK = """
import pathlib, resource, signal, sys
sys.path.insert(0, sys.argv[2])
from support.kiln import kiln_config
from support.recording import flush, recording
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
folder = pathlib.Path(sys.argv[1])
with recording(kiln_config(folder), folder / "state") as loop:
    loop.run(5)
    flush(loop.journal)
    for limit in (0, resource.RLIM_INFINITY, 0):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        loop.ask("target", "low" if limit else "mid")
        for _ in range(3):
            loop.run(20)
            flush(loop.journal)
        print(loop.last.plan.path, loop.active)
"""


def test_a_failing_disk_raises_an_alarm_and_control_goes_on(smr, request, config, tmp_path, state):
    script = [sys.executable, "-c", FULL_DISK, tmp_path, request.config.rootpath / "tests"]
    assert subprocess.run(script, capture_output=True, text=True, check=True).stdout.splitlines() == [
        "('mid',) ['journal_failed:disk']",
        "('low',) []",
        "('mid',) ['journal_failed:disk']",
    ]
    assert smr("replay", state).status == 0
    with read_journal(state) as reader:  # it was raised while nothing could be written
        assert [event.subject for event in reader.events(kinds=["alarm"])] == ["journal_failed:disk"]
    with recording(config, state) as loop:
        assert "disk was failing" in loop.cycle().alarms[0].message


def test_a_second_controller_on_the_folder_is_refused(config, state):
    with recording(config, state), pytest.raises(OperationError, match="another controller"):
        Journal(state, config.journal)


def test_another_plants_state_is_refused(config, tmp_path, state):
    with recording(config, state) as loop:
        loop.cycle()
    other = kiln_config(tmp_path, {"plant": {"identity": 78}})
    with pytest.raises(InputError, match="belongs to plant 77"), recording(other, state):
        pass


def test_a_later_format_is_refused_and_left_alone(config, state, night):
    with closing(sqlite3.connect(state / "journal.sqlite")) as database:
        database.executescript("PRAGMA user_version = 3; UPDATE format SET version = 3;")
    with pytest.raises(InputError, match="format version 3"):
        Journal(state, config.journal)
    assert not list(state.glob("damaged-*"))


def test_old_frames_are_kept_only_around_alarms(smr, tmp_path, state):
    with recording(
        kiln_config(tmp_path, {"journal": {"recent_s": 600, "around_event_s": 100}}), state
    ) as loop:
        loop.run(1000)
        loop.kiln.smoke = 70
        loop.run(5)
        loop.kiln.smoke = 0
        loop.run(2000)
    with read_journal(state) as reader:
        assert [block.start_s for block in reader.blocks()] == [900, 2400, 2700, 3000]
        assert len(list(reader.history())) == 301
    assert smr("replay", state).status == 0


def test_the_size_stays_within_its_bound(tmp_path, state):
    config = kiln_config(tmp_path, {"journal": {"history_period_s": 0.5}})
    config = config.model_copy(update={"journal": config.journal.model_copy(update={"max_mib": 3.4})})
    with recording(config, state) as loop:
        loop.run(6000)
    assert (state / "journal.sqlite").stat().st_size < 0.6 * 2**20
    with read_journal(state) as reader:
        times_s = [row.time_s for row in reader.history()]
    assert 0 < times_s[0] < times_s[-1] == 5999.5


def test_the_schedule_asks_once_even_across_a_restart(tmp_path, state):
    entries = [{"at": "06:00", "target": "mid"}, {"at": "13:01", "zone": "Europe/Paris", "target": "high"}]
    config = kiln_config(tmp_path, {"schedule": entries})
    with recording(config, state) as loop:
        assert loop.run(59).plan.target == "mid"
        assert loop.run(3).plan.target == "high"
        loop.ask("target", "low")
    with recording(config, state, loop.kiln) as loop:
        assert loop.run(5).plan.target == "low"
        for step_s in (-86400, 86400):
            loop.clock_error_s += step_s
            assert loop.run(5).plan.target == "low"


def test_an_export_replaces_none_of_the_controllers_files(smr, config, state, night):
    with recording(config, state) as loop:
        loop.run(1)
        flush(loop.journal)
        own = list(state.iterdir())
        assert state / "journal.sqlite-wal" in own
        for path in own:
            assert smr("export", state, "--out", path).status == 2
    assert "decisions match" in smr("replay", state).out
    assert [smr("export", state, "--out", state / "x.csv").status for _ in range(2)] == [0, 0]
    assert ".csv, which a spreadsheet opens" in smr("export", state, "--out", state / "x.xlsx").err
