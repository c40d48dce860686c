"""A damaged journal loses only what is damaged, and never stops the controller."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from smr_edge.journal import schema
from smr_edge.journal.reader import read_journal
from smr_edge.journal.salvage import salvage
from smr_edge.journal.writer import Journal
from support.kiln import Kiln, kiln_config
from support.recording import flush, recording

PAGE_BYTES = 1024
HISTORY_ROWS, CYCLES = 70, 1400


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    with recording(kiln_config(folder), folder / "state") as loop:
        loop.ask("target", "mid")
        while len(loop.decisions) < CYCLES:
            loop.cycle()
            if len(loop.decisions) % 100 == 0:
                flush(loop.journal)
    return folder / "state"


@pytest.fixture
def journal(sound, state):
    return shutil.copytree(sound, state) / "journal.sqlite"


def zero_page(journal, page):
    with journal.open("r+b") as file:
        file.seek((page - 1) * PAGE_BYTES)
        file.write(bytes(PAGE_BYTES))


def root_page(journal, name):
    with closing(sqlite3.connect(journal)) as database:
        return database.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [name]).fetchone()[0]


def restarted(config, state):
    """A few cycles of a controller that takes the folder up."""
    kiln = Kiln(60)
    kiln.time_s = CYCLES / 2
    with recording(config, state, kiln) as loop:
        for _ in range(3):
            loop.cycle()
            flush(loop.journal)
    assert loop.journal.failure is None
    return loop


@pytest.mark.parametrize("index", ["history_by_time", "events_by_time", "chunks_by_block"])
def test_a_zeroed_index_page_costs_no_row(smr, config, journal, state, tmp_path, index):
    zero_page(journal, root_page(journal, index))
    assert f"{HISTORY_ROWS} rows" in smr("export", state, "--out", tmp_path / "history.csv").out
    assert f"All {CYCLES:,} decisions match" in smr("replay", state).out

    loop = restarted(config, state)
    assert loop.last.plan.target == "mid" and "state_lost:journal" not in loop.active
    assert len(list(state.glob("damaged-*.sqlite"))) == 1
    with read_journal(state) as reader:
        assert reader.database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert len(list(reader.history(to_s=699))) == HISTORY_ROWS
        assert [event.subject for event in reader.events(kinds=["controller"])] == ["started", "stopped"] * 2


def test_whichever_page_is_zeroed_the_rest_is_salvaged_and_true(journal, tmp_path):
    def contents(path):
        with read_journal(path) as reader:
            cycles = [cycle for block in reader.blocks() for cycle in reader.load(block)[1]]
            frames = {(cycle.frame.time_s, *cycle.frame.values, cycle.outline["state"]) for cycle in cycles}
            return frames, {(row.time_s, row.numbers.tobytes()) for row in reader.history()}

    whole, (all_frames, all_history) = journal.read_bytes(), contents(journal)
    with closing(sqlite3.connect(journal)) as database:
        query = "SELECT pageno FROM dbstat WHERE name IN ('history', 'chunks', 'checkpoints') AND path != '/'"
        pages = [page for (page,) in database.execute(query)]
    assert len(pages) > 10
    for page in pages:
        journal.write_bytes(whole)
        zero_page(journal, page)
        assert salvage(journal, tmp_path / f"{page}.sqlite")
        frames, history = contents(tmp_path / f"{page}.sqlite")
        assert frames <= all_frames and len(frames) >= CYCLES - 800  # a page spans two blocks at most
        assert history <= all_history and len(history) >= HISTORY_ROWS - 15


def test_a_file_that_was_cut_short_exports_what_is_left(smr, journal, state, tmp_path, caplog):
    journal.write_bytes(journal.read_bytes()[: -3 * PAGE_BYTES])
    assert smr("export", state, "--out", tmp_path / "history.csv").status == 0
    assert len((tmp_path / "history.csv").read_text().splitlines()) > HISTORY_ROWS - 15
    assert "is damaged" in caplog.text and "are lost" in caplog.text


@pytest.mark.parametrize(
    ("offset", "bit"), [(63, 0), (63, 1), (63, 4), (60, 7), (18, 0), (19, 2), (47, 0), (44, 3)]
)
def test_a_flipped_bit_in_a_version_of_the_header_costs_nothing(config, journal, state, offset, bit):
    content = bytearray(journal.read_bytes())
    content[offset] ^= 1 << bit
    journal.write_bytes(content)
    loop = restarted(config, state)
    assert (loop.last.plan.target, loop.active) == ("mid", [])
    assert journal.read_bytes()[60:64] == schema.FORMAT_VERSION.to_bytes(4)
    assert not list(state.glob("damaged-*"))


def test_a_run_that_could_store_nothing_is_noticed_at_the_next_start(config, state):
    Journal(state, config.journal).close()  # a start that made no cycle has lost nothing
    with closing(sqlite3.connect(state / "journal.sqlite")) as database:
        database.execute("CREATE TRIGGER refuse BEFORE INSERT ON blocks BEGIN SELECT RAISE(ABORT, 'no'); END")
    with recording(config, state) as loop:
        assert loop.cycle().alarms == ()
    with recording(config, state) as loop:
        assert "the saved state is missing" in [alarm.message for alarm in loop.cycle().alarms]


def test_a_disk_that_fails_for_good_never_lowers_a_healthy_plant(config, state):
    with recording(config, state, Kiln(100)) as loop:
        loop.run(10)
    (state / "journal.sqlite").unlink()
    (state / "journal.sqlite").mkdir()  # SQLite can neither open nor replace it
    with recording(config, state, loop.kiln) as loop:
        loop.run(config.supervision.hold.longest_s + config.supervision.run_back.longest_s + 60)
    assert {"journal_failed:disk", "state_lost:journal"} <= set(loop.active)
    assert {decision.state for decision in loop.decisions} <= {"starting", "steady"}
    assert loop.kiln.setpoints == (100, 1)
