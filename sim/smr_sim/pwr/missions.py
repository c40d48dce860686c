"""Random runs of the plant without a controller, run at compiled speed, for data sets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from smr_edge.config.graph import Edge
from smr_edge.core.frame import Floats
from smr_sim.faults import Fault
from smr_sim.pwr.faults import ACCIDENTS
from smr_sim.pwr.physics.labels import LABELS
from smr_sim.pwr.physics.state import CHANNELS, POWER, PRESSURE, REACTOR, TEMP, TURBINE
from smr_sim.pwr.plant import Plant
from smr_sim.pwr.reference import reference_graph, reference_plant

_RUN_BACK_POINT, _SHUTDOWN_POINT = "low_power", "hot_shutdown"
_POWER_DEMAND, _ON_GRID = "power_demand_pct", 2
_PATIENCE_S = 400.0
_SHOWN_DEVIATIONS = 5.0


@dataclass(frozen=True)
class Mission:
    seed: int
    initial: str
    duration_s: float
    ramps: Floats  # each row: its start time, five goals, five rates per second
    faults: tuple[Fault, ...] = ()


@dataclass(frozen=True)
class Recording:
    time_s: Floats
    values: Floats  # (rows, channels), as the instruments show them
    truth: Floats
    setpoints: Floats
    labels: NDArray[np.str_]
    shown_s: float | None  # when an accident first moved a channel by five deviations of its noise


class _Walk:
    def __init__(self, seed: int, initial: str | None) -> None:
        self.random = np.random.default_rng([seed, 4])
        self._graph, self._points = reference_graph(), reference_plant().setpoints
        self.at = initial or str(self.random.choice(list(self._graph.nodes)))
        self.time_s = 0.0
        self.ramps: list[list[float]] = []

    def goals_at(self, node: str) -> list[float]:
        return [self._graph.nodes[node].setpoints[point.name] for point in self._points]

    def ramp(self, goals: Sequence[float], rates: dict[str, float], duration_s: float) -> None:
        per_s = [rates.get(point.name, point.rate_per_s or math.inf) for point in self._points]
        self.ramps.append([self.time_s, *goals, *per_s])
        self.time_s += duration_s

    def rest(self) -> None:
        self.time_s += self.random.choice([0.0, self.random.uniform(60, 600), self.random.uniform(600, 2400)])

    def move(self) -> None:
        here, chance = self.goals_at(self.at), self.random.random()
        if chance < 0.08 and here[POWER] > 20:
            self.at = _RUN_BACK_POINT
            self.ramp(self.goals_at(self.at), {}, 5 * (here[POWER] - 20) + 120)
        elif chance > 0.96 and here[REACTOR]:
            self.at = _SHUTDOWN_POINT
            self.ramp(self.goals_at(self.at), {_POWER_DEMAND: math.inf}, 900)
        else:
            edges = [edge for edge in self._graph.edges if edge.source == self.at]
            # Each end is equally likely, however many ramps lead there; the long cool-down is rarer.
            ends = [edge.target for edge in edges]
            odds = np.array([(0.3 if edge.time > 5000 else 1) / ends.count(edge.target) for edge in edges])
            self._follow_edge(edges[self.random.choice(len(edges), p=odds / odds.sum())], here)

    def _follow_edge(self, edge: Edge, here: Sequence[float]) -> None:
        goals, left_s = self.goals_at(edge.target), 1.1 * edge.time
        self.at = edge.target
        if here[TURBINE] == goals[TURBINE] == _ON_GRID and self.random.random() < 0.35:
            self._change_mind(here[POWER], edge)
            return
        if self.random.random() < 0.2 and here[REACTOR] == goals[REACTOR] and here[TURBINE] == goals[TURBINE]:
            before_s = self.random.uniform(0.1, 0.8) * edge.time
            self.ramp(goals, edge.ramps, before_s)
            held = {self._points[index].name: 0.0 for index in (POWER, TEMP, PRESSURE)}
            self.ramp(goals, held, self.random.uniform(30, 600))
            left_s -= before_s
        self.ramp(goals, edge.ramps, left_s)

    def _change_mind(self, power_pct: float, edge: Edge) -> None:
        """New targets and modes in mid-ramp, and run-backs, as a controller makes them."""
        on_grid = [e for e in self._graph.edges if self.goals_at(e.source)[TURBINE] == _ON_GRID]
        on_grid = [e for e in on_grid if self.goals_at(e.target)[TURBINE] == _ON_GRID]
        rate_per_s = edge.ramps[_POWER_DEMAND]
        for _ in range(self.random.integers(1, 3)):
            goals = self.goals_at(self.at)
            moved_pct = self.random.uniform(0.1, 1) * (goals[POWER] - power_pct)
            self.ramp(goals, {_POWER_DEMAND: rate_per_s}, min(abs(moved_pct) / rate_per_s, _PATIENCE_S))
            power_pct += math.copysign(min(abs(moved_pct), rate_per_s * _PATIENCE_S), moved_pct)
            self.at = on_grid[self.random.integers(len(on_grid))].target
            rate_per_s = self.random.choice(sorted({e.ramps[_POWER_DEMAND] for e in on_grid})[-2:])
            if self.random.random() < 0.15:
                self.at, rate_per_s = _RUN_BACK_POINT, self._points[POWER].rate_per_s or rate_per_s
        goals = self.goals_at(self.at)
        self.ramp(goals, {_POWER_DEMAND: rate_per_s}, abs(goals[POWER] - power_pct) / rate_per_s + 30)


def random_mission(
    seed: int, duration_s: float, faults: Sequence[Fault] = (), initial: str | None = None
) -> Mission:
    """A random walk on the graph, with rests, holds, turns in mid-ramp, run-backs and commanded shutdowns."""
    walk = _Walk(seed, initial)
    start = walk.at
    while walk.time_s < duration_s:
        walk.rest()
        walk.move()
    return Mission(seed, start, duration_s, np.array(walk.ramps).reshape(-1, 11), tuple(faults))


def accident_mission(seed: int, kind: str, before_s: float = 300.0, after_s: float = 600.0) -> Mission:
    """On the grid, at rest or in a ramp, until an accident of random size. A shutdown often follows."""
    random = np.random.default_rng([seed, 5])
    graph = reference_graph()
    on_grid = [name for name, node in graph.nodes.items() if node.setpoints["turbine_mode"] == _ON_GRID]
    initial = str(random.choice(on_grid))
    onset_s = round(before_s * random.uniform(0.5, 1), 1)
    gradual = kind in ("coolant_leak", "loss_of_flow", "steam_line_break", "tube_rupture")
    ramp_s = random.choice([0, random.uniform(0, 20)]) if gradual else 0.0
    fault = Fault(kind=kind, onset_s=onset_s, severity=random.uniform(0.2, 1), ramp_s=ramp_s)
    walk = _Walk(seed, initial)
    if random.random() < 0.4:
        edges = [edge for edge in graph.edges if edge.source == initial and edge.target in on_grid]
        walk.time_s = random.uniform(0, onset_s)
        edge = edges[random.integers(len(edges))]
        walk.ramp(walk.goals_at(edge.target), edge.ramps, 0)
    if random.random() < 0.6:  # as the controller would, once it has named the accident
        walk.time_s = onset_s + random.uniform(10, 120)
        walk.ramp(walk.goals_at(_SHUTDOWN_POINT), {_POWER_DEMAND: math.inf}, 0)
    return Mission(seed, initial, before_s + after_s, np.array(walk.ramps).reshape(-1, 11), (fault,))


def record_mission(mission: Mission, period_s: float = 1.0) -> Recording:
    rows = round(mission.duration_s / period_s)
    table = Plant(mission.initial, mission.seed, faults=mission.faults).record(rows, period_s, mission.ramps)
    time_s = np.round(period_s * np.arange(1, rows + 1), 6)
    values = table[:, :CHANNELS]
    labels = np.array(LABELS)[table[:, -1].astype(int)]
    shown_s = _shown_s(mission, period_s, values)
    return Recording(
        time_s, values, table[:, CHANNELS : 2 * CHANNELS], table[:, 2 * CHANNELS : -1], labels, shown_s
    )


def _shown_s(mission: Mission, period_s: float, values: Floats) -> float | None:
    """Against a twin without the accident, which has the same noise."""
    onsets_s = [fault.onset_s for fault in mission.faults if fault.kind in ACCIDENTS]
    if not onsets_s:
        return None
    others = tuple(fault for fault in mission.faults if fault.kind not in ACCIDENTS)
    twin = replace(mission, faults=others, duration_s=min(mission.duration_s, min(onsets_s) + 300))
    healthy = record_mission(twin, period_s).values
    noise = np.array([channel.noise for channel in reference_plant().channels])
    shown = (np.abs(values[: len(healthy)] - healthy) > _SHOWN_DEVIATIONS * noise).any(axis=1)
    return round(period_s * (int(shown.argmax()) + 1), 6) if shown.any() else None
