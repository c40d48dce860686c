"""Campaigns that draw one kind of run with failed instruments, and judge it as a sweep does."""

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal, get_args

from smr_edge.core.decision import Mode
from smr_edge.core.errors import InputError
from smr_sim.definition import PlantDefinition
from smr_sim.scenario import Scenario
from smr_tools.campaign.draw import Fields, ScenarioDraw, fault_fields, operating_points, safe_state
from smr_tools.sweep.cases import AFTER_ACCIDENT_S, SLOW_RAMP_S, SweepCase, time_to_shutdown_s
from smr_tools.sweep.runs import SweepSetup, prepare, run_cases
from smr_tools.sweep.verdicts import SweepResult

DrawnKind = Literal["missions", "accidents"]

# The model's `time_scale` stretches these times.
_MISSION_S = 5 * 3600.0
_MISSION_SPARE_S = 1500.0  # after the graph's longest time for the last move
_MISSION_FAILURES = 3
_MOST_ROUTES = 2000  # that are tried for one mission
_RUNNING_SHARE = 0.7  # of missions stay at the running points


def _mission_requests(choices: ScenarioDraw, definition: PlantDefinition) -> tuple[str, list[Fields]]:
    """A starting point, and three to six requests that fill the mission. The last one raises the plant."""
    draw, scale = choices.random, definition.model.time_scale
    points = operating_points(definition, running=draw.random() < _RUNNING_SHARE)
    if len(points) == 1:
        return points[0], []
    for _ in range(_MOST_ROUTES):
        visited, requests, travel_s = [draw.choice(points)], [], [0.0]
        for _ in range(draw.randint(3, 6)):
            target = draw.choice([name for name in points if name != visited[-1]])
            mode = draw.choice(get_args(Mode))
            requests.append({"target": target, "mode": mode})
            travel_s.append(travel_s[-1] + 1.1 * choices.travel_s(visited[-1], target, mode))
            visited.append(target)
        # A failed instrument may put the last move on the slow ramp, so there is time for that.
        slowest_s = max(choices.travel_s(visited[-2], visited[-1], mode) for mode in get_args(Mode))
        rest_s = (_MISSION_S - _MISSION_SPARE_S) * scale - travel_s[-2] - slowest_s
        if rest_s > 0 and definition.level_of(visited[-1]) > definition.level_of(visited[-2]):
            rested_s = [*sorted(draw.uniform(0.01, 1) * rest_s for _ in requests[1:]), rest_s]
            timed = zip(requests, travel_s, rested_s, strict=False)
            return visited[0], [request | {"at_s": round(moved + rested)} for request, moved, rested in timed]
    raise InputError(
        f"{definition.path}: no three moves between {', '.join(points)} fit into a mission of "
        f"{_MISSION_S * scale:g} s; raise `time_scale`, or name other `campaign_points`"
    )


def draw_mission(seed: int, setup: SweepSetup) -> SweepCase:
    """Five hours of moves, in which three instruments fail before the last request."""
    definition, choices = setup.definition, ScenarioDraw(f"{seed} mission", setup.definition)
    scale = definition.model.time_scale
    initial, requests = _mission_requests(choices, definition)
    last: Fields = (
        requests[-1] if requests else {"at_s": (_MISSION_S - _MISSION_SPARE_S) * scale, "target": initial}
    )
    faults: list[Fields] = []
    for _ in definition.plant.channels[:_MISSION_FAILURES]:
        onset_s = round(choices.random.uniform(0.01, 1) * last["at_s"])
        faults.append(choices.sensor_fault(faults) | {"onset_s": onset_s})
    scenario = {"name": f"mission-{seed}", "seed": seed, "initial": initial, "duration_s": _MISSION_S * scale}
    scenario |= {"requests": requests, "faults": faults}
    scenario["expect"] = [{"state": "shutdown", "never": True}, {"reaches": last["target"]}]
    return SweepCase("missions", faults[0]["target"], Scenario.model_validate(scenario))


def draw_accident(seed: int, setup: SweepSetup) -> SweepCase:
    """An accident, sudden or slow, after one instrument has failed, at or near any point of the graph.

    A plant that is not yet running is on its way to `starts_at`, and must not be left running.
    """
    definition, choices = setup.definition, ScenarioDraw(f"{seed} accident", setup.definition)
    draw, model, scale = choices.random, definition.model, definition.model.time_scale
    if not model.accidents:
        raise InputError(f"{definition.path}: for --draw accidents it needs a fault that is an accident")
    points = [
        p for p in definition.graph.nodes if math.isfinite(choices.travel_s(p, model.starts_at, "maneuver"))
    ]
    initial = draw.choice(points)
    is_running = initial in definition.running_points
    target = draw.choice((initial, draw.choice(definition.running_points))) if is_running else model.starts_at
    travel_s = choices.travel_s(initial, target, "maneuver")
    if math.isinf(travel_s):
        target, travel_s = initial, 0.0
    start_s = draw.randint(120, 300) * scale
    # A long start-up is covered by the runs that begin at the points along it.
    onset_s = round(start_s + draw.uniform(0.05, 0.5) * travel_s + 10 * scale)
    ramp_s = draw.choice((0, round(draw.uniform(*SLOW_RAMP_S) * scale)))
    accident = fault_fields(definition, draw.choice(model.accidents), 0.1, draw)
    failure: Fields = choices.sensor_fault() | {"onset_s": round(onset_s * draw.uniform(0.2, 0.9))}
    shown_s = max(onset_s + ramp_s, start_s + travel_s)  # some accidents do nothing until the plant runs
    scenario = {"name": f"accident-{seed}", "seed": seed, "initial": initial, "may_trip": True}
    scenario["duration_s"] = round(shown_s + AFTER_ACCIDENT_S * scale + time_to_shutdown_s(setup.config))
    scenario["requests"] = [{"at_s": start_s, "target": target, "mode": "maneuver"}] * (target != initial)
    scenario["faults"] = [failure, accident | {"onset_s": onset_s, "ramp_s": ramp_s}]
    scenario["expect"] = [safe_state(definition)]
    return SweepCase("accidents", failure["target"], Scenario.model_validate(scenario))


_DRAWS: dict[DrawnKind, Callable[[int, SweepSetup], SweepCase]] = {
    "missions": draw_mission,
    "accidents": draw_accident,
}


def run_drawn(
    kind: DrawnKind,
    seeds: Sequence[int],
    config_path: Path | None,
    period_s: float | None,
    folder: Path,
    jobs: int | None = None,
) -> Iterator[SweepResult]:
    """The result of each seed. Runs that the folder holds are not repeated."""
    setup = prepare(config_path, period_s)
    cases = [_DRAWS[kind](seed, setup) for seed in seeds]
    return run_cases(cases, setup, folder / f"{kind}.jsonl", {}, jobs)
