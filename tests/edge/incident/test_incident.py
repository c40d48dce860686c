import shutil
from pathlib import Path

import numpy as np
import pytest

from smr_edge.incident.finding import find_incident
from smr_edge.incident.frames import read_frames
from smr_edge.incident.recomputing import recompute
from smr_edge.incident.summary import summarise
from smr_edge.journal.reader import read_journal
from smr_tools.incident_report import channel_panels
from support.kiln import Kiln, kiln_config
from support.recording import recording
from support.several_days import TRIP_AT_ONCE


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def record(tmp_path, state):
    def run(kiln=None, overrides=None, authority="autonomous"):
        return recording(kiln_config(tmp_path, overrides or TRIP_AT_ONCE), state, kiln or Kiln(), authority)

    return run


def explained(state, at_s=None):
    """The summary's lines by topic; those of one topic are joined."""
    with read_journal(state) as reader:
        incident = find_incident(reader, at_s)
        lines = summarise(reader, incident, read_frames(reader, incident))
    return {topic: "\n".join(words for other, words in lines if other == topic) for topic, _ in lines}


def test_an_incident_is_explained_and_its_archive_replays_alone(smr, tmp_path, state, record):
    with record(Kiln(100)) as loop:
        loop.ask("target", "high")
        loop.run(60)
        loop.kiln.smoke = 70
        loop.run(20)
    loop.kiln.smoke = 0
    loop.kiln.time_s += 4
    with record(loop.kiln) as later:
        later.run(150)
    out = smr("incident", state, "--at", "2027-01-15T12:02Z", "--out", tmp_path / "case").out
    assert "First out: smoky:smoky: smoke went to 70" in out
    assert "has the consequence run_back" in out
    assert "demand went from 100 to 20" in out
    assert "the controller did not run for 4 s from 2027-01-15T12:01:20Z" in out
    assert "steady, at high" in out
    page = (tmp_path / "case/report.html").read_text()
    assert page.count("<img") >= 3 and "did not run in the shaded times" in page
    shutil.rmtree(state)
    (tmp_path / "controller.yaml").unlink()
    assert "decisions match" in smr("replay", tmp_path / "case/archive.sqlite").out


@pytest.mark.parametrize("at_s", [None, 25, 400])
def test_neither_a_warning_nor_a_hold_hides_the_shutdown_that_follows(state, record, at_s):
    with record() as loop:
        loop.kiln.draught = 900
        loop.run(20)
        loop.ask("hold", sender="operator at ::1")
        loop.run(359.5)
        loop.kiln.smoke = 160
        loop.run(10)
    lines = explained(state, at_s)
    assert lines["What"].startswith("shutdown: ") and lines["When"] == "2027-01-15T12:06:20Z (380.0 s)"
    assert lines["First out"].startswith("trip:fire: ")
    assert "sensor_failed:draught" in lines["Also standing"]
    assert lines["Rule"].startswith("hold at -360 s: hold requested by operator at ::1\nshutdown at +0 s")


def test_a_requested_hold_has_no_first_out_and_needs_no_blamed_channel(smr, tmp_path, state, record):
    balances = {"stuck": {"residual": "1", "limits": {1: 0.1}}}
    with record(overrides={"diagnosis": {"balances": balances}}) as loop:
        loop.run(20)
        loop.ask("hold")
        loop.run(20)
    outcome = smr("incident", state, "--out", tmp_path / "case")
    assert outcome.status == 0 and "What: hold: " in outcome.out and "First out" not in outcome.out


def test_the_latest_of_two_shutdowns_within_one_hold_is_the_latest_incident(state, record):
    with record() as loop:
        loop.ask("hold")
        loop.run(9.5)
        loop.ask("shutdown")
        loop.run(10)
        assert loop.ask("reset").accepted
        loop.run(9)
        loop.kiln.smoke = 160
        loop.run(5)
    assert explained(state)["First out"].startswith("trip:fire")
    assert explained(state, 12)["First out"].startswith("shutdown_requested:plant")


def test_a_shutdown_in_advisory_authority_is_advice(state, record):
    with record(Kiln(100), authority="advisory") as loop:
        loop.run(10)
        loop.kiln.smoke = 160
        loop.run(10)
    lines = explained(state)
    assert lines["What"].startswith("shutdown advised (nothing was written): ")
    assert lines["Read back"].endswith("the plant's set points had not changed")


def test_nothing_counts_as_commanded_while_the_plant_is_under_local_control(state, record):
    with record() as loop:
        loop.run(10)
        loop.kiln.remote = False
        loop.ask("hold")
        loop.run(10)
    with read_journal(state) as reader:
        frames = read_frames(reader, find_incident(reader, None))
    assert frames.times_s[np.isfinite(frames.commanded).any(axis=1)].max() == 9.5
    assert np.isfinite(frames.advised[frames.times_s >= 10]).all()


@pytest.mark.parametrize(
    ("spell_s", "line"),
    [(0.5, None), (5, "draught was bad between -50 s and -20 s, in 2 spells of 10 s in all")],
)
def test_a_sensor_that_failed_twice_is_not_reported_as_bad_in_between(state, record, spell_s, line):
    with record() as loop:
        sound = loop.kiln.draught
        loop.run(10)
        for _ in range(2):
            loop.kiln.draught = 900
            loop.run(spell_s)
            loop.kiln.draught = sound
            loop.run(20)
        loop.ask("shutdown")
    assert explained(state).get("Sensor") == line


def test_an_estimate_is_not_drawn_as_a_measurement(state, record):
    sensors = {"draught": {"estimates": ["heat / 4"]}}
    with record(overrides={"diagnosis": {"sensors": sensors}}) as loop:
        loop.run(30)
        loop.kiln.draught = 900
        loop.run(30)
        loop.ask("shutdown")
    assert "an estimate stood in" in explained(state)["Sensor"]
    with read_journal(state) as reader:
        incident = find_incident(reader, None)
        frames = read_frames(reader, incident)
        document = reader.setup(incident.main.setup).document
        panels = channel_panels(incident, frames, recompute(reader, incident, frames), document)
    lines = next(panel.lines for panel in panels if panel.title == "draught, %")
    drawn = {label: values[frames.times_s == 50][0] for label, values in lines.items()}
    expected = {"measured": np.nan, "rejected reading": 900, "estimate, not measured": 5}
    assert drawn == pytest.approx(expected, nan_ok=True, abs=0.01)


def test_a_journal_of_release_0_2_0_is_explained(smr, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[2] / "released/state-0.2.0.tar.xz", tmp_path)
    outcome = smr("incident", tmp_path / "state", "--out", tmp_path / "case")
    assert "What: shutdown: " in outcome.out and "First out: accident:coolant_leak" in outcome.out
    assert "Another release (0.2.0) made this record" in (tmp_path / "case/report.html").read_text()
