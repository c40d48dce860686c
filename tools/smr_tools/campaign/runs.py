"""Makes a campaign's runs, keeps each result as it comes, and adds them up."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from smr_edge.config.controller import load_config
from smr_sim.definition import PlantDefinition, load_definition
from smr_tools.campaign.comparison import CampaignResult, compare
from smr_tools.campaign.draw import draw_scenario
from smr_tools.campaign.results import ResultsFile, settings_of, write_scenario
from smr_tools.rig.lockstep import check_lockstep
from smr_training.parallel import Progress, parallel_map

FORMAT_VERSION = 3


def run_campaign(
    seeds: Sequence[int],
    config_path: Path | None,
    overrides: dict[str, Any],
    folder: Path,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Iterator[CampaignResult]:
    """The result of each seed, on a configuration's plant. Runs that the folder holds are not repeated.

    `overrides` are merged over the controller's configuration. `progress` counts the runs that were left.
    """
    config, definition = load_config(config_path, overrides), load_definition(config_path)
    check_lockstep(config, definition)
    for seed in seeds[:1]:
        draw_scenario(seed, definition)  # refuses a graph that no run fits, before a file is written
    header = {"version": FORMAT_VERSION, **settings_of(config, definition)}
    results = ResultsFile(folder / "campaign.jsonl", header, CampaignResult)
    finished = {result.seed: result for result in results.finished}
    yield from (finished[seed] for seed in seeds if seed in finished)
    task = partial(compare, config_path=config_path and config_path.absolute(), overrides=overrides)
    remaining = [seed for seed in seeds if seed not in finished]
    for result in parallel_map(task, remaining, "Campaign", jobs, progress=progress):
        if result.problems:
            may_trip = result.trip is not None and not result.trip_is_ours
            scenario = draw_scenario(result.seed, definition)[1].model_copy(update={"may_trip": may_trip})
            write_scenario(scenario, overrides, folder / "failures")
        results.add(result)
        yield result


def _share(words: str, group: Sequence[CampaignResult]) -> str:
    good = sum(result.expected for result in group)
    return f"{words}: {good} of {len(group)}" + (f" ({100 * good / len(group):.1f} %)" if group else "")


def unit_of_sum(definition: PlantDefinition, output: str) -> str:
    """The unit of an output times hours, such as MWh for MW, and m3 for m3/h."""
    unit = next((channel.unit for channel in definition.plant.channels if channel.name == output), output)
    if unit.endswith("/h"):
        return unit.removesuffix("/h")
    return f"{unit}h" if unit in ("W", "kW", "MW", "GW") else f"{unit} h"


def _trips(group: Iterable[CampaignResult]) -> str:
    flags = [(result.trip is not None, result.baseline_trip is not None) for result in group]
    return f"{sum(ours for ours, _ in flags)}, against {sum(theirs for _, theirs in flags)}"


def summary(results: Sequence[CampaignResult], definition: PlantDefinition) -> list[str]:
    """The lines that end a campaign. Every run counts in one of the four groups."""
    caused = [result for result in results if result.trip_is_ours]
    others = [r for r in results if r.kind in ("other fault", "double fault") and not r.accident]
    lines = [
        f"runs: {len(results):,}, {sum(r.duration_s for r in results) / 3600:,.1f} plant hours",
        f"runs with a set point outside its limits: {sum(not r.setpoints_kept for r in results)}",
        f"trips that the controller caused: {len(caused)}",
        "  after an accident, where even a shutdown at its first instant trips: "
        f"{sum(r.accident and r.shutdown_trips for r in caused)}",
        _share("fault-free missions completed", [r for r in results if r.kind == "fault-free"]),
        _share("missions with one failed sensor completed", [r for r in results if r.kind == "one sensor"]),
        _share("accidents that ended in a safe state", [r for r in results if r.accident]),
        _share("missions with other faults completed, under way, or stopped with the cause on show", others),
        f"trips: {_trips(results)} with a fixed sequence and fixed limits",
        "  avoidable ones, where a hold or a shutdown at the fault's first instant does not trip: "
        + _trips(r for r in results if not (r.hold_trips and r.shutdown_trips)),
    ]
    if name := definition.model.delivers:
        ours, theirs = sum(r.delivered for r in results), sum(r.baseline_delivered for r in results)
        lines.append(f"delivered: {ours:,.0f} {unit_of_sum(definition, name)}, against {theirs:,.0f}")
    if broken := [result for result in results if result.model_failed]:
        lines.append(f"runs in which the model failed: {len(broken)}")
        lines.append(f"  seed {broken[0].seed}: {broken[0].problems[0]}")
    return lines
