"""The forms of `smr hil --campaign`. Each runs what is left, prints its summary, and fails if a run did."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from smr_edge.core.errors import InputError, OperationError
from smr_edge.core.text import counted
from smr_sim.definition import load_definition
from smr_tools.campaign import runs as campaign_runs
from smr_tools.campaign.draw import seeds_with_a_plant_fault
from smr_tools.campaign.long.demand import demanded_output
from smr_tools.campaign.long.draw import Rates
from smr_tools.campaign.long.runs import finished_days, plan_long_campaign, run_long_campaign
from smr_tools.campaign.long.summary import has_failed, long_summary
from smr_tools.sweep import runs as sweep_runs
from smr_tools.sweep.drawn import DrawnKind, run_drawn


class Asked(NamedTuple):
    """The options that every form takes."""

    seeds: range
    config: Path | None
    period_s: float | None
    out: Path
    jobs: int | None


def mixed_campaign(asked: Asked, only_plant_faults: bool) -> None:
    seeds, config, period_s, out, jobs = asked
    definition = load_definition(config)
    chosen = seeds_with_a_plant_fault(seeds[0], len(seeds), definition) if only_plant_faults else seeds
    overrides = {"period_s": period_s} if period_s else {}
    results = list(campaign_runs.run_campaign(chosen, config, overrides, out, jobs))
    print("\n".join(campaign_runs.summary(results, definition)))
    if failed := sum(bool(result.problems) for result in results):
        raise OperationError(f"{counted(failed, 'run')} failed; {out / 'failures'} has a scenario for each")


def drawn_campaign(asked: Asked, kind: DrawnKind) -> None:
    results = list(run_drawn(kind, *asked))
    print("\n".join(sweep_runs.summary(results)))
    sweep_runs.require_none_failed(results, asked.out)


def long_campaign(asked: Asked, days: int, rates: Mapping[str, float], so_far: bool) -> None:
    """With `so_far`, it only sums up the days that are done."""
    seeds, config_path, period_s, out, jobs = asked
    if any(map(math.isnan, rates.values())):
        raise InputError("--failure-days and --ageing-speed must be numbers")
    campaign = plan_long_campaign(config_path, period_s, days, Rates(**rates), out)
    if not so_far:
        run_long_campaign(campaign, seeds, jobs)
    plants = finished_days(campaign, seeds)
    if not any(plants.values()):
        raise OperationError(f"{out}: holds no finished day of the plants {seeds[0]} to {seeds[-1]}")
    config, definition = campaign.load()
    unit = campaign_runs.unit_of_sum(definition, demanded_output(config, definition))
    print("\n".join(long_summary(plants, unit)))
    if failed := sum(map(has_failed, plants.values())):
        raise OperationError(
            f"{counted(failed, 'plant')} failed; each has its days and its scenario in {out}"
        )
