"""Whether the commissioned configuration is fit for autonomous authority."""

from collections.abc import Sequence
from typing import NamedTuple

from smr_edge.config.controller import Config
from smr_edge.config.slips import find_slips
from smr_tools.commission.record import Record
from smr_tools.commission.sizing import LEAST_RUNS

_NAMES_SHOWN = 5


class Criterion(NamedTuple):
    """One thing that autonomous authority needs."""

    need: str
    met: bool
    evidence: str


def _first_few(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def _none_failed(
    need: str, step: str, record: Record, runs: int, failed: Sequence[str], least: int
) -> Criterion:
    if not record.has_done(step):
        return Criterion(need, False, f"not tested: {record.steps[step].lines[0]}")
    if failed:
        return Criterion(need, False, f"{len(failed)} of {runs} failed: {_first_few(failed)}")
    if runs < least:
        return Criterion(need, False, f"only {runs} ran, and {least} are needed")
    return Criterion(need, True, f"none of {runs} failed")


def criteria(config: Config, record: Record) -> list[Criterion]:
    """Each need with its evidence. The configuration is fit if all are met."""
    slips = [f"{slip.key}: {slip.cause}" for slip in find_slips(config)]
    lacking = config.missing_for_autonomy() or _first_few(slips)
    edges = [edge.edge for edge in record.edges if edge.problem]
    cases = [result.name for result in record.sweep if result.verdict == "failed"]
    seeds = [f"seed {result.seed}" for result in record.campaign if result.problems]
    found = [
        Criterion(
            "The configuration is complete", not lacking, lacking or "it has a guard, a graph and a handshake"
        )
    ]
    if record.has_done("classifier"):
        evidence = f"{record.false_fault_runs} held-out runs had a false one"
        found.append(
            Criterion(
                "The classifier names no fault in a healthy plant", not record.false_fault_runs, evidence
            )
        )
    if record.has_done("history"):
        alarms = sum(record.history_alarms.values())
        found.append(
            Criterion("The models are quiet on the held-out history", not alarms, f"{alarms} alarms")
        )
    if config.graph and config.graph.edges:
        found.append(
            _none_failed(
                "The measured edges arrive with no alarm", "edges", record, len(record.edges), edges, 1
            )
        )
    return [
        *found,
        _none_failed(
            "One instrument neither stops the plant nor hides an accident",
            "sweep",
            record,
            len(record.sweep),
            cases,
            LEAST_RUNS,
        ),
        _none_failed(
            "A campaign on unseen plants passes", "campaign", record, len(record.campaign), seeds, LEAST_RUNS
        ),
    ]
