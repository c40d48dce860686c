"""Kills, outages and wrong clocks: what is recorded of them, and that they cost no frames."""

import pytest

from smr_edge.journal.reader import Outage, read_journal
from support.kiln import kiln_config
from support.recording import NOON_UNIX_S, as_a_kill_leaves_it, flush, recording
from support.station import until


def frame_times_s(state):
    with read_journal(state) as reader:
        return [cycle.frame.time_s for block in reader.blocks() for cycle in reader.load(block)[1]]


def starts_and_stops(state):
    with read_journal(state) as reader:
        return reader.events(kinds=["controller"])


def test_frames_that_no_commit_has_taken_survive_a_kill(smr, config, state, tmp_path):
    with recording(config, state) as loop:
        loop.run(11)
        flush(loop.journal)
        log_before = (state / "journal.sqlite-wal").read_bytes()
        for end_s in (11.5, 12.5):
            loop.run(1)
            until(lambda: frame_times_s(state)[-1] == end_s)  # noqa: B023
        assert (state / "journal.sqlite-wal").read_bytes() == log_before  # which is what spares the flash
        killed = as_a_kill_leaves_it(state, tmp_path / "killed")
    assert smr("replay", killed).out == "All 26 decisions match.\n"
    with recording(config, killed, loop.kiln) as loop:
        loop.run(1)
    assert frame_times_s(killed) == [cycle / 2 for cycle in range(28)]
    assert smr("replay", killed).out == "All 28 decisions match.\n"


def test_starts_stops_and_kills_are_events_and_give_the_outages(config, state, tmp_path):
    with recording(config, state) as loop:
        loop.run(10)
    loop.kiln.time_s = 100
    with recording(config, state, loop.kiln, "advisory") as loop:
        loop.run(10)
        flush(loop.journal)
        killed, last_cycle = as_a_kill_leaves_it(state, tmp_path / "killed"), loop.last.cycle
    loop.kiln.time_s = 1000
    with pytest.raises(ZeroDivisionError), recording(config, killed, loop.kiln, "advisory") as loop:
        loop.run(1)
        raise ZeroDivisionError

    events = starts_and_stops(killed)
    assert [(event.subject, event.time_s, event.details.get("orderly")) for event in events] == [
        ("started", 0, None),
        ("stopped", 9.5, True),
        ("started", 100, None),
        ("stopped", 109.5, False),
        ("started", 1000, None),
        ("stopped", 1000.5, False),
    ]
    assert events[2].message.endswith("started in advisory authority; it was autonomous before")
    assert "ended without stopping" in events[3].message and events[3].cycle == last_cycle
    assert "ZeroDivisionError" in events[5].message
    with read_journal(killed) as reader:
        second = Outage(109.5, 1000, NOON_UNIX_S + 109.5, NOON_UNIX_S + 1000, orderly=False)
        assert reader.outages() == [Outage(9.5, 100, NOON_UNIX_S + 9.5, NOON_UNIX_S + 100, True), second]
        assert reader.outages(400, 500) == [second]
        assert reader.outages(101, 109) == []


@pytest.mark.parametrize("clock_errors_s", [[7 * 3600], [-NOON_UNIX_S, 0]], ids=["7 h off", "1970"])
def test_an_outage_or_a_wrong_clock_expires_no_frame(config, state, clock_errors_s):
    with recording(config, state) as loop:
        loop.run(70)
    for clock_error_s in clock_errors_s:
        with recording(config, state, loop.kiln, clock_error_s=clock_error_s) as loop:
            loop.run(1)
    times_s = frame_times_s(state)
    assert times_s[:140] == [cycle / 2 for cycle in range(140)]
    assert times_s[-1] == pytest.approx(70 + max(clock_errors_s), abs=10)


def test_the_frames_before_a_kill_are_kept_like_those_around_an_alarm(tmp_path, state):
    config = kiln_config(tmp_path, {"journal": {"recent_s": 10, "around_event_s": 10}})
    with recording(config, state) as loop:
        loop.run(50)
        flush(loop.journal)
        killed = as_a_kill_leaves_it(state, tmp_path / "killed")
    loop.kiln.time_s = 1000
    with recording(config, killed, loop.kiln) as loop:
        loop.run(601)
    with read_journal(killed) as reader:
        assert [block.start_s for block in reader.blocks()] == [0, 1300, 1600]
