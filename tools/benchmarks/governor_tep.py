"""The forecast and the governor on the Tennessee Eastman example's production rate."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from smr_edge.config.controller import load_config
from smr_edge.controller.controller import Controller
from smr_edge.core.decision import Inputs, Request
from smr_edge.core.text import aligned
from smr_edge.tables.table import Table
from smr_sim.building import build_plant
from smr_sim.definition import PlantDefinition
from smr_sim.missions import Mission, record_mission
from smr_training import api

EXAMPLE = Path(__file__).parents[2] / "examples" / "tennessee_eastman"
HORIZONS_S = (1800, 7200)
_ROW_S, _RUN_S, _MOVE_S = 180.0, 43_200.0, 28_800.0
FIRST_TEST_SEED = 1001


def _mission(seed: int, definition: PlantDefinition) -> Mission:
    """From the base rate toward the low one and back, at changing shares of the permitted ramp."""
    random = np.random.default_rng([seed, 46])
    fastest = np.array([point.rate_per_s or np.inf for point in definition.plant.setpoints])
    ramps: list[list[float]] = []
    time_s = random.uniform(600, 3600)
    while time_s < _RUN_S:
        goals = definition.setpoints_at("base" if ramps and random.random() < 0.4 else "low")
        rates = fastest * random.choice([1.0, 1.0, random.uniform(0.1, 1), 1e-9 if ramps else 1.0])
        ramps.append([time_s, *goals, *rates])
        time_s += random.uniform(1800, 9000)
    return Mission(seed, "base", _RUN_S, np.array(ramps))


def training_table(definition: PlantDefinition, runs: int) -> Table:
    """Simulate so many runs of the process, as one table of channels and set points."""
    parts = []
    for seed in range(1, runs + 1):
        recording = record_mission(_mission(seed, definition), _ROW_S, definition)
        stamps = np.full(len(recording.time_s), seed), recording.time_s
        parts.append(np.column_stack([*stamps, recording.values, recording.setpoints]))
    names = ["run", "time_s", *definition.plant.channel_index, *definition.plant.setpoint_index]
    return Table("the process", dict(zip(names, np.concatenate(parts).T, strict=True)))


def train(definition: PlantDefinition, table: Table, out: Path) -> api.TrainedModel:
    return api.train_forecast(table, list(definition.plant.setpoint_index), out, horizons_s=HORIZONS_S)


class MoveResult(NamedTuple):
    """How long a move took, the range of the watched channel, and how many alarms it raised."""

    hours: float  # until the set point is at the low rate; infinite if it never is
    least: float  # of the watched channel's true value
    rate: float  # the set point at the end
    alarms: list[str]


def move_to_low(
    definition: PlantDefinition, overrides: Mapping[str, object], watched: str, seed: int
) -> MoveResult:
    """Run the controller on one plant while it takes it from the base rate to the low one."""
    config = load_config(EXAMPLE, overrides)
    controller, goal = Controller(config, "autonomous"), definition.setpoints_at("low")[0]
    values, alarms, arrived_s = [], [], np.inf
    with closing(build_plant(definition, initial="base", seed=seed)) as plant:
        asked_cycle = round(HORIZONS_S[0] / config.period_s)
        for cycle in range(asked_cycle + round(_MOVE_S / config.period_s)):
            requests = (Request("target", "low"),) if cycle == asked_cycle else ()
            decision = controller.step(plant.frame(), Inputs(requests))
            if decision.command:
                plant.apply(decision.command)
            plant.advance(config.period_s)
            values.append(plant.truth()[watched])
            alarms += [event.subject for event in decision.events if event.kind == "alarm"]
            time_s = (cycle - asked_cycle) * config.period_s
            arrived_s = min(arrived_s, time_s) if decision.setpoints[0] == goal else arrived_s
            if time_s > arrived_s + HORIZONS_S[0]:
                break
    return MoveResult(arrived_s / 3600, min(values), decision.setpoints[0], alarms)


def move_table(definition: PlantDefinition, bundle: Path, least_pct: float, plants: int) -> str:
    governed = {
        "stages": {"forecast": {"bundle": bundle}},
        "constraints": {"ac_feed_valve": {"min": least_pct}},
    }
    rows: list[tuple[object, ...]] = [("seed", "", "hours", "least opening, %", "rate, m3/h", "alarms")]
    for seed in range(FIRST_TEST_SEED, FIRST_TEST_SEED + plants):
        for name, overrides in (("the edge's ramp", {}), ("governed", governed)):
            hours, least, rate, alarms = move_to_low(definition, overrides, "ac_feed_valve", seed)
            rows.append((seed, name, hours, f"{least:.2f}", rate, ", ".join(alarms)))
    return aligned(rows)
