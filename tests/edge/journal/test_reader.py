"""Paging and filtering events, the history's columns, and fields that were added over time."""

import numpy as np

from smr_edge.core.decision import Alarm, Event, Inputs, Request
from smr_edge.core.findings import Fact
from smr_edge.core.frame import Quality
from smr_edge.journal.cycles import restored
from smr_edge.journal.reader import read_journal
from support.recording import recording


def test_events_page_back_and_filter(config, state):
    with recording(config, state) as loop:
        loop.cycle(*[Request("acknowledge", sender=f"desk_{number}") for number in range(7)])
        loop.ask("hold", sender="100% sure")
    with read_journal(state) as reader:
        paged, before_id = [], None
        while page := reader.events(last=3, before_id=before_id):
            paged, before_id = page + paged, page[0].id
        assert paged == reader.events() and len(paged) > 10
        assert len(reader.events(kinds=["request"])) == 8
        assert len(reader.events(kinds=["request"], containing="DESK 3")) == 1
        assert [event.subject for event in reader.events(kinds=["request"], containing="%")] == ["hold"]


def test_every_field_of_inputs_events_and_alarms_comes_back(config, state):
    with recording(config, state) as loop:
        loop.facts = (Fact("smoky", "flue", "seen", rests_on=("smoke",), size=2.5),)
        decision = loop.cycle(Request("hold", automatic=True))
    with read_journal(state) as reader:
        (cycle,) = reader.load(reader.blocks()[0])[1]
        logged = [event for event in reader.events() if event.kind != "controller"]
    assert cycle.inputs == Inputs((Request("hold", automatic=True),), loop.facts)
    assert tuple(restored(Alarm, item) for item in cycle.outline["alarms"]) == decision.alarms != ()
    assert (cycle.outline["cause"], cycle.outline["held_by"]) == (decision.cause, decision.held_by)
    assert [Event(*(getattr(event, name) for name in Event._fields)) for event in logged] == [
        *decision.events
    ]


def test_the_history_tells_quality_and_what_was_commanded(config, state):
    with recording(config, state, authority="advisory") as loop:
        loop.kiln.lost = {2}
        loop.ask("target", "mid")
        loop.run(10)
    with read_journal(state) as reader:
        row = list(reader.history())[-1]
    assert row.quality.tolist() == [Quality.GOOD, Quality.GOOD, Quality.MISSING] and np.isnan(row.numbers[2])
    assert (row.authority, row.numbers[3]) == ("advisory", 20)
    assert tuple(row.setpoints) == loop.last.setpoints
