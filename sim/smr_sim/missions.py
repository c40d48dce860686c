"""Random runs of any plant on its graph, with no controller, for data sets.

Every function takes the plant's `definition` last; without one it is the reference plant.
"""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from smr_edge.config.graph import Edge
from smr_edge.core.frame import Floats
from smr_sim.building import build_plant
from smr_sim.definition import PlantDefinition, Values, load_definition, ramped
from smr_sim.faults import Fault
from smr_sim.model import ParameterValues

# Times here suit a plant that answers in minutes. The model's `time_scale` stretches them all.
_PATIENCE_S = 400.0  # the longest that a ramp runs before the target changes
_LONG_EDGE_S = 5000.0
_WATCHED_AFTER_ONSET_S = 300.0
_SHOWN_DEVIATIONS = 5.0


@dataclass(frozen=True)
class Mission:
    """A plant, given by its seed, and what is done to it."""

    seed: int
    initial: str
    duration_s: float
    ramps: Floats  # each row: its start time, a goal for each set point, and a rate per second for each
    faults: tuple[Fault, ...] = ()
    parameters: ParameterValues = field(default_factory=dict)  # in place of those that the seed draws


@dataclass(frozen=True)
class Recording:
    """What a mission came to, in rows."""

    time_s: Floats
    values: Floats  # (rows, channels), as the instruments show them
    truth: Floats
    setpoints: Floats
    labels: NDArray[np.str_]
    shown_s: float | None  # when an accident first moved a channel by five deviations of its noise


class RampPlan:
    """A list of set point ramps in the making, and the time that it has reached."""

    def __init__(self, definition: PlantDefinition) -> None:
        self.definition = definition
        self.time_s = 0.0
        self._rows: list[list[float]] = []
        running = definition.running_points
        self.running_edges = [
            e for e in definition.graph.edges if e.source in running and e.target in running
        ]
        self.fastest_rates = definition.rates_per_s({})
        self.held_rates = tuple(math.inf if point.discrete else 0.0 for point in definition.plant.setpoints)
        edge_rates = {definition.rates_per_s(edge.ramps) for edge in self.running_edges}
        self.brisk_rates = sorted(edge_rates)[-2:] or [self.fastest_rates]  # the two quickest in the graph

    def add(self, goals: Values, rates: Values, duration_s: float) -> None:
        self._rows.append([self.time_s, *goals, *rates])
        self.time_s += duration_s

    def add_shutdown(self, present: Values, duration_s: float) -> Values:
        """The guard's shutdown, which is written at once. Gives the set points after it."""
        definition = self.definition
        goals = definition.fallback_from(present, definition.shutdown)
        self.add(goals, definition.rates_per_s(dict.fromkeys(definition.shutdown, math.inf)), duration_s)
        return goals

    def as_array(self) -> Floats:
        return np.array(self._rows).reshape(-1, 1 + 2 * len(self.fastest_rates))


def _travel_s(start: Values, goals: Values, rates: Values) -> float:
    return max((abs(goal - at) / rate for at, goal, rate in zip(start, goals, rates, strict=True)), default=0)


class _Walk:
    """A random walk on the graph."""

    def __init__(self, definition: PlantDefinition, seed: int, initial: str | None) -> None:
        self._definition, self._scale = definition, definition.model.time_scale
        self._random = np.random.default_rng([seed, 4])
        self.at = initial or str(self._random.choice(list(definition.graph.nodes)))
        self.plan = RampPlan(definition)

    def rest(self) -> None:
        random = self._random
        self.plan.time_s += self._scale * random.choice(
            [0.0, random.uniform(60, 600), random.uniform(600, 2400)]
        )

    def move(self) -> None:
        """Mostly follow an edge; at times run back or shut down."""
        definition, plan = self._definition, self.plan
        here, chance = definition.setpoints_at(self.at), self._random.random()
        run_back = definition.fallback_from(here, definition.run_back)
        edges = [edge for edge in definition.graph.edges if edge.source == self.at]
        if chance < 0.08 and run_back != here:
            self.at = definition.nearest_point(run_back)
            travel_s = _travel_s(here, run_back, plan.fastest_rates)
            plan.add(run_back, plan.fastest_rates, travel_s + 120 * self._scale)
        elif chance > 0.96 and definition.shutdown and not definition.is_shut_down(here):
            self.at = definition.nearest_point(plan.add_shutdown(here, 900 * self._scale))
        elif edges:
            # Each end is equally likely, however many ramps lead there; a long edge is rarer.
            ends = [edge.target for edge in edges]
            is_long = [edge.time > _LONG_EDGE_S * self._scale for edge in edges]
            odds = np.where(is_long, 0.3, 1) / [ends.count(end) for end in ends]
            self._follow_edge(edges[self._random.choice(len(edges), p=odds / odds.sum())], here)

    def _follow_edge(self, edge: Edge, here: Values) -> None:
        definition, plan, random = self._definition, self.plan, self._random
        goals, rates = definition.setpoints_at(edge.target), definition.rates_per_s(edge.ramps)
        travel_s = _travel_s(here, goals, rates)
        edge_s = edge.time if 1.1 * edge.time >= travel_s else travel_s  # its weight may be a guess
        left_s = 1.1 * edge_s
        self.at = edge.target
        if edge in plan.running_edges and random.random() < 0.35:
            self._change_mind(here, rates)
            return
        if random.random() < 0.2 and definition.modes_of(here) == definition.modes_of(goals):
            before_s = random.uniform(0.1, 0.8) * edge_s
            plan.add(goals, rates, before_s)
            plan.add(goals, plan.held_rates, random.uniform(30, 600) * self._scale)
            left_s -= before_s
        plan.add(goals, rates, left_s)

    def _change_mind(self, present: Values, rates: Values) -> None:
        """New targets and rates in mid-ramp, and run-backs, as a controller makes them."""
        definition, plan, random = self._definition, self.plan, self._random
        for _ in range(random.integers(1, 3)):
            goals = definition.setpoints_at(self.at)
            ramp_s = min(random.uniform(0.1, 1) * _travel_s(present, goals, rates), _PATIENCE_S * self._scale)
            plan.add(goals, rates, ramp_s)
            present = ramped(present, goals, rates, ramp_s) if ramp_s else present
            self.at = plan.running_edges[random.integers(len(plan.running_edges))].target
            rates = plan.brisk_rates[random.choice(len(plan.brisk_rates))]
            if random.random() < 0.15:
                run_back = definition.fallback_from(definition.setpoints_at(self.at), definition.run_back)
                self.at, rates = definition.nearest_point(run_back), plan.fastest_rates
        goals = definition.setpoints_at(self.at)
        plan.add(goals, rates, _travel_s(present, goals, rates) + 30 * self._scale)


def random_mission(
    seed: int,
    duration_s: float,
    faults: Sequence[Fault] = (),
    initial: str | None = None,
    definition: PlantDefinition | None = None,
) -> Mission:
    """A random walk on the graph, with rests, holds, turns in mid-ramp, run-backs and commanded shutdowns."""
    walk = _Walk(definition or load_definition(), seed, initial)
    start = walk.at
    while walk.plan.time_s < duration_s:
        walk.rest()
        walk.move()
    return Mission(seed, start, duration_s, walk.plan.as_array(), tuple(faults))


def accident_mission(
    seed: int,
    kind: str,
    before_s: float = 300.0,
    after_s: float = 600.0,
    definition: PlantDefinition | None = None,
) -> Mission:
    """A running plant, at rest or in a ramp, until an accident of random size. A shutdown often follows."""
    definition = definition or load_definition()
    declared, scale = definition.model.faults[kind], definition.model.time_scale
    random = np.random.default_rng([seed, 5])
    initial = str(random.choice(definition.running_points))
    onset_s = round(before_s * random.uniform(0.5, 1), 1)
    ramp_s = scale * random.choice([0, random.uniform(0, 20)]) if declared.gradual else 0.0
    severity = random.uniform(max(0.2, declared.least_severity), 1)
    target = str(random.choice(declared.targets)) if declared.targets else None
    fault = Fault(kind=kind, target=target, onset_s=onset_s, severity=severity, ramp_s=ramp_s)
    plan, goals = RampPlan(definition), definition.setpoints_at(initial)
    edges = [edge for edge in plan.running_edges if edge.source == initial]
    if random.random() < 0.4 and edges:
        plan.time_s = random.uniform(0, onset_s)
        edge = edges[random.integers(len(edges))]
        goals = definition.setpoints_at(edge.target)
        plan.add(goals, definition.rates_per_s(edge.ramps), 0)
    if random.random() < 0.6:  # as the controller would, once it has named the accident
        plan.time_s = onset_s + scale * random.uniform(10, 120)
        plan.add_shutdown(goals, 0)
    return Mission(seed, initial, before_s + after_s, plan.as_array(), (fault,))


def restless_mission(
    seed: int, duration_s: float, longest_ramp_s: float, definition: PlantDefinition | None = None
) -> Mission:
    """A running plant that gets a dozen new targets and rates, each within `longest_ramp_s` of the last."""
    definition = definition or load_definition()
    running, scale = definition.running_points, definition.model.time_scale
    random, plan = np.random.default_rng([seed, 41]), RampPlan(definition)
    lowest = sorted(running, key=definition.level_of)[: len(running) // 3]
    moderate, brisk = plan.brisk_rates[0], plan.brisk_rates[-1]
    for start_s in np.cumsum(random.uniform(10 * scale, [150 * scale, *[longest_ramp_s] * 11])):
        point = str(random.choice(running))
        # Only a run-back, which ends low, is faster than the graph's edges.
        choices = [plan.held_rates, moderate, brisk, brisk, plan.fastest_rates if point in lowest else brisk]
        plan.time_s = start_s
        plan.add(definition.setpoints_at(point), choices[random.choice(len(choices))], 0)
    return Mission(seed, str(random.choice(running)), duration_s, plan.as_array())


def record_mission(
    mission: Mission, period_s: float = 1.0, definition: PlantDefinition | None = None
) -> Recording:
    """Run a mission, and take a row at the end of each period."""
    definition = definition or load_definition()
    rows, channels = round(mission.duration_s / period_s), len(definition.plant.channels)
    plant = build_plant(definition, mission.initial, mission.seed, mission.faults, mission.parameters)
    with closing(plant):
        table = plant.record(rows, period_s, mission.ramps)
    values, truth, setpoints, label_codes = np.split(table, [channels, 2 * channels, -1], axis=1)
    time_s = np.round(period_s * np.arange(1, rows + 1), 6)
    labels = np.array(plant.labels)[label_codes[:, 0].astype(int)]
    return Recording(
        time_s, values, truth, setpoints, labels, _shown_s(mission, period_s, values, definition)
    )


def _shown_s(mission: Mission, period_s: float, values: Floats, definition: PlantDefinition) -> float | None:
    """When the readings first differ from those of the same run, with the same noise, and no accident."""
    accidents = definition.model.accidents
    onsets_s = [fault.onset_s for fault in mission.faults if fault.kind in accidents]
    if not onsets_s:
        return None
    others = tuple(fault for fault in mission.faults if fault.kind not in accidents)
    until_s = min(mission.duration_s, min(onsets_s) + _WATCHED_AFTER_ONSET_S * definition.model.time_scale)
    healthy = record_mission(replace(mission, faults=others, duration_s=until_s), period_s, definition).values
    noise = np.array([channel.noise for channel in definition.plant.channels])
    shown = (np.abs(values[: len(healthy)] - healthy) > _SHOWN_DEVIATIONS * noise).any(axis=1)
    return round(period_s * (int(shown.argmax()) + 1), 6) if shown.any() else None
