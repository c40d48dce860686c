"""The dated schedule, and the clock that it goes by."""

import json
import random

import pytest

from smr_edge.core.decision import Inputs, ScheduleRow
from support.dispatch import restarted, schedule, set_clock, with_dispatch


def test_a_scheduled_move_is_half_done_when_it_is_due(loop):
    loop.run(2)
    schedule(loop, (0, "60"), (100, "90"), (300, "10 MW"))
    loop.ask("follow")
    assert loop.run(80).setpoints[0] == 60
    assert loop.last.dispatch.upcoming.target == "90"
    assert loop.run(19).setpoints[0] == pytest.approx(75, abs=2)
    loop.run(400)
    assert loop.kiln.power == pytest.approx(10, abs=0.15)
    assert (loop.events("dispatch"), loop.last.dispatch.source) == (["60", "90", "10 MW"], "schedule")


def test_a_schedule_goes_by_the_wall_clock(loop):
    loop.step(loop.kiln.frame(), Inputs(clock_offset_s=1.8e9))
    loop.ask("schedule", rows=(ScheduleRow(1.8e9 + 5000, "40"),))
    assert loop.run(10).setpoints[0] == 60
    loop.step(loop.kiln.frame(), Inputs(clock_offset_s=1.8e9 + 5000))
    assert loop.run(40).setpoints[0] == 40
    assert "more than a day old" in loop.ask("schedule", rows=(ScheduleRow(1.7e9, "50"),)).message


def test_a_bad_row_leaves_the_old_schedule_in_force(loop):
    schedule(loop, (0, "60"), (50, "40"))
    assert "row 2" in schedule(loop, (0, "30"), (10, "7")).message
    assert "not later" in schedule(loop, (5, "30"), (5, "35")).message
    assert loop.run(100).setpoints[0] == 40


def test_a_rows_mode_holds_from_that_row_on(loop):
    loop.run(2)
    loop.ask("schedule", rows=((-50, "50", "stable"), (-20, "60"), (50, "60", "maneuver")))
    assert loop.run(5).plan.mode == "stable"
    assert loop.run(50).plan.mode == "maneuver"


@pytest.mark.parametrize("wrong_unix_s", [100.0, 1.8e9 + 1e7])
def test_a_schedule_waits_while_the_clock_is_wrong(loop, wrong_unix_s):
    set_clock(loop, 1.8e9)
    schedule(loop, (0, "60"), (200, "40"), (9000, "off"))
    loop.run(5)
    set_clock(loop, wrong_unix_s)
    assert (loop.run(60).setpoints, loop.active) == ((60, 1), ["schedule_ignored:demand"])
    set_clock(loop, 1.8e9 + 300)
    assert (loop.run(40).setpoints, loop.active) == ((40, 1), [])


def test_a_dated_schedule_is_refused_while_the_clock_is_not_set(loop):
    reply = loop.ask("schedule", rows=(ScheduleRow(1.8e9, "40"),))
    assert not reply.accepted and "the clock" in reply.message


def test_a_long_schedule_keeps_the_saved_state_small(loop):
    set_clock(loop, 1.8e9 + 0.123456)
    levels = random.Random(1).choices(range(210, 990), k=5000)
    schedule(loop, *[(900 * number, f"{level / 10:g}") for number, level in enumerate(levels)])
    assert len(json.dumps(loop.controller.snapshot())) < 20_000
    upcoming = restarted(loop).run(2).dispatch.upcoming
    assert upcoming == (pytest.approx(1.8e9 + 900.623, abs=1e-3), f"{levels[1] / 10:g}", None)


def test_a_row_that_the_graph_no_longer_has_is_an_alarm(loop):
    schedule(loop, (0, "60"), (20, "25 MW"))
    assert with_dispatch(loop, output=None).run(40).setpoints[0] == 60
    assert loop.active == ["schedule_ignored:demand"]
