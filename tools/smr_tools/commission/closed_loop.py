"""The steps that run the new configuration against the plant's model: edges, sweep and campaign."""

import glob
import math
from collections import Counter
from itertools import accumulate
from typing import get_args

from smr_edge.config.controller import Config, load_config
from smr_sim.definition import PlantDefinition, load_definition
from smr_tools.campaign.runs import run_campaign
from smr_tools.commission.configuration import write_configuration
from smr_tools.commission.job import Job
from smr_tools.commission.record import LeftOut
from smr_tools.commission.runs import campaign_seeds
from smr_tools.commission.sizing import (
    CAMPAIGN_SHARE,
    EDGE_SHARE,
    LEAST_RUNS,
    SWEEP_SHARE,
    Cost,
    campaign_run_s,
    closed_loop_cost,
    scan_period_s,
)
from smr_tools.rig.measure import measure_edges
from smr_tools.sweep.cases import CasePart, SweepCase, sweep_cases
from smr_tools.sweep.runs import run_sweep

_MOST_CAMPAIGN_RUNS = 2000
_SWEEP_RUN_SHARE = 0.35  # of its scenario's duration, since a case ends once it is decided


def _prepared(job: Job) -> tuple[Config, PlantDefinition, Cost]:
    """The configuration in the output folder at the scan period of these runs, its plant, and their cost."""
    job.require_model()
    if missing := job.config.missing_for_autonomy():
        raise LeftOut(missing)
    write_configuration(job)
    config = load_config(job.out, {"period_s": scan_period_s(job.config)})
    definition = load_definition(job.out)
    if job.sizes.closed_loop_cost is None:
        job.sizes.closed_loop_cost = closed_loop_cost(config, definition)
        job.record.save(job.out)
    return config, definition, job.sizes.closed_loop_cost


def measure_weights(job: Job) -> list[str]:
    """Run each edge with the new controller. If the time is too short for all, the shortest come first."""
    config, definition, cost = _prepared(job)
    edges = definition.graph.edges_by_id
    if not edges:
        raise LeftOut("the graph has no edges")
    names = sorted(edges, key=lambda name: edges[name].time)
    spent_s = accumulate(cost.of_run(edges[name].time) for name in names)
    count = max(sum(seconds <= EDGE_SHARE * job.sizes.budget_s for seconds in spent_s), 1)
    job.record.edges = list(
        measure_edges(config, definition, list(map(glob.escape, names[:count])), job.jobs)
    )
    lines = [f"{sum(not edge.problem for edge in job.record.edges)} of {len(edges)} edges were measured."]
    if count < len(edges):
        lines.append(
            f"The longest {len(edges) - count} did not fit into the minutes, and keep their weights."
        )
    return lines


def sweep_sample(cases: list[SweepCase], count: int) -> Counter[CasePart]:
    """How many of the first cases of each part to run: `count` or more, and each accident sudden and slow."""
    sample = Counter(dict.fromkeys({case.part for case in cases}, 1))
    sample |= Counter(case.part for case in cases[:count])
    # Accident cases far outnumber the others on a plant with many accidents, so sensors get half at least.
    sample["sensors"] = max(sample["sensors"], count // 2)
    sample["accidents"] = min(sample["accidents"], max(count - sample["sensors"] - sample["start-ups"], 1))
    faults = [case.scenario.faults[-1] for case in cases if case.part == "accidents"]
    kinds = [(fault.kind, fault.ramp_s > 0) for fault in faults]
    sample["accidents"] = max([sample["accidents"], *(kinds.index(kind) + 1 for kind in set(kinds))])
    return sample


def sweep_instruments(job: Job) -> list[str]:
    """Fail instruments one at a time: all cases if the time allows, and else a random sample."""
    config, definition, cost = _prepared(job)
    seed = campaign_seeds(job.seed, 1)[0]
    cases = sweep_cases(config, definition, seed)
    mean_s = sum(case.scenario.duration_s for case in cases) / len(cases)
    count = math.floor(SWEEP_SHARE * job.sizes.budget_s / cost.of_run(_SWEEP_RUN_SHARE * mean_s))
    sample = sweep_sample(cases, max(count, LEAST_RUNS))
    results = job.record.sweep = [
        result
        for part in get_args(CasePart)
        if sample[part]
        for result in run_sweep(
            job.out, job.out / "sweep", seed=seed, only=part, runs=sample[part], jobs=job.jobs
        )
    ]
    channels = {case.scenario.name: case.channel for case in cases}
    job.record.sweep_channels = {result.name: channels[result.name] for result in results}
    counts = ", ".join(
        f"{n} {verdict}" for verdict, n in Counter(each.verdict for each in results).most_common()
    )
    return [f"{len(results):,} of the {len(cases):,} cases were run: {counts}."]


def run_unseen_campaign(job: Job) -> list[str]:
    """Random missions and faults, on plants that no model has learned from."""
    config, definition, cost = _prepared(job)
    run_s = campaign_run_s(definition, job.sizes.model_cost, cost)
    runs = min(max(int(CAMPAIGN_SHARE * job.sizes.budget_s / run_s), LEAST_RUNS), _MOST_CAMPAIGN_RUNS)
    seeds, overrides = campaign_seeds(job.seed, runs), {"period_s": config.period_s}
    results = job.record.campaign = list(
        run_campaign(seeds, job.out, overrides, job.out / "campaign", job.jobs)
    )
    passed = sum(not result.problems for result in results)
    return [f"{passed:,} of {len(results):,} runs passed, on the seeds {seeds[0]} to {seeds[-1]}."]
