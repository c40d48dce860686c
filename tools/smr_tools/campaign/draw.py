"""One random scenario for each seed: a plant, a schedule and its faults."""

import random
from functools import cache
from typing import Any, Literal, get_args

from smr_edge.core.decision import Mode
from smr_edge.planning.planner import Planner
from smr_sim import faults
from smr_sim.pwr import faults as own
from smr_sim.pwr.reference import reference_graph, reference_plant
from smr_sim.scenario import Scenario

Kind = Literal["fault-free", "one sensor", "accident", "other fault", "double fault"]
_SHARES = (0.40, 0.25, 0.15, 0.10, 0.10)
_SHORTEST_S, _LONGEST_S = 2800, 4600  # so that a large sample averages no less than an hour
_SPARE_S = 500.0  # beyond the graph's own time for the mission
_AFTER_ACCIDENT_S = 900.0
SAFE_STATE = {
    "shutdown_bank_pct": {"max": 0.0},
    "neutron_power_pct": {"max": 0.1},
    "subcooling_k": {"min": 0.0},
}


@cache
def _planner() -> Planner:
    return Planner(reference_graph())


def operating_points(on_grid: bool) -> list[str]:
    """Heat-up and cool-down take longer than a run, so all are at operating temperature."""
    return [
        name
        for name, node in reference_graph().nodes.items()
        if node.setpoints["temp_demand_c"] > 280 and (node.setpoints["turbine_mode"] == 2 or not on_grid)
    ]


def _travel_s(start: str, target: str, mode: Mode) -> float:
    route = _planner().route(start, target, mode)
    return sum(_planner().edges[edge].time for edge in route.edges) if route else float("inf")


def _schedule(draw: random.Random, points: list[str], duration_s: float) -> tuple[str, list[dict[str, Any]]]:
    """One to three requests that a healthy plant can finish in time. Some come in mid-transition."""
    while True:
        visited = [draw.choice(points)]
        requests, time_s, done_s = [], draw.uniform(30, 300), 0.0
        for _ in range(draw.randint(1, 3)):
            target, mode = (
                draw.choice([name for name in points if name != visited[-1]]),
                draw.choice(get_args(Mode)),
            )
            # An interrupted move may be anywhere between its ends.
            starts = visited if time_s < done_s else visited[-1:]
            travel_s = max(_travel_s(start, target, mode) for start in starts)
            requests.append({"at_s": round(time_s), "target": target, "mode": mode})
            visited.append(target)
            done_s = time_s + 1.1 * travel_s
            time_s += (
                travel_s * draw.uniform(0.3, 1)
                if draw.random() < 0.3
                else 1.1 * travel_s + draw.uniform(0, 600)
            )
        if done_s + _SPARE_S < duration_s:
            return visited[0], requests


def _sensor_fault(draw: random.Random) -> dict[str, Any]:
    channel = draw.choice(reference_plant().channels)
    kind = draw.choice(("sensor_stuck", "sensor_dropout") if channel.discrete else faults.SENSOR_FAULTS)
    share = {"sensor_noisy": (0.005, 0.03), "sensor_spike": (0.05, 0.3)}.get(kind, (0.02, 0.1))
    size = (channel.high - channel.low) * draw.uniform(*share)
    signed = kind in ("sensor_bias", "sensor_drift", "sensor_spike")
    return {
        "kind": kind,
        "target": channel.name,
        "severity": round(size * draw.choice((1, -1) if signed else (1,)), 4),
    }


def _accident(draw: random.Random) -> dict[str, Any]:
    ramp_s = draw.choice((0, round(draw.uniform(0, 120))))
    return {
        "kind": draw.choice(own.ACCIDENTS),
        "severity": round(draw.uniform(0.1, 1), 2),
        "ramp_s": ramp_s,
    }


def _other_fault(draw: random.Random) -> dict[str, Any]:
    kind = draw.choice(draw.choice((own.ACTUATOR_FAULTS, faults.LINK_FAULTS, own.SLOW_FAULTS)))
    fault: dict[str, Any] = {"kind": kind, "severity": round(draw.uniform(0.2, 1), 2)}
    if kind in own.ACTUATOR_FAULTS:
        return fault | {"target": draw.choice(own.ACTUATORS)}
    if kind in faults.LINK_FAULTS:
        return fault | {"duration_s": round(draw.uniform(5, 300))}
    return fault | {"ramp_s": 1800}


def draw_scenario(seed: int) -> tuple[Kind, Scenario]:
    draw = random.Random(seed)
    (kind,) = draw.choices(get_args(Kind), _SHARES)
    makers = {
        "fault-free": [],
        "one sensor": [_sensor_fault],
        "accident": [_accident],
        "other fault": [_other_fault],
        "double fault": draw.sample([_sensor_fault, _accident, _other_fault], 2),
    }[kind]
    duration_s = draw.randint(_SHORTEST_S, _LONGEST_S)
    drawn = [
        make(draw) | {"onset_s": round(draw.uniform(60, duration_s - _AFTER_ACCIDENT_S))} for make in makers
    ]
    accident = _accident in makers
    # An accident needs a running plant: a stopped turbine cannot trip.
    initial, requests = _schedule(draw, operating_points(accident or draw.random() < 0.7), duration_s)
    scenario: dict[str, Any] = {
        "name": f"campaign-{seed}",
        "description": kind,
        "seed": seed,
        "initial": initial,
    }
    scenario |= {"duration_s": duration_s, "requests": requests, "faults": drawn}
    if accident:
        onset_s = next(fault["onset_s"] for fault in drawn if fault["kind"] in own.ACCIDENTS)
        first = requests[0] | {"at_s": min(requests[0]["at_s"], onset_s - 30)}
        kept = [first, *(request for request in requests[1:] if request["at_s"] < onset_s)]
        scenario |= {"requests": kept, "may_trip": True, "expect": [{"truth": SAFE_STATE}]}
    elif kind in ("fault-free", "one sensor"):
        scenario["expect"] = [{"reaches": requests[-1]["target"]}]
    return kind, Scenario.model_validate(scenario)
