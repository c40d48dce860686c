"""One random scenario for each seed: a plant, a schedule, its faults, and how it must end."""

import itertools
import math
import random
from collections.abc import Callable, Collection
from typing import Any, Literal, get_args

from smr_edge.config.supervision import DEFAULT_RULES
from smr_edge.core.decision import FALLBACKS, Mode
from smr_edge.core.errors import InputError
from smr_edge.planning.planner import Planner
from smr_sim.definition import PlantDefinition, load_definition
from smr_sim.faults import LINK_FAULTS, SENSOR_FAULTS, SIGNED_SENSOR_FAULTS
from smr_sim.scenario import Scenario

RunKind = Literal["fault-free", "one sensor", "accident", "other fault", "double fault"]
Fields = dict[str, Any]  # of a scenario, or of one of its entries

_SHARES = (0.40, 0.25, 0.15, 0.10, 0.10)
# The model's `time_scale` stretches these times.
_SHORTEST_S, _LONGEST_S = 2800, 4600  # so that a large sample averages no less than an hour
_SPARE_S = 500.0  # beyond the graph's own time for the mission
_AFTER_FAULT_S = 900.0
_MOST_SCHEDULES = 2000  # that are tried for one run
# Besides a fallback's own, the alarms that say why a plant is not at its target.
EXPLANATIONS = (
    "kept_from_target",
    "step_failed",
    "no_route",
    "unlocated",
    *(kind for kind, rule in DEFAULT_RULES.items() if rule.consequence == "refuse_increase"),
)


def operating_points(definition: PlantDefinition, running: bool) -> list[str]:
    """The points that random runs visit; with `running`, only those at which accidents happen."""
    points = definition.model.campaign_points or tuple(definition.graph.nodes)
    chosen = [name for name in points if name in definition.running_points or not running]
    return chosen or [definition.model.starts_at]


def safe_state(definition: PlantDefinition) -> Fields:
    """The claim that must hold after an accident: the model's `safe_state`, or else tripped or shut down."""
    if bands := definition.model.safe_state:
        return {"truth": {name: band.model_dump(exclude_unset=True) for name, band in bands.items()}}
    shut_down = {"truth": dict(definition.shutdown)}
    return {"any_of": [{"truth": {"tripped": 1}}, shut_down]} if definition.model.tripped else shut_down


def fault_fields(definition: PlantDefinition, kind: str, least: float, draw: random.Random) -> Fields:
    """One of the model's faults, with a severity from `least` to 1, and a target if it needs one."""
    declared = definition.model.faults[kind]
    fields = {"kind": kind, "severity": round(draw.uniform(max(least, declared.least_severity), 1), 2)}
    return fields | ({"target": draw.choice(declared.targets)} if declared.targets else {})


class ScenarioDraw:
    """The random choices of one run, in the order in which they use the seed's numbers."""

    def __init__(self, seed: int | str, definition: PlantDefinition) -> None:
        self.random = random.Random(seed)
        self._definition, self._scale = definition, definition.model.time_scale
        self._planner = Planner(definition.graph)

    def travel_s(self, start: str, target: str, mode: Mode) -> float:
        """The time of the route, by the graph's weights. It is infinite if there is no route."""
        route = self._planner.route(start, target, mode)
        return sum(self._planner.edges[edge].time for edge in route.edges) if route else math.inf

    def schedule(self, points: list[str], duration_s: float) -> tuple[str, list[Fields]]:
        """A starting point, and one to three requests that a healthy plant can finish in time."""
        if len(points) == 1:
            return points[0], []
        for _ in range(_MOST_SCHEDULES):
            initial, requests, done_s = self._any_schedule(points)
            if done_s + _SPARE_S * self._scale < duration_s:
                return initial, requests
        raise InputError(
            f"{self._definition.path}: no route between {', '.join(points)} fits into a run of "
            f"{duration_s:g} s; raise `time_scale`, or name other `campaign_points`"
        )

    def _any_schedule(self, points: list[str]) -> tuple[str, list[Fields], float]:
        """Also gives the time at which it is done. Some requests come in mid-transition."""
        draw, visited = self.random, [self.random.choice(points)]
        requests, time_s, done_s = [], draw.uniform(30, 300) * self._scale, 0.0
        for _ in range(draw.randint(1, 3)):
            target = draw.choice([name for name in points if name != visited[-1]])
            mode = draw.choice(get_args(Mode))
            # An interrupted move may be anywhere between its ends.
            starts = visited if time_s < done_s else visited[-1:]
            travel_s = max(self.travel_s(start, target, mode) for start in starts)
            requests.append({"at_s": round(time_s), "target": target, "mode": mode})
            visited.append(target)
            done_s = time_s + 1.1 * travel_s
            if math.isinf(done_s):
                break
            if draw.random() < 0.3:
                time_s += travel_s * draw.uniform(0.3, 1)
            else:
                time_s += 1.1 * travel_s + draw.uniform(0, 600) * self._scale
        return visited[0], requests, done_s

    def sensor_fault(self, earlier: Collection[Fields] = ()) -> Fields:
        """A failure of one instrument, which none of the `earlier` faults has struck."""
        draw, failed = self.random, [fault["target"] for fault in earlier]
        channel = draw.choice([each for each in self._definition.plant.channels if each.name not in failed])
        kind = draw.choice(("sensor_stuck", "sensor_dropout") if channel.discrete else SENSOR_FAULTS)
        share = {"sensor_noisy": (0.005, 0.03), "sensor_spike": (0.05, 0.3)}.get(kind, (0.02, 0.1))
        size = (channel.high - channel.low) * draw.uniform(*share)
        size /= self._scale if kind == "sensor_drift" else 1  # a drift is per hour
        sign = draw.choice((1, -1) if kind in SIGNED_SENSOR_FAULTS else (1,))
        return {"kind": kind, "target": channel.name, "severity": sign * (round(size, 4) or size)}

    def accident(self) -> Fields:
        draw = self.random
        ramp_s = draw.choice((0, round(draw.uniform(0, 120) * self._scale)))
        kind = draw.choice(self._definition.model.accidents)
        return fault_fields(self._definition, kind, 0.1, draw) | {"ramp_s": ramp_s}

    def link_fault(self, kind: str) -> Fields:
        severity = round(self.random.uniform(0.2, 1), 2)
        return {"kind": kind, "severity": severity, "duration_s": round(self.random.uniform(5, 300))}

    def other_fault(self) -> Fields:
        """A fault of equipment, of the link, or of slow wear."""
        draw, model = self.random, self._definition.model
        families = [kinds for kinds in (model.equipment_faults, LINK_FAULTS, model.slow_faults) if kinds]
        kind = draw.choice(draw.choice(families))
        if kind in LINK_FAULTS:
            return self.link_fault(kind)
        growth = {"ramp_s": 1800 * self._scale} if kind in model.slow_faults else {}
        return fault_fields(self._definition, kind, 0.2, draw) | growth


def draw_scenario(seed: int, definition: PlantDefinition | None = None) -> tuple[RunKind, Scenario]:
    """The run of this seed, on the reference plant by default."""
    definition = definition or load_definition()
    model, choices = definition.model, ScenarioDraw(seed, definition)
    draw, scale = choices.random, model.time_scale
    shares = dict(zip(get_args(RunKind), _SHARES, strict=True))
    families: list[Callable[[], Fields]] = [choices.sensor_fault, choices.accident, choices.other_fault]
    if not model.accidents:
        del shares["accident"]
        families.remove(choices.accident)
    (kind,) = draw.choices(list(shares), list(shares.values()))
    makers: dict[RunKind, list[Callable[[], Fields]]] = {
        "fault-free": [],
        "one sensor": [choices.sensor_fault],
        "accident": [choices.accident],
        "other fault": [choices.other_fault],
        "double fault": draw.sample(families, 2),
    }
    duration_s = draw.randint(_SHORTEST_S, _LONGEST_S) * scale
    latest_onset_s = duration_s - _AFTER_FAULT_S * scale
    faults = [make() | {"onset_s": round(draw.uniform(60 * scale, latest_onset_s))} for make in makers[kind]]
    accidents = [fault for fault in faults if fault["kind"] in model.accidents]
    # An accident needs a running plant: a stopped turbine cannot trip.
    points = operating_points(definition, running=bool(accidents) or draw.random() < 0.7)
    initial, requests = choices.schedule(points, duration_s)
    scenario = {"name": f"campaign-{seed}", "description": kind, "seed": seed, "initial": initial}
    scenario |= {"duration_s": duration_s, "requests": requests, "faults": faults}
    if accidents:
        requests = _before(accidents[0]["onset_s"], requests, scale)
        scenario |= {"requests": requests, "may_trip": True, "expect": [safe_state(definition)]}
    else:
        is_damaged = any(fault["kind"] in model.faults for fault in faults)
        scenario["expect"] = [_ending(requests[-1]["target"] if requests else initial, kind, is_damaged)]
    return kind, Scenario.model_validate(scenario)


def seeds_with_a_plant_fault(first: int, count: int, definition: PlantDefinition) -> list[int]:
    """The first seeds whose runs have one of the model's own faults. Those are the runs that may trip."""
    if not definition.model.faults:
        raise InputError(f"{definition.path}: for --draw plant-faults it needs `faults`")
    chosen = (
        seed
        for seed in itertools.count(first)
        if any(fault.kind in definition.model.faults for fault in draw_scenario(seed, definition)[1].faults)
    )
    return list(itertools.islice(chosen, count))


def _before(onset_s: float, requests: list[Fields], scale: float) -> list[Fields]:
    """The requests that come before an accident. The first is brought forward if need be."""
    first = [request | {"at_s": min(request["at_s"], onset_s - 30 * scale)} for request in requests[:1]]
    return [*first, *(request for request in requests[1:] if request["at_s"] < onset_s)]


def _ending(target: str, kind: RunKind, is_damaged: bool) -> Fields:
    """How a run with no accident must end. Only damage, or two faults, may keep it from its target."""
    arrived = {"reaches": target}
    if not is_damaged and kind != "double fault":
        return arrived
    on_its_way = {"state": "transition"}  # a transition that stalls ends in one of the alarms
    fallen_back = {"state": list(FALLBACKS), "alarm": "*"}
    return {"any_of": [arrived, on_its_way, fallen_back, {"alarm": list(EXPLANATIONS)}]}
