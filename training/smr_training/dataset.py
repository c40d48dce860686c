"""Labelled runs of the reference plant. Each seed is another plant, with its own calibration errors."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smr_sim.faults import Fault
from smr_sim.pwr.faults import ACCIDENTS, ACTUATORS, SLOW_FAULTS
from smr_sim.pwr.missions import Mission, Recording, accident_mission, random_mission, record_mission
from smr_sim.pwr.reference import reference_graph, reference_plant
from smr_training.parallel import parallel_map

SEEDS_PER_SET = 100_000  # data sets of different seeds share no plant
_RESTLESS_S, _SHORT_S, _LONG_S = 900.0, 1_500.0, 21_600.0
_BEFORE_ACCIDENT_S, _AFTER_ACCIDENT_S = 180.0, 180.0
_ROD_DROP_SHOWS_S = 30.0  # then the control bank has made up for a small one
_SLOW_FAULT_SHARE, _ACTUATOR_FAULT_SHARE = 0.15, 0.05
# Once the reactor is shut down by command, nothing in the instruments shows these any more.
_TRACELESS = ("loss_of_feedwater", "rod_withdrawal", "rod_drop", "turbine_trip")


def missions(seed: int, short: int, long: int, per_accident: int) -> list[Mission]:
    """Short runs bring many plants; long ones bring xenon transients and whole heat-ups."""
    seeds = iter(range(SEEDS_PER_SET * seed + 1, SEEDS_PER_SET * (seed + 1)))
    normal = [
        _normal_mission(next(seeds), duration_s) for duration_s in [_SHORT_S] * short + [_LONG_S] * long
    ]
    return normal + [_accident_mission(next(seeds), kind) for kind in ACCIDENTS * per_accident]


def _slow_faults(rng: np.random.Generator, duration_s: float) -> list[Fault]:
    return [
        Fault(kind=kind, severity=rng.uniform(0.1, 1), ramp_s=rng.uniform(0, duration_s))
        for kind in SLOW_FAULTS
        if rng.random() < _SLOW_FAULT_SHARE
    ]


def _normal_mission(seed: int, duration_s: float) -> Mission:
    rng = np.random.default_rng([seed, 40])
    faults = _slow_faults(rng, duration_s)
    if rng.random() < _ACTUATOR_FAULT_SHARE:
        kind, target = str(rng.choice(["actuator_stuck", "actuator_slow"])), str(rng.choice(ACTUATORS))
        faults.append(Fault(kind=kind, target=target, onset_s=rng.uniform(0, duration_s), duration_s=300))
    return random_mission(seed, duration_s, faults)


def _accident_mission(seed: int, kind: str) -> Mission:
    mission = accident_mission(seed, kind, _BEFORE_ACCIDENT_S, _AFTER_ACCIDENT_S)
    slow = _slow_faults(np.random.default_rng([seed, 40]), _BEFORE_ACCIDENT_S)
    return replace(mission, faults=(*mission.faults, *slow))


def _restless_mission(seed: int, longest_leg_s: float = 150.0) -> Mission:
    points, nodes = reference_plant().setpoints, reference_graph().nodes
    on_grid = [name for name, node in nodes.items() if node.setpoints["turbine_mode"] == 2]
    limits = [point.rate_per_s or np.inf for point in points]
    rng, ramps = np.random.default_rng([seed, 41]), []
    for start_s in np.cumsum(rng.uniform(10, [150, *[longest_leg_s] * 11])):
        goals = nodes[rng.choice(on_grid)].setpoints
        power_per_s = rng.choice([0, 0.05, 0.12, 0.12, 0.2 if goals["power_demand_pct"] < 40 else 0.12])
        ramps.append([start_s, *(goals[point.name] for point in points), power_per_s, *limits[1:]])
    return Mission(seed, str(rng.choice(on_grid)), _RESTLESS_S, np.array(ramps))


def restless_missions(seed: int, count: int) -> list[Mission]:
    """On the grid, with a new target and rate every minute or two. A fast turn resembles a rod accident."""
    end = SEEDS_PER_SET * (seed + 1)
    return [_restless_mission(plant) for plant in range(end - count, end)]


def late_accident_missions(seed: int, per_accident: int) -> list[Mission]:
    """Accidents in or soon after large moves, while the plant's own loops are still settling."""
    made = []
    for plant, kind in enumerate(ACCIDENTS * per_accident, SEEDS_PER_SET * seed + SEEDS_PER_SET // 2):
        past, accident = _restless_mission(plant, _RESTLESS_S), accident_mission(plant, kind, _RESTLESS_S)
        onset_s = accident.faults[0].onset_s
        ramps = np.vstack(
            [past.ramps[past.ramps[:, 0] < onset_s], accident.ramps[accident.ramps[:, 0] > onset_s]]
        )
        duration_s = round(onset_s + _AFTER_ACCIDENT_S)
        made.append(replace(past, duration_s=duration_s, ramps=ramps, faults=accident.faults))
    return made


def delayed(mission: Mission, lead_s: float) -> Mission:
    """The same after a steady lead. A plant's noise is a function of time, so this gives it other noise."""
    ramps = mission.ramps + lead_s * (np.arange(mission.ramps.shape[1]) == 0)
    faults = tuple(fault.model_copy(update={"onset_s": fault.onset_s + lead_s}) for fault in mission.faults)
    return replace(mission, duration_s=mission.duration_s + lead_s, ramps=ramps, faults=faults)


def visible_labels(recording: Recording) -> NDArray[np.str_]:
    """The simulator's labels, left empty where an accident is present but no instrument could show it."""
    plant, labels = reference_plant(), recording.labels.copy()
    shown_for_s = recording.time_s - (np.inf if recording.shown_s is None else recording.shown_s)
    shut_down = recording.setpoints[:, plant.setpoint_index["reactor_mode"]] == 0
    tripped = recording.truth[:, plant.channel_index["reactor_trip"]] > 0
    labels[np.isin(labels, ACCIDENTS) & (shown_for_s < 0)] = ""
    labels[(labels == "rod_drop") & (shown_for_s > _ROD_DROP_SHOWS_S) & ~tripped] = ""
    labels[np.isin(labels, _TRACELESS) & shut_down & ~tripped] = ""
    return labels


def _columns(mission: Mission, period_s: float) -> dict[str, NDArray[Any]]:
    recording = record_mission(mission, period_s)
    channels = zip(reference_plant().channel_index, recording.values.astype(np.float32).T, strict=True)
    run = np.full(len(recording.time_s), mission.seed)
    health = np.where(np.isin(recording.labels, ACCIDENTS), "fault", "healthy")
    labels = {"label": visible_labels(recording), "health": health}
    return {"run": run, "time_s": recording.time_s, **labels, **dict(channels)}


def simulate(
    planned: Sequence[Mission], period_s: float = 1.0, jobs: int | None = None
) -> Iterator[dict[str, NDArray[Any]]]:
    """The table of each mission, in order."""
    return parallel_map(partial(_columns, period_s=period_s), planned, "Simulating", jobs)
