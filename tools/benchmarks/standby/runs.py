"""Runs the trials in batches, each on a fresh pair whose journals are then replayed, and sums them up."""

import asyncio
import json
import statistics
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

from benchmarks.standby.heater import RAMP_PER_S, Heater, heater_config
from benchmarks.standby.site import running_site
from benchmarks.standby.trials import Kind, TakeoverTrial
from smr_edge.core.errors import OperationError
from smr_edge.journal.reader import read_journal
from smr_edge.runtime.replay import Comparer, replay

PROTOCOLS = ("modbus", "opcua")
PERIOD_S = 0.2
WATCHDOG_HOLD_S = 10.0  # that of the simulator
LONGEST_TAKEOVER_S = 5.0
_BATCH = 5  # trials of each kind, on each protocol

Batch = dict[str, Any]


async def _trials(protocol: str, numbers: range, folder: Path) -> list[dict[str, Any]]:
    heater = Heater()
    async with running_site(heater, heater_config(PERIOD_S), protocol, folder / protocol) as site:
        return [
            asdict(await TakeoverTrial(site, heater, protocol, kind, number).run())
            for number in numbers
            for kind in get_args(Kind)
        ]


async def _batch(numbers: range) -> Batch:
    """Both protocols run side by side, since the trials mostly wait."""
    with TemporaryDirectory() as name:
        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(_trials(protocol, numbers, Path(name))) for protocol in PROTOCOLS]
        except* OperationError as errors:
            raise errors.exceptions[0] from None
        replayed = differing = 0
        for state_dir in Path(name).glob("*/*/state"):
            comparer = Comparer()
            with read_journal(state_dir) as reader:
                for recorded, decision in replay(reader):
                    replayed += 1
                    differing += bool(comparer.differences(recorded, decision))
    trials = [trial for task in tasks for trial in task.result()]
    return {"until": numbers.stop, "trials": trials, "replayed": replayed, "differing": differing}


async def measure(each: int, results: Path) -> list[Batch]:
    """Run `each` kills and partitions on each protocol. A batch that `results` holds is not run again."""
    batches = [json.loads(line) for line in results.read_text().splitlines()] if results.exists() else []
    while (done := batches[-1]["until"] if batches else 0) < each:
        batches.append(await _batch(range(done, min(done + _BATCH, each))))
        with results.open("a") as file:
            file.write(json.dumps(batches[-1]) + "\n")
    return batches


def failures(batches: list[Batch]) -> dict[str, int]:
    """How often each promise was broken."""
    trials = [trial for batch in batches for trial in batch["trials"]]
    return {
        "acknowledged requests lost": sum(trial["requests_lost"] for trial in trials),
        "overlaps of writers": sum(trial["overlaps"] for trial in trials),
        "watchdog holds": sum(trial["longest_silence_s"] >= WATCHDOG_HOLD_S for trial in trials),
        "unasked rises": sum(trial["unasked_rises"] for trial in trials),
        "slow takeovers": sum((trial["takeover_s"] or 0) >= LONGEST_TAKEOVER_S for trial in trials),
        "bumps": sum(abs(trial["first_change"] or 0) > 1.001 * RAMP_PER_S * PERIOD_S for trial in trials),
        "moves left unfinished": sum(trial["move_finished"] is False for trial in trials),
        "replayed decisions that differ": sum(batch["differing"] for batch in batches),
    }


def summary(batches: list[Batch]) -> Iterator[str]:
    """Lines on the takeover times of each protocol and kind of failure, and the totals of all trials."""
    trials = [trial for batch in batches for trial in batch["trials"]]
    for protocol in PROTOCOLS:
        for kind in get_args(Kind):
            group = [trial for trial in trials if (trial["protocol"], trial["kind"]) == (protocol, kind)]
            times_s = [trial["takeover_s"] for trial in group if trial["takeover_s"] is not None]
            spread = (
                f" in {statistics.median(times_s):.2f} s, at worst {max(times_s):.2f} s" if times_s else ""
            )
            yield (
                f"{protocol}, {len(group)} {kind}s: {len(times_s)} takeovers{spread}; "
                f"longest gap in the heartbeat {max(trial['longest_silence_s'] for trial in group):.2f} s"
            )
    totals = {
        "requests acknowledged": sum(trial["acknowledged"] for trial in trials),
        "requests unconfirmed or unanswered": sum(trial["unconfirmed"] for trial in trials),
        "takeovers after which the plant had to stay down": sum(trial["must_stay_down"] for trial in trials),
        "moves finished by the other box": sum(trial["move_finished"] is True for trial in trials),
        "decisions replayed": sum(batch["replayed"] for batch in batches),
    }
    for what, count in (totals | failures(batches)).items():
        yield f"{what}: {count:,}"
