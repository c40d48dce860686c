"""Labelled runs of a simulated plant. Each seed is another plant, with its own calibration errors.

The functions that take a `definition` use the reference plant without one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.errors import InputError
from smr_edge.tables.writer import write_chunks
from smr_sim.building import probe_plant
from smr_sim.definition import PlantDefinition, load_definition
from smr_sim.faults import Fault
from smr_sim.isolation import run_isolated
from smr_sim.missions import (
    Mission,
    Recording,
    accident_mission,
    random_mission,
    record_mission,
    restless_mission,
)
from smr_sim.model import ModelFailure
from smr_sim.model_plant import TRIPPED
from smr_training.parallel import Progress, parallel_map

Columns = dict[str, NDArray[Any]]

SEEDS_PER_SET = 100_000  # data sets of different seeds share no plant
# The model's `time_scale` stretches these times.
_RESTLESS_S, _SHORT_S, _LONG_S = 900.0, 1_500.0, 21_600.0
_RESTLESS_RAMP_S, _EQUIPMENT_FAULT_S = 150.0, 300.0
_BEFORE_ACCIDENT_S, _AFTER_ACCIDENT_S = 180.0, 180.0
_SLOW_FAULT_SHARE, _EQUIPMENT_FAULT_SHARE = 0.15, 0.05
_OWN_COLUMNS = ("run", "time_s", "label", "health")


def missions(
    seed: int, short: int, long: int, per_accident: int, definition: PlantDefinition | None = None
) -> list[Mission]:
    """Short runs bring many plants; long ones bring slow transients and the longest edges."""
    definition = definition or load_definition()
    model = definition.model
    if short + long + per_accident * len(model.accidents) >= SEEDS_PER_SET:
        raise InputError(f"a data set holds fewer than {SEEDS_PER_SET:,} runs")
    seeds = iter(range(SEEDS_PER_SET * seed + 1, SEEDS_PER_SET * (seed + 1)))
    durations_s = [_SHORT_S * model.time_scale] * short + [_LONG_S * model.time_scale] * long
    normal = [_normal_mission(next(seeds), duration_s, definition) for duration_s in durations_s]
    return normal + [
        _accident_mission(next(seeds), kind, definition) for kind in model.accidents * per_accident
    ]


def _slow_faults(rng: np.random.Generator, duration_s: float, definition: PlantDefinition) -> list[Fault]:
    faults = []
    for kind in definition.model.slow_faults:
        if rng.random() < _SLOW_FAULT_SHARE:
            severity = rng.uniform(max(0.1, definition.model.faults[kind].least_severity), 1)
            faults.append(Fault(kind=kind, severity=severity, ramp_s=rng.uniform(0, duration_s)))
    return faults


def _normal_mission(seed: int, duration_s: float, definition: PlantDefinition) -> Mission:
    rng, model = np.random.default_rng([seed, 40]), definition.model
    faults = _slow_faults(rng, duration_s, definition)
    if rng.random() < _EQUIPMENT_FAULT_SHARE and model.equipment_faults:
        kind = str(rng.choice(model.equipment_faults))
        target, onset_s = str(rng.choice(model.faults[kind].targets)), rng.uniform(0, duration_s)
        lasts_s = _EQUIPMENT_FAULT_S * model.time_scale
        faults.append(Fault(kind=kind, target=target, onset_s=onset_s, duration_s=lasts_s))
    return random_mission(seed, duration_s, faults, definition=definition)


def _accident_mission(seed: int, kind: str, definition: PlantDefinition) -> Mission:
    scale = definition.model.time_scale
    mission = accident_mission(seed, kind, _BEFORE_ACCIDENT_S * scale, _AFTER_ACCIDENT_S * scale, definition)
    slow = _slow_faults(np.random.default_rng([seed, 40]), _BEFORE_ACCIDENT_S * scale, definition)
    return replace(mission, faults=(*mission.faults, *slow))


def restless_missions(seed: int, count: int, definition: PlantDefinition | None = None) -> list[Mission]:
    """Runs with a new target and rate every minute or two. A fast turn can resemble an accident."""
    definition = definition or load_definition()
    end, scale = SEEDS_PER_SET * (seed + 1), definition.model.time_scale
    return [
        restless_mission(plant, _RESTLESS_S * scale, _RESTLESS_RAMP_S * scale, definition)
        for plant in range(end - count, end)
    ]


def late_accident_missions(
    seed: int, per_accident: int, definition: PlantDefinition | None = None
) -> list[Mission]:
    """Accidents in or soon after large moves, while the plant's own loops are still settling."""
    definition = definition or load_definition()
    model, made = definition.model, []
    before_s = _RESTLESS_S * model.time_scale
    for plant, kind in enumerate(model.accidents * per_accident, SEEDS_PER_SET * seed + SEEDS_PER_SET // 2):
        past = restless_mission(plant, before_s, before_s, definition)
        accident = accident_mission(plant, kind, before_s, definition=definition)
        onset_s = accident.faults[0].onset_s
        ramps = np.vstack(
            [past.ramps[past.ramps[:, 0] < onset_s], accident.ramps[accident.ramps[:, 0] > onset_s]]
        )
        duration_s = round(onset_s + _AFTER_ACCIDENT_S * model.time_scale)
        made.append(replace(past, duration_s=duration_s, ramps=ramps, faults=accident.faults))
    return made


def delayed(mission: Mission, lead_s: float) -> Mission:
    """The same after a steady lead. A plant's noise is a function of time, so this gives it other noise."""
    ramps = mission.ramps + lead_s * (np.arange(mission.ramps.shape[1]) == 0)
    faults = tuple(fault.delayed(lead_s) for fault in mission.faults)
    return replace(mission, duration_s=mission.duration_s + lead_s, ramps=ramps, faults=faults)


def visible_labels(recording: Recording, definition: PlantDefinition | None = None) -> NDArray[np.str_]:
    """The simulator's labels, left empty where no instrument could show the accident that is present.

    So are those of a plant that has tripped with no accident.
    """
    definition = definition or load_definition()
    model, labels = definition.model, recording.labels.copy()
    shown_for_s = recording.time_s - (np.inf if recording.shown_s is None else recording.shown_s)
    is_shut_down = np.array([definition.is_shut_down(row) for row in recording.setpoints.tolist()], bool)
    trip_column = definition.plant.channel_index.get(model.tripped or "")
    shows_trip = np.zeros(len(labels), bool) if trip_column is None else recording.truth[:, trip_column] > 0
    labels[labels == TRIPPED] = ""
    for kind in model.accidents:
        declared = model.faults[kind]
        has_faded = shown_for_s > (declared.shows_for_s or np.inf)
        is_hidden = (has_faded | (is_shut_down & declared.hidden_by_shutdown)) & ~shows_trip
        labels[(labels == kind) & ((shown_for_s < 0) | is_hidden)] = ""
    return labels


def _columns(mission: Mission, period_s: float, definition: PlantDefinition, setpoints: bool) -> Columns:
    recording, plant = record_mission(mission, period_s, definition), definition.plant
    is_faulty = np.isin(recording.labels, (*definition.model.accidents, TRIPPED))
    columns = {
        "run": np.full(len(recording.time_s), mission.seed),
        "time_s": recording.time_s,
        "label": visible_labels(recording, definition),
        "health": np.where(is_faulty, "fault", "healthy"),
    }
    columns.update(zip(plant.channel_index, recording.values.astype(np.float32).T, strict=True))
    if setpoints:
        columns.update(zip(plant.setpoint_index, recording.setpoints.astype(np.float32).T, strict=True))
    return columns


def _columns_or_failure(
    mission: Mission, period_s: float, definition: PlantDefinition, setpoints: bool
) -> Columns | str:
    try:
        return run_isolated(definition, _columns, mission, period_s, definition, setpoints)
    except ModelFailure as failure:
        return f"run {mission.seed}: {failure}"


def simulate(
    planned: Sequence[Mission],
    period_s: float = 1.0,
    jobs: int | None = None,
    definition: PlantDefinition | None = None,
    *,
    setpoints: bool = False,
    progress: Progress | None = None,
    failures: list[str] | None = None,
) -> Iterator[Columns]:
    """The table of each mission, in order, with the set points as well if `setpoints`.

    A run whose model fails raises a ModelFailure; or it is left out, and told of in `failures` if given.
    """
    definition = definition or load_definition()
    plant = definition.plant
    if taken := [name for name in _OWN_COLUMNS if name in (*plant.channel_index, *plant.setpoint_index)]:
        raise InputError(f"{plant.name}: a data set has a column {taken[0]!r} of its own; rename that point")
    task = partial(_columns_or_failure, period_s=period_s, definition=definition, setpoints=setpoints)
    for result in parallel_map(task, planned, "Simulating", jobs, progress=progress):
        if not isinstance(result, str):
            yield result
        elif failures is None:
            raise ModelFailure(result)
        else:
            failures.append(result)
    if failures and len(failures) == len(planned):
        raise ModelFailure(f"every run failed; the first was {failures[0]}")


class DatasetSummary(NamedTuple):
    """What `write_dataset` did."""

    planned_runs: int
    planned_hours: float
    failures: list[str]  # one message for each run that was left out, because its model failed


def write_dataset(
    config_path: Path | None,
    out: Path,
    *,
    runs: int = 150,
    long_runs: int = 0,
    accident_runs: int = 20,
    period_s: float | None = None,
    seed: int = 0,
    setpoints: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> DatasetSummary:
    """Write runs of a configuration's plant as one table. Rows are `time_scale` seconds apart by default."""
    definition = load_definition(config_path)
    planned = missions(seed, runs, long_runs, accident_runs, definition)
    period_s = period_s or definition.model.time_scale
    if any(mission.duration_s < period_s for mission in planned):
        raise InputError(f"a period of {period_s:g} s is longer than the shortest run")
    probe_plant(definition)
    failures: list[str] = []
    tables = simulate(
        planned, period_s, jobs, definition, setpoints=setpoints, progress=progress, failures=failures
    )
    write_chunks(out, tables)
    return DatasetSummary(len(planned), sum(mission.duration_s for mission in planned) / 3600, failures)
