"""The reference plant's forecast, learned from load following and from walks over the whole graph."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Literal

import numpy as np

from smr_edge.bundles.bundle import save_bundle
from smr_edge.config.graph import WEIGHT_OF_MODE
from smr_edge.planning.planner import Planner
from smr_edge.tables.table import Table
from smr_sim.faults import Fault
from smr_sim.missions import Mission, random_mission
from smr_sim.pwr.plant import Plant
from smr_sim.pwr.reference import reference_graph, reference_plant
from smr_training.forecast.preparation import ForecastOptions
from smr_training.forecast.training import train_forecast

PERIOD_S = 5.0
LOAD_FOLLOWING_SEEDS, WALK_SEEDS = range(300_001, 300_481), range(310_001, 310_121)
START_UP_SEEDS = range(315_001, 315_037)
_LOAD_FOLLOWING_S, _WALK_S = 5400.0, 10_800.0
_FOULING_SETTLES_S = 2000.0
_POWER, _ON_GRID = "power_demand_pct", {"turbine_mode": 2}
_FASTEST_EDGE_PER_S, _RUN_BACK_PER_S = 0.12, 0.2

# A plant as its seed draws it, one whose design is varied as well, and one with a fouled steam generator.
Variety = Literal["seeded", "redesigned", "fouled"]
TRAINED_VARIETIES: tuple[Variety, ...] = ("seeded", "redesigned", "seeded", "fouled")


def varied_plant(initial: str, seed: int, variety: Variety) -> Plant:
    """A settled plant. A fouled one has run for a while, so its clock is past 0."""
    random = np.random.default_rng([seed, 43])
    if variety == "redesigned":
        wider = {"moderator_pcm_k": random.uniform(-90, -10), "flow_scale": random.uniform(0.9, 1.1)}
        return Plant(initial, seed, parameters={"design_spread": 1.0, **wider})
    plant = Plant(initial, seed)
    if variety == "fouled":
        plant.inject(Fault(kind="fouling", severity=random.uniform(0.1, 0.6), ramp_s=_FOULING_SETTLES_S / 4))
        plant.advance(_FOULING_SETTLES_S)
    return plant


def load_following_mission(seed: int, duration_s: float = _LOAD_FOLLOWING_S) -> Mission:
    """On the grid, to any level. Rates change within a move, as they do under a governor."""
    random, points = np.random.default_rng([seed, 42]), reference_plant().setpoints
    nodes = {
        name: node
        for name, node in reference_graph().nodes.items()
        if _ON_GRID.items() <= node.setpoints.items()
    }
    initial = str(random.choice(list(nodes)))
    levels = [node.setpoints[_POWER] for node in nodes.values()]
    settings, time_s, ramps = dict(nodes[initial].setpoints), random.uniform(30, 600), []
    while time_s < duration_s:
        level = settings[_POWER]
        step = random.choice([-1, 1]) * random.uniform(2, random.choice([15, 40, 80]))
        goal = float(np.clip(level + step, min(levels), max(levels)))
        pieces = random.choice([1, 1, 2, 4])
        for _ in range(pieces if goal != level else 0):
            settings[_POWER] += (goal - level) / pieces
            rate_per_s = min(random.uniform(0.008, 0.16), _FASTEST_EDGE_PER_S)
            if goal < level and random.random() < 0.05:
                rate_per_s = _RUN_BACK_PER_S
            rates = [rate_per_s if point.name == _POWER else point.rate_per_s or np.inf for point in points]
            ramps.append([time_s, *(settings[point.name] for point in points), *rates])
            time_s += abs(goal - level) / pieces / rate_per_s + random.choice([0, 0, random.uniform(0, 60)])
        time_s += random.choice([0, random.uniform(20, 300), random.uniform(300, 1500)])
    return Mission(seed, initial, duration_s, np.array(ramps))


def start_up_mission(seed: int) -> Mission:
    """From shutdown to full power without a rest, which a random walk on the graph seldom does."""
    random, graph, points = np.random.default_rng([seed, 45]), reference_graph(), reference_plant().setpoints
    initial, mode = (
        str(random.choice(["warm_shutdown", "hot_shutdown"])),
        list(WEIGHT_OF_MODE)[seed % len(WEIGHT_OF_MODE)],
    )
    route, time_s, ramps = Planner(graph).route(initial, "full_power", mode), 60.0, []
    assert route is not None
    for edge in map(graph.edges_by_id.__getitem__, route.edges):
        goals = graph.nodes[edge.target].setpoints
        rates = [edge.ramps.get(point.name, point.rate_per_s or np.inf) for point in points]
        ramps.append([time_s, *(goals[point.name] for point in points), *rates])
        time_s += edge.time + random.uniform(10, 60)
    return Mission(seed, initial, PERIOD_S * (time_s // PERIOD_S) + 1800, np.array(ramps))


def table_of(missions: Sequence[Mission], varieties: Sequence[Variety] = TRAINED_VARIETIES) -> Table:
    """The readings and set points of the missions, on plants of each variety in turn. A trip ends a run."""
    config, runs = reference_plant(), []
    channels, tripped = len(config.channels), config.channel_index["reactor_trip"]
    for mission, variety in zip(missions, cycle(varieties)):
        plant, ramps = varied_plant(mission.initial, mission.seed, variety), mission.ramps.copy()
        ramps[:, 0] += plant.time_s
        rows = plant.record(round(mission.duration_s / PERIOD_S), PERIOD_S, ramps)
        stamps = np.full(len(rows), mission.seed), PERIOD_S * np.arange(len(rows))
        runs.append(
            np.column_stack([*stamps, rows[:, :channels], rows[:, 2 * channels : -1]])[rows[:, tripped] == 0]
        )
    run, *others = np.concatenate(runs).T
    names = ["time_s", *config.channel_index, *config.setpoint_index]
    units = {point.name: point.unit for point in (*config.channels, *config.setpoints)}
    return Table(
        "the simulator", {"run": run.astype(int), **dict(zip(names, others, strict=True))}, units=units
    )


def training_table() -> Table:
    following = [load_following_mission(seed) for seed in LOAD_FOLLOWING_SEEDS]
    walks = [random_mission(seed, _WALK_S) for seed in WALK_SEEDS]
    return table_of([*following, *walks, *map(start_up_mission, START_UP_SEEDS)])


def build(models_dir: Path) -> None:
    options = ForecastOptions(setpoints=tuple(reference_plant().setpoint_index))
    save_bundle(train_forecast(training_table(), options).bundle, models_dir / "forecast")
