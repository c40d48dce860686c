"""The simulated runs that the models learn from. They are written in batches, so few are lost to a stop."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count, cycle, islice
from pathlib import Path
from typing import Literal

import numpy as np
from rich.console import Console
from rich.progress import Progress

from smr_edge.tables.writer import write_chunks
from smr_sim.definition import PlantDefinition
from smr_sim.faults import Fault
from smr_sim.missions import Mission, RampPlan, accident_mission
from smr_tools.commission.healthy_missions import following_missions, healthy_missions, route_mission
from smr_tools.commission.sizing import Sizes
from smr_training import dataset
from smr_training.estimates.fault_missions import process_fault_missions
from smr_training.parallel import Progress as ProgressCallback

# `healthy` runs have no fault at all. `labelled` ones teach the classifier, `following` the
# forecast, and `faults` and `start_ups` the estimates.
RunGroup = Literal["healthy", "labelled", "faults", "following", "start_ups"]

_BATCH_RUNS = 48
_SEED_SETS = 3  # that one commissioning uses: `dataset`'s runs, the runs drawn here, and the campaign
# The model's `time_scale` stretches these times.
_BEFORE_ACCIDENT_S, _AFTER_ACCIDENT_S, _LONGEST_GROWTH_S = 300.0, 500.0, 150.0
_MILD_SEVERITIES = (0.1, 0.4)
_OFF_DESIGN_EVERY, _HEALTHY_RUNS_PER_START_UP = 3, 8
_PACES = 3  # at which `process_fault_missions` lets a fault grow


def campaign_seeds(seed: int, runs: int) -> range:
    """Plants that no training run of this commissioning has."""
    first = dataset.SEEDS_PER_SET * (_SEED_SETS * seed + 3)
    return range(first, first + runs)


def faults_of(definition: PlantDefinition) -> list[Fault]:
    """Each of the model's faults once, and once for each of its targets."""
    declared = definition.model.faults
    return [
        Fault(kind=kind, target=target) for kind in declared for target in declared[kind].targets or [None]
    ]


def plan_runs(definition: PlantDefinition, sizes: Sizes, seed: int) -> dict[RunGroup, list[Mission]]:
    """Every training run, each on a plant of its own."""
    data_set, per_class = _SEED_SETS * seed + 1, sizes.labelled_runs_per_class
    seeds = count(dataset.SEEDS_PER_SET * (data_set + 1))
    healthy = healthy_missions(seeds, sizes.healthy_runs, sizes.healthy_run_s, definition)
    labelled = [
        *dataset.missions(data_set, per_class, 0, per_class // 3, definition),
        *(
            mission if number % 2 else _with_shutdown(mission, definition)
            for number, mission in enumerate(dataset.restless_missions(data_set, 2 * per_class, definition))
        ),
        *dataset.late_accident_missions(data_set, per_class // 3, definition),
        *(
            _mild_accident_mission(next(seeds), kind, definition)
            for kind in definition.model.accidents * (per_class - 2 * (per_class // 3))
        ),
    ]
    groups: dict[RunGroup, list[Mission]] = {
        "healthy": healthy,
        "labelled": labelled,
        "faults": _fault_missions(data_set, sizes.runs_per_fault, definition),
        "following": following_missions(seeds, sizes.following_runs, sizes.healthy_run_s, definition),
    }
    # An off-design plant need not be sound everywhere, so it starts only where the tests start one.
    model = definition.model
    points = model.campaign_points or definition.graph.nodes
    for group, missions in groups.items():
        groups[group] = [
            _off_design(each, definition, _OFF_DESIGN_EVERY) if each.initial in points else each
            for each in missions
        ]
    sources = cycle(model.start_ups.points if model.start_ups else ())
    groups["start_ups"] = [
        _off_design(route_mission(next(seeds), source, model.starts_at, definition), definition)
        for source in islice(sources, sizes.healthy_runs // _HEALTHY_RUNS_PER_START_UP)
    ]
    return groups


def _off_design(mission: Mission, definition: PlantDefinition, one_in: int = 1) -> Mission:
    """The mission, with a chance of `one_in`, on a plant that is drawn from the `off_design` ranges."""
    random = np.random.default_rng([mission.seed, 77])
    if random.integers(one_in):
        return mission
    ranges = {name: each.off_design for name, each in definition.model.parameters.items() if each.off_design}
    drawn = {name: random.uniform(min(ends), max(ends)) for name, ends in ranges.items()}
    return replace(mission, parameters=drawn)


def _with_shutdown(mission: Mission, definition: PlantDefinition) -> Mission:
    """The mission with a needless shutdown, since otherwise nearly every shutdown follows an accident."""
    plan = RampPlan(definition)
    plan.time_s = np.random.default_rng([mission.seed, 51]).uniform(0.3, 0.8) * mission.duration_s
    plan.add_shutdown(definition.setpoints_at(mission.initial), 0)
    before = mission.ramps[mission.ramps[:, 0] < plan.time_s]
    return replace(mission, ramps=np.vstack([before, plan.as_array()]))


def _mild_accident_mission(seed: int, kind: str, definition: PlantDefinition) -> Mission:
    """A small accident that may take minutes to grow, and is watched for longer."""
    declared, scale = definition.model.faults[kind], definition.model.time_scale
    random = np.random.default_rng([seed, 50])
    mission = accident_mission(seed, kind, _BEFORE_ACCIDENT_S * scale, _AFTER_ACCIDENT_S * scale, definition)
    if not declared.gradual:  # a small one of these looks like a ramp, which would then be named as it
        return mission
    changes = {
        "severity": max(random.uniform(*_MILD_SEVERITIES), declared.least_severity),
        "ramp_s": random.choice([0, random.uniform(0, _LONGEST_GROWTH_S * scale)]),
    }
    fault = mission.faults[0].model_copy(update={key: float(value) for key, value in changes.items()})
    # Without the shutdown that may follow, since a small accident may go unnamed for long.
    return replace(mission, faults=(fault,), ramps=mission.ramps[mission.ramps[:, 0] <= fault.onset_s])


def _fault_missions(data_set: int, per_fault: int, definition: PlantDefinition) -> list[Mission]:
    """The estimates' fault runs. However short the time, each accident is run at every pace."""
    drawn = max(per_fault, _PACES)
    return [
        mission
        for index, mission in enumerate(process_fault_missions(data_set, drawn, definition))
        if index % drawn < per_fault or mission.faults[0].kind in definition.model.accidents
    ]


def write_runs(
    planned: dict[RunGroup, list[Mission]],
    period_s: float,
    definition: PlantDefinition,
    folder: Path,
    jobs: int | None,
) -> list[str]:
    """Simulate the batches that `folder` lacks. Gives a message for each run in which the model failed."""
    console, failures = Console(stderr=True), []
    with Progress(console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task("Simulating", total=sum(map(len, planned.values())))
        for group, missions in planned.items():
            for start in range(0, len(missions), _BATCH_RUNS):
                batch, path = missions[start : start + _BATCH_RUNS], folder / group / f"{start:05}.parquet"
                if path.exists():
                    bar.advance(task, len(batch))
                else:
                    _write_batch(batch, period_s, definition, path, jobs, lambda *_: bar.advance(task))
                failures += path.with_suffix(".failed").read_text(encoding="utf-8").splitlines()
    return failures


def _write_batch(
    batch: Sequence[Mission],
    period_s: float,
    definition: PlantDefinition,
    path: Path,
    jobs: int | None,
    progress: ProgressCallback,
) -> None:
    failures: list[str] = []
    tables = list(
        dataset.simulate(
            batch, period_s, jobs, definition, setpoints=True, progress=progress, failures=failures
        )
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".failed").write_text("".join(f"{line}\n" for line in failures), encoding="utf-8")
    write_chunks(path, tables)
