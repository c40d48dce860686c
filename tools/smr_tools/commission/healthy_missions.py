"""The missions without an accident that commissioning learns from, for any plant model."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, islice

import numpy as np

from smr_edge.config.graph import WEIGHT_OF_MODE
from smr_edge.planning.planner import Planner
from smr_sim.definition import PlantDefinition
from smr_sim.faults import Fault
from smr_sim.missions import Mission, RampPlan, random_mission

# The model's `time_scale` stretches these times.
_FIRST_REST_S, _LAST_REST_S = 400.0, 1200.0  # the first lets the estimates' averages settle
_LONG_EVERY, _LONG_FACTOR = 10, 4  # one walk in ten is four times as long, for slow transients
_FOLLOWING_FACTOR = 1.8  # a run that follows a demand is so much longer than a walk
_RUN_BACK_SHARE = 0.05
_WEAR_SEVERITIES = (0.1, 0.6)


def healthy_missions(
    seeds: Iterator[int], runs: int, run_s: float, definition: PlantDefinition
) -> list[Mission]:
    """Of every eight runs, five are random walks, two follow a demand, and one takes a planned route."""
    # Every point is started from, and the points at which the plant runs twice as often.
    starts = cycle([*definition.running_points, *definition.graph.nodes])
    following = runs // 4 if len(definition.running_points) > 1 else 0
    routes = [route_mission(next(seeds), *ends, definition) for ends in _route_ends(runs // 8, definition)]
    walks = [
        random_mission(next(seeds), run_s * (1 if number % _LONG_EVERY else _LONG_FACTOR), (), at, definition)
        for number, at in enumerate(islice(starts, runs - following - len(routes)), 1)
    ]
    return [*walks, *routes, *(following_mission(next(seeds), run_s, definition) for _ in range(following))]


def _route_ends(count: int, definition: PlantDefinition) -> list[tuple[str, str]]:
    """From each point at which the plant does not run to `starts_at`, and back, in turn."""
    planner, home = Planner(definition.graph), definition.model.starts_at
    others = [name for name in reversed(definition.graph.nodes) if name not in definition.running_points]
    pairs = [ends for name in others for ends in ((name, home), (home, name))]
    return list(islice(cycle([ends for ends in pairs if planner.route(*ends, "economic")]), count))


def route_mission(seed: int, source: str, target: str, definition: PlantDefinition) -> Mission:
    """A start-up or a stop as the controller makes it: edge after edge, which a random walk seldom does."""
    random, scale = np.random.default_rng([seed, 45]), definition.model.time_scale
    graph, plan = definition.graph, RampPlan(definition)
    route = Planner(graph).route(source, target, list(WEIGHT_OF_MODE)[random.integers(len(WEIGHT_OF_MODE))])
    plan.time_s = _FIRST_REST_S * scale
    for edge in map(graph.edges_by_id.__getitem__, route.edges if route else ()):
        pause_s = scale * random.choice([random.uniform(10, 60), random.uniform(10, 900)], p=[0.8, 0.2])
        plan.add(
            definition.setpoints_at(edge.target), definition.rates_per_s(edge.ramps), edge.time + pause_s
        )
    return Mission(seed, source, round(plan.time_s + _LAST_REST_S * scale), plan.as_array())


def following_mission(seed: int, run_s: float, definition: PlantDefinition) -> Mission:
    """A running plant goes to any level between its points. Rates change in a move, as under a governor."""
    random, scale = np.random.default_rng([seed, 42]), definition.model.time_scale
    running, plan = definition.running_points, RampPlan(definition)
    initial, duration_s = str(random.choice(running)), _FOLLOWING_FACTOR * run_s
    present = np.array(definition.setpoints_at(initial))
    plan.time_s = scale * random.uniform(30, 600)
    while plan.time_s < duration_s:
        toward = np.array(definition.setpoints_at(str(random.choice(running))))
        pieces = random.choice([1, 1, 2, 4])
        step = (toward - present) * min(random.uniform(0.1, 1.4), 1.0) / pieces
        is_down = step @ [point.increase_sign for point in definition.plant.setpoints] < 0
        for _ in range(pieces if step.any() else 0):
            rates = np.array(plan.brisk_rates[-1]) * min(random.uniform(0.07, 1.33), 1.0)
            if is_down and random.random() < _RUN_BACK_SHARE:
                rates = np.array(plan.fastest_rates)
            present = present + step
            pause_s = scale * random.choice([0, 0, random.uniform(0, 60)])
            plan.add(tuple(present), tuple(rates), float((abs(step) / rates).max()) + pause_s)
        plan.time_s += scale * random.choice([0, random.uniform(20, 300), random.uniform(300, 1500)])
    return Mission(seed, initial, duration_s, plan.as_array())


def following_missions(
    seeds: Iterator[int], runs: int, run_s: float, definition: PlantDefinition
) -> list[Mission]:
    """More runs that follow a demand, for the forecast. In every second one, a slow fault wears the plant."""
    if len(definition.running_points) < 2:
        return []
    missions = [following_mission(next(seeds), run_s, definition) for _ in range(runs)]
    for number, kind in zip(range(1, runs, 2), cycle(definition.model.slow_faults), strict=False):
        mission, least = missions[number], definition.model.faults[kind].least_severity
        severity = max(np.random.default_rng([mission.seed, 43]).uniform(*_WEAR_SEVERITIES), least)
        wear = Fault(kind=kind, severity=severity, ramp_s=mission.duration_s / 3)
        missions[number] = replace(mission, faults=(wear,))
    return missions
