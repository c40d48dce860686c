"""Days of load following in lock-step, with the journal on: memory and disk."""

import json
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from smr_edge.config.controller import Config
from smr_edge.core.decision import Inputs
from smr_edge.journal.writer import Journal
from smr_edge.runtime.session import Session
from smr_sim.plant import Plant
from smr_tools.board.process import resident_mib

SCHEDULE = [
    {"at": "06:00", "target": "full_power", "mode": "economic"},
    {"at": "22:00", "target": "half_power", "mode": "stable"},
]
_DAY_S = 86400
_FLUSH_CYCLES = 50  # lock-step outruns the journal's own period, so it waits for the disk
_NO_INPUTS = Inputs()


def finished_days(folder: Path) -> list[dict[str, Any]]:
    """The figures of the days that have been run in this folder so far."""
    path = folder / "days.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def run_days(config: Config, folder: Path, days: int, seed: int) -> Iterator[dict[str, Any]]:
    """Yield each day's figures. It goes on from the last finished day, as after a restart."""
    first_day = len(finished_days(folder))
    midnight_unix_s = time.time() // _DAY_S * _DAY_S + first_day * _DAY_S
    plant = Plant("half_power", seed)
    with closing(Journal(folder / "state", config.journal)) as journal:
        session = Session(config, "autonomous", journal)
        session.save_period_s = 50 * config.period_s  # as many cycles apart as at 10 Hz
        for day in range(first_day, days):
            events = _run_day(session, plant, midnight_unix_s)
            row = {
                "day": day + 1,
                "process_day": day + 1 - first_day,
                "memory_mib": resident_mib(),
                "journal_mib": sum(path.stat().st_size for path in journal.folder.iterdir()) / 2**20,
                "events": events,
                "tripped": plant.trip_cause is not None,
            }
            with (folder / "days.jsonl").open("a") as file:
                print(json.dumps(row), file=file)
            yield row


def _run_day(session: Session, plant: Plant, midnight_unix_s: float) -> Counter[str]:
    period_s = session.controller.config.period_s
    events = Counter[str]()
    written = threading.Semaphore(1)
    for cycle in range(round(_DAY_S / period_s)):
        decision = session.step(plant.frame(), _NO_INPUTS, midnight_unix_s + plant.time_s)
        if decision.command:
            plant.apply(decision.command)
        plant.advance(period_s)
        for event in decision.events:
            if event.kind in ("alarm", "arrival"):
                events[f"{event.kind} {event.subject}"] += 1
        if cycle % _FLUSH_CYCLES == 0:
            written.acquire()
            session.journal.flush(lambda _: written.release())
    return events
