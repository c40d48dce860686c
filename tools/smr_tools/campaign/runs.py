"""Makes the runs, keeps each result as it comes, and adds them up."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from smr_edge.config.controller import load_config
from smr_edge.journal.setup import Setup
from smr_tools.campaign.comparison import Result, compare
from smr_tools.campaign.draw import draw_scenario
from smr_tools.campaign.results import ResultsFile, write_scenario
from smr_training.parallel import parallel_map

FORMAT_VERSION = 2


def run_campaign(
    seeds: range, config_path: Path | None, overrides: dict[str, Any], folder: Path, jobs: int | None
) -> Iterator[Result]:
    """Runs that the folder already holds are not repeated."""
    setup = Setup.of(load_config(config_path, overrides)).digest
    results = ResultsFile(folder / "campaign.jsonl", {"version": FORMAT_VERSION, "setup": setup}, Result)
    finished = {result.seed: result for result in results.finished}
    yield from (finished[seed] for seed in seeds if seed in finished)
    task = partial(compare, config_path=config_path and config_path.absolute(), overrides=overrides)
    for result in parallel_map(task, [seed for seed in seeds if seed not in finished], "Campaign", jobs):
        if result.problems:
            may_trip = result.trip is not None and not result.trip_is_ours
            scenario = draw_scenario(result.seed)[1].model_copy(update={"may_trip": may_trip})
            write_scenario(scenario, overrides, folder / "failures")
        results.add(result)
        yield result


def summary(results: list[Result]) -> list[str]:
    def share(words: str, group: list[Result]) -> str:
        good = sum(result.expected for result in group)
        return f"{words}: {good} of {len(group)}" + (f" ({100 * good / len(group):.1f} %)" if group else "")

    def total(field: str) -> float:
        return sum(getattr(result, field) for result in results)

    def trips(group: Iterable[Result]) -> str:
        flags = [(result.trip is not None, result.baseline_trip is not None) for result in group]
        return f"{sum(ours for ours, _ in flags)}, against {sum(theirs for _, theirs in flags)}"

    caused = [result for result in results if result.trip_is_ours]
    return [
        f"runs: {len(results):,}, {total('duration_s') / 3600:,.1f} plant hours",
        f"runs with a set point outside its limits: {len(results) - total('setpoints_kept'):.0f}",
        f"trips that the controller caused: {len(caused)}",
        "  after an accident, where even a shutdown at its first instant trips: "
        f"{sum(r.accident and r.shutdown_trips for r in caused)}",
        share("fault-free missions completed", [r for r in results if r.kind == "fault-free"]),
        share("missions with one failed sensor completed", [r for r in results if r.kind == "one sensor"]),
        share("accidents that ended in a safe state", [r for r in results if r.accident]),
        f"trips: {trips(results)} with a fixed sequence and fixed limits",
        "  where a hold or a shutdown at the fault's first instant does not trip: "
        + trips(r for r in results if not (r.hold_trips and r.shutdown_trips)),
        f"energy delivered: {total('delivered_mwh'):,.0f} MWh, against {total('baseline_mwh'):,.0f}",
    ]
