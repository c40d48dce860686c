"""Flies the plant along a course, one edge at a time."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

from smr_edge.config.controller import Config
from smr_edge.config.graph import GraphConfig, Node
from smr_edge.core.decision import Event, Mode, Plan
from smr_edge.core.findings import Fact, Recognition, State
from smr_edge.guard.setpoints import approach
from smr_edge.supervision.atlas import Leg
from smr_edge.supervision.costs import CostMeter
from smr_edge.supervision.navigator import Course, Navigator

_LOCATE_PERIOD_S = 1.0
_BLOCK_PERIOD_S = 10.0


class Situation(NamedTuple):
    """One cycle as the supervisor sees it."""

    time_s: float
    step_s: float
    values: Sequence[float]
    trusted: Sequence[float]  # without the virtual values that may not satisfy a permissive
    current: Sequence[float]  # the set points that the plant follows
    recognition: Recognition | None
    in_control: bool
    why_not_writing: str | None = None  # while not in control
    blocker: str | None = None  # the missing reading for which the guard refuses every planned move


class Restriction(NamedTuple):
    """An alarm that refuses increases."""

    message: str
    stops_start: bool  # a start-up that is under way must be taken back


@dataclass
class PilotMemory:
    target: str | None
    mode: Mode
    withheld: bool = False  # the target lies above what a person has allowed
    location: str | None = None
    path: list[str] = field(default_factory=list)
    edges: list[str] = field(default_factory=list)
    cost: float = 0.0
    unlocated: str | None = None  # why
    no_route: str | None = None
    locate_due_s: float = float("-inf")
    blocks_due_s: float = float("-inf")
    replan: bool = True
    flown_s: float = 0.0
    settled_s: float = 0.0
    tally: State | None = None  # None once this flight has been disturbed
    failed_s: dict[str, list[float]] = field(default_factory=dict)  # since the edge was last flown whole


class Pilot:
    def __init__(self, config: Config, graph: GraphConfig, forbids: Callable[[Node], str | None]) -> None:
        plant = config.plant
        self._config = config.supervision
        self._forbids = forbids
        self._meter = CostMeter(plant, self._config.costs)
        self.navigator = Navigator(plant, graph, self._config)
        self.atlas = self.navigator.atlas
        self._start_edges = self.atlas.edges_leaving(config.guard.shutdown)
        self.memory = PilotMemory(self._config.target, self._config.mode)
        self.waiting_for: str | None = None  # what kept the ramp from moving in the last cycle
        self.last_flight: tuple[str, dict[str, float]] | None = None
        self.plan = Plan()
        self.reason = ""
        self._publish()

    def set_target(self, target: str | None, mode: Mode | None) -> None:
        self.memory.target, self.memory.mode = target, mode or self.memory.mode
        self._ask_replan()

    def withhold(self, withheld: bool) -> None:
        """While the target is withheld, the plant stays where it is."""
        if withheld != self.memory.withheld:
            self.memory.withheld = withheld
            self._ask_replan()

    def keep_place(self, current: Sequence[float]) -> None:
        """With no target, make the present place the target, so that the plant returns after a fallback."""
        if self.memory.target is None and (place := self.atlas.nearest_not_above(current)):
            self.set_target(place, None)

    def pause(self, now: Situation, events: list[Event]) -> None:
        """A cycle in hold: nothing moves, but the plan follows the target."""
        self.disturb()
        if self.memory.replan:
            self.plan_if_due(now, events)

    def plan_if_due(self, now: Situation, events: list[Event]) -> None:
        memory = self.memory
        if now.time_s >= memory.blocks_due_s:
            self._review_blocks(now.time_s)
        searching = memory.replan or not memory.edges or not now.in_control
        if searching and now.time_s >= memory.locate_due_s:
            self._replan(now, events)

    def set_blocks(self, origin: str, reasons: dict[str, str]) -> None:
        if self.navigator.set_blocks(origin, reasons):
            self._ask_replan()
        self._publish()

    def _ask_replan(self) -> None:
        self.memory.replan, self.memory.locate_due_s = True, float("-inf")
        self._publish()

    def disturb(self) -> None:
        """This flight no longer shows what its edge costs."""
        self.memory.tally = None

    def leave_course(self) -> None:
        """Something else has moved the plant, so it must be located afresh."""
        memory = self.memory
        if memory.path or memory.unlocated or not memory.replan:
            memory.unlocated = memory.no_route = None
            self._adopt(None)
            self._ask_replan()

    def facts(self) -> list[Fact]:
        facts = [Fact("step_failed", edge, why) for edge, why in self.navigator.blocks["failure"].items()]
        if self.memory.unlocated:
            facts.append(Fact("unlocated", "plant", self.memory.unlocated))
        if self.memory.no_route and self.memory.target:
            facts.append(Fact("no_route", self.memory.target, self.memory.no_route))
        return facts

    def fly(self, now: Situation, restriction: Restriction | None, events: list[Event]) -> Sequence[float]:
        """The set points that this cycle's part of the course asks for."""
        memory = self.memory
        self.waiting_for = None
        self.plan_if_due(now, events)
        if not memory.edges or memory.replan:
            self.disturb()
            self.reason = (memory.replan and memory.unlocated) or memory.no_route or self._resting_place()
            return now.current
        leg = self.atlas.legs[memory.edges[0]]
        verb = "flying" if now.in_control else "would fly"
        self.reason = f"{verb} {memory.edges[0]} toward {memory.path[-1]} in {memory.mode} mode"
        if restriction and restriction.stops_start and memory.edges[0] in self._start_edges:
            return self._take_back_start(leg, now, restriction)
        proposal = self._ramp(leg, now, restriction)
        if now.in_control:
            self._follow_progress(leg, now, restriction is None, events)
        else:
            self.disturb()
        return proposal

    def _resting_place(self) -> str:
        if self.memory.path:
            return f"at {self.memory.location}"
        return "between operating points" + ("" if self.memory.target else ", with no target")

    def _wait(self, waiting_for: str) -> None:
        self.disturb()
        self.waiting_for = waiting_for
        self.reason = f"waiting on {self.memory.edges[0]}: {waiting_for}"

    def _take_back_start(self, leg: Leg, now: Situation, restriction: Restriction) -> Sequence[float]:
        """Once switched on, a plant goes on starting by itself, so refusing increases would not stop it."""
        self._wait(f"the start-up is taken back while this alarm stands: {restriction.message}")
        self.memory.flown_s = self.memory.settled_s = 0.0
        return self.atlas.lowered_to(leg.edge.source, now.current)

    def _ramp(self, leg: Leg, now: Situation, restriction: Restriction | None) -> Sequence[float]:
        proposal = list(now.current)
        for (index, value, rate_per_s), unchanged in zip(leg.moves, leg.unchanged, strict=True):
            if not (unchanged and self.atlas.is_same(index, proposal[index], value)):
                proposal[index] = approach(proposal[index], value, rate_per_s * now.step_s)
        if proposal == now.current:
            return now.current
        if leg.increases and restriction:
            self._wait(f"an increase is refused while this alarm stands: {restriction.message}")
        elif unmet := leg.permissives.unmet(now.trusted):
            self._wait(unmet)
        else:
            self.waiting_for = now.blocker
            return proposal
        return now.current

    def _follow_progress(self, leg: Leg, now: Situation, may_increase: bool, events: list[Event]) -> None:
        memory = self.memory
        if may_increase or not leg.increases:
            memory.flown_s += now.step_s
        if memory.tally is not None:
            self._meter.add(memory.tally, now.values, now.step_s)
        point = self.atlas.points[leg.edge.target]
        outside = point.arrive.unmet(now.values)
        there = not outside and self.atlas.is_set_to(leg.edge.target, now.current)
        memory.settled_s = memory.settled_s + now.step_s if there else 0.0
        if there and memory.settled_s >= point.node.settle_s and not self._still_ramping(leg, now):
            self._arrive(leg, now, events)
        elif memory.flown_s > leg.time_limit_s:
            name = memory.edges[0]
            why = f"not done within {leg.time_limit_s:.0f} s: {outside or 'the set points did not get there'}"
            memory.failed_s.setdefault(name, []).append(now.time_s)
            self.set_blocks("failure", self.navigator.blocks["failure"] | {name: why})

    def _still_ramping(self, leg: Leg, now: Situation) -> bool:
        """A set point that the edge changes must be taken all the way to its value."""
        return any(
            not unchanged and now.current[index] != value
            for (index, value, _), unchanged in zip(leg.moves, leg.unchanged, strict=True)
        )

    def _arrive(self, leg: Leg, now: Situation, events: list[Event]) -> None:
        memory = self.memory
        if memory.tally is not None:
            self.last_flight = (memory.edges[0], self._meter.total(memory.tally))
            if self._config.costs.learn:
                self.navigator.planner.learn(memory.edges[0], **self.last_flight[1])
        memory.failed_s.pop(memory.edges[0], None)
        events.append(Event("arrival", leg.edge.target, f"arrived at {leg.edge.target}"))
        memory.location, self.reason = leg.edge.target, f"at {leg.edge.target}"
        self._adopt(None)
        self._replan(now, events)

    def _review_blocks(self, time_s: float) -> None:
        memory = self.memory
        memory.blocks_due_s = time_s + _BLOCK_PERIOD_S
        retries, retry_s = self._config.failed_edge_retries, self._config.failed_edge_retry_s
        failures = {
            edge: why
            for edge, why in self.navigator.blocks["failure"].items()
            if len(memory.failed_s[edge]) > retries or time_s - memory.failed_s[edge][-1] < retry_s
        }
        self.set_blocks("failure", failures)
        self.set_blocks("margin", self.navigator.margin_blocks(self._forbids))

    def _replan(self, now: Situation, events: list[Event]) -> None:
        memory = self.memory
        memory.locate_due_s = now.time_s + _LOCATE_PERIOD_S
        flying = memory.edges[0] if memory.edges and now.in_control else None
        point = self.atlas.point_at(now.values, now.current, now.recognition)
        if flying and point and point == memory.target and self._is_passing(point, now):
            point = None
        # With its set points in place there is nowhere to go, even if the plant has strayed from them.
        resting = not memory.replan and self._has_arrived(now)
        start = point or (
            not resting and self.atlas.legs_through(now.values, now.current, now.recognition, flying)
        )
        if not start:
            seen = now.recognition and ("an unknown one" if now.recognition.unknown else now.recognition[0])
            message = "the measurements fit no operating point or transition"
            message += f" together with the recognised condition, {seen}" if seen else ""
            memory.unlocated, memory.replan = message, not resting
            return
        memory.unlocated, memory.no_route, memory.replan = None, None, False
        course = self._course_from(start, now)
        before = memory.edges
        self._adopt(course)
        if course and course.edges and flying != course.edges[0] and point:
            memory.tally = self._meter.start(now.values)
        if memory.edges and memory.edges != before:
            events.append(
                Event(
                    "plan", memory.path[-1], f"{memory.mode}: {', '.join(memory.edges)}", not now.in_control
                )
            )

    def _is_passing(self, point: str, now: Situation) -> bool:
        """A ramp that is near a point's set points must still be taken all the way to them."""
        return any(now.current[index] != value for index, value in self.atlas.points[point].setpoints.items())

    def _has_arrived(self, now: Situation) -> bool:
        memory = self.memory
        resting = bool(memory.path) and not memory.edges
        return resting and self.atlas.is_set_to(memory.path[0], now.current)

    def _course_from(self, start: str | dict[str, float], now: Situation) -> Course | None:
        memory = self.memory
        if memory.target is None or memory.withheld:
            return Course((start,), (), 0.0) if isinstance(start, str) else None
        course = self.navigator.course(start, memory.target, memory.mode)
        if course is None:
            course = self.navigator.nearest_course(start, now.current, memory.target, memory.mode)
            reasons = sorted(set(self.navigator.blocked.values()))
            stop = f"stopping at {course.path[-1]}" if course else "staying here"
            message = f"no open route to {memory.target}, {stop}"
            memory.no_route = "; ".join([message, *reasons[:1]])
        return course

    def _adopt(self, course: Course | None) -> None:
        memory = self.memory
        path, edges, memory.cost = course or ((), (), 0.0)
        if memory.edges[:1] != list(edges[:1]):
            memory.flown_s, memory.settled_s, memory.tally = 0.0, 0.0, None
        memory.path, memory.edges = list(path), list(edges)
        memory.location = path[0] if path else memory.location
        self._publish()

    def _publish(self) -> None:
        memory = self.memory
        self.plan = Plan(
            memory.target,
            memory.mode,
            memory.location,
            tuple(memory.path),
            tuple(memory.edges),
            memory.cost,
            tuple(self.navigator.blocked.items()),
            memory.withheld,
        )

    def snapshot(self) -> State:
        blocks = {origin: dict(reasons) for origin, reasons in self.navigator.blocks.items()}
        return {"memory": asdict(self.memory), "blocks": blocks, "planner": self.navigator.planner.snapshot()}

    def restore(self, state: State) -> None:
        self.navigator.planner.restore(state["planner"])
        for origin, reasons in state["blocks"].items():
            self.navigator.set_blocks(origin, reasons)
        self.memory = memory = PilotMemory(**state["memory"])
        # The graph may have been edited since.
        if not (set(memory.edges) <= self.atlas.legs.keys() and set(memory.path) <= self.atlas.points.keys()):
            self.leave_course()
        if memory.target is not None and memory.target not in self.atlas.points:
            self.set_target(None, None)
        self._publish()
