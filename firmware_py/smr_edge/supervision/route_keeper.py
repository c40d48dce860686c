"""Locates the plant on the graph, and keeps a route from there to its target."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated

from smr_edge.config.controller import Config
from smr_edge.config.graph import GraphConfig, Node
from smr_edge.core.decision import Event, Mode, Plan
from smr_edge.core.findings import Fact, PlannedTransition
from smr_edge.core.state import Saved, Snapshot, Stateful
from smr_edge.planning.levels import Levels
from smr_edge.planning.planner import Route
from smr_edge.supervision.costs import CostMeter
from smr_edge.supervision.router import Router
from smr_edge.supervision.situation import Situation

_LOCATE_PERIOD_S = 1.0  # between attempts to place the plant on the graph
_BLOCK_PERIOD_S = 10.0  # between reviews of which edges are blocked


@dataclass
class RouteState:
    """The target, the route to it, and the progress along the route's first edge."""

    target: str | None
    mode: Mode
    withheld: bool = False  # the target lies above what a person has allowed
    location: str | None = None  # the operating point that the plant is at, or last left
    path: list[str] = field(default_factory=list)  # the operating points of the route
    edges: list[str] = field(default_factory=list)  # and its edges; the first one is under way
    cost: float = 0.0
    unlocated: str | None = None  # why the plant cannot be placed on the graph
    no_route: str | None = None  # why the route does not reach the target
    locate_due_s: float = float("-inf")
    blocks_due_s: float = float("-inf")
    replan: bool = True
    under_way_s: float = 0.0  # the time spent on the present edge
    settled_s: float = 0.0  # the time spent within the arrival bands at its end
    smoothed: list[float] = field(default_factory=list)  # the channels' values, filtered over that time
    tally: Snapshot | None = None  # what the present edge has cost; None once something has disturbed it
    failed_s: dict[str, list[float]] = field(default_factory=dict)  # by edge, since it was last completed
    level_forbidden: str | None = None  # why the plant may not rise to the level that is its target
    levels_of: str | None = None  # the set point that the levels among these names are values of
    # The edge that was last followed in control, and where it was to end. It outlives an abandoned route.
    unfinished: tuple[str, str] | None = None


class RouteKeeper(Stateful):
    """Plans again whenever the target, the blocked edges or the plant's place changes. It moves nothing."""

    router: Annotated[Router, Saved("router")]
    state: Annotated[RouteState, Saved("state")]

    def __init__(self, config: Config, graph: GraphConfig, forbids: Callable[[Node], str | None]) -> None:
        plant = config.plant
        self._config = config.supervision
        self._forbids = forbids
        self._meter = CostMeter(plant, self._config.costs)
        levels = Levels(plant, graph, config.dispatch.setpoint) if config.dispatch else None
        self.router = Router(plant, graph, self._config, levels)
        self.operating_map = self.router.operating_map
        self._levels_of = config.dispatch.setpoint if config.dispatch else None
        self.state = RouteState(self._config.target, self._config.mode, levels_of=self._levels_of)
        self.plan = Plan()
        self.planned: tuple[PlannedTransition, ...] = ()  # one for each edge of the plan
        self._publish()

    def set_target(self, target: str | None, mode: Mode | None) -> None:
        self.state.target, self.state.mode = target, mode or self.state.mode
        self._review_level()
        self._ask_replan()

    @property
    def _target_level(self) -> str | None:
        """The target, if it is a level and no named point."""
        target = self.state.target
        return target if target is not None and target not in self.operating_map.points else None

    @property
    def alarm_subject(self) -> str:
        """The target as alarms name it. Levels share one name, so a changing demand raises one alarm."""
        levels = self.operating_map.levels
        return levels.setpoint.name if levels and self._target_level else self.state.target or "plant"

    def _review_level(self) -> None:
        """Check whether the margins forbid the target level, and plan again if the answer has changed."""
        level = self._target_level
        forbidden = self._forbids(self.operating_map.point(level).node) if level else None
        if (forbidden is None) != (self.state.level_forbidden is None):
            self._ask_replan()
        self.state.level_forbidden = forbidden

    def duration_s(self, target: str, mode: Mode | None, now: Situation) -> float | None:
        """How long the ramps and rests of a move to a target would take, or None if there is no route."""
        operating_map = self.operating_map
        point = operating_map.point_at(now.values, now.current, now.recognition, failed=now.failed)
        through = operating_map.transitions_through(
            now.values, now.current, now.recognition, None, now.failed
        )
        route = self._route_to(target, mode or self.state.mode, point or through, now, may_rise=True)
        if route is None:
            return None
        total_s, values = 0.0, list(now.current)
        planned = self._planned(route.nodes, route.edges) if route.edges else ()
        for ramps, settle_s in planned:
            ramps_s = [abs(ramp.goal - values[ramp.setpoint]) / ramp.rate_per_s for ramp in ramps]
            total_s += max(ramps_s, default=0.0) + settle_s
            for ramp in ramps:
                values[ramp.setpoint] = ramp.goal
        return total_s - planned[-1].settle_s if planned else 0.0

    def shares_left(self, current: Sequence[float]) -> list[float]:
        """For each edge of the plan, the share that is still to go. The first and last may be partial."""
        shares = []
        for number, (edge, end) in enumerate(zip(self.state.edges, self.state.path[1:], strict=True)):
            shares.append(self.operating_map.share_left(edge, end, current if number == 0 else None))
        return shares

    def withhold(self, withheld: bool) -> None:
        """While the target is withheld, the plant stays where it is."""
        if withheld != self.state.withheld:
            self.state.withheld = withheld
            self._ask_replan()

    def keep_place(self, current: Sequence[float]) -> None:
        """With no target, make the present place the target, so that the plant returns after a fallback."""
        if self.state.target is None and (place := self.operating_map.nearest_not_above(current)):
            self.set_target(place, None)

    def pause(self, now: Situation, events: list[Event]) -> None:
        """A cycle in hold: nothing moves, but the plan follows the target."""
        self.disturb()
        if self.state.replan:
            self.plan_if_due(now, events)

    def plan_if_due(self, now: Situation, events: list[Event]) -> None:
        """Review the blocked edges, and locate the plant and plan its route, each if it is due."""
        state = self.state
        if now.time_s >= state.blocks_due_s:
            self._review_blocks(now.time_s)
        searching = state.replan or not state.edges or not now.in_control
        if searching and now.time_s >= state.locate_due_s:
            self._replan(now, events)

    def set_blocks(self, origin: str, reasons: dict[str, str]) -> None:
        """Replace the edges that one origin (operator, failure or margin) blocks. `reasons` is by edge."""
        if reasons == self.router.blocks[origin]:
            return
        if self.router.set_blocks(origin, reasons):
            self._ask_replan()
        self._publish()

    def _ask_replan(self) -> None:
        self.state.replan, self.state.locate_due_s = True, float("-inf")
        self._publish()

    def disturb(self) -> None:
        """Stop measuring the present edge: this pass no longer shows what it costs."""
        self.state.tally = None

    def abandon_route(self) -> None:
        """Something else has moved the plant, so it must be located afresh."""
        state = self.state
        if state.path or state.unlocated or not state.replan:
            state.unlocated = state.no_route = None
            self._adopt(None)
            self._ask_replan()

    def facts(self) -> list[Fact]:
        """A fact for each failed edge, for a plant that cannot be located, and for a missing route."""
        facts = [Fact("step_failed", edge, why) for edge, why in self.router.blocks["failure"].items()]
        if self.state.unlocated:
            facts.append(Fact("unlocated", "plant", self.state.unlocated))
        if self.state.no_route and self.state.target:
            facts.append(Fact("no_route", self.alarm_subject, self.state.no_route))
        return facts

    def _review_blocks(self, time_s: float) -> None:
        """Reopen the failed edges that are due for a retry, and block those that a margin forbids."""
        state = self.state
        state.blocks_due_s = time_s + _BLOCK_PERIOD_S
        retries, retry_s = self._config.failed_edge_retries, self._config.failed_edge_retry_s
        failures = {
            edge: why
            for edge, why in self.router.blocks["failure"].items()
            if len(state.failed_s[edge]) > retries or time_s - state.failed_s[edge][-1] < retry_s
        }
        self.set_blocks("failure", failures)
        self.set_blocks("margin", self.router.margin_blocks(self._forbids))
        self._review_level()

    def _replan(self, now: Situation, events: list[Event]) -> None:
        """Locate the plant, at an operating point or along transitions, and plan from there."""
        state = self.state
        state.locate_due_s = now.time_s + _LOCATE_PERIOD_S
        under_way = state.edges[0] if state.edges and now.in_control else None
        level = None if state.withheld else self._target_level
        point = self.operating_map.point_at(now.values, now.current, now.recognition, level, now.failed)
        if point and now.in_control and not under_way and self._resume_ramp(point, now):
            return
        if point and state.path == [point] and state.target in (point, None) and self._is_untroubled():
            return
        if under_way and point and point == state.target and self._is_passing(point, now):
            point = None
        # With its set points in place there is nowhere to go, even if the plant has strayed from them.
        resting = not state.replan and self._has_arrived(now)
        start: str | dict[str, float] | None = point
        if not start and not resting:
            start = self.operating_map.transitions_through(
                now.values, now.current, now.recognition, under_way, now.failed
            )
        if not start:
            message = "the measurements fit no operating point or transition"
            if now.recognition:
                condition = "an unknown one" if now.recognition.unknown else now.recognition.condition
                message += f" together with the recognised condition, {condition}" if condition else ""
            state.unlocated, state.replan = message, not resting
            return
        state.unlocated, state.no_route, state.replan = None, None, False
        route = self._route_from(start, now, under_way)
        before = state.edges
        self._adopt(route)
        begins_edge = route is not None and bool(route.edges) and under_way != route.edges[0]
        if begins_edge and point and not level:  # only a whole edge, from point to point, shows its cost
            state.tally = self._meter.start(now.values)
        if state.edges and state.edges != before:
            events.append(
                Event("plan", state.path[-1], f"{state.mode}: {', '.join(state.edges)}", not now.in_control)
            )

    def _resume_ramp(self, point: str, now: Situation) -> bool:
        """Take up a ramp to the target that a restart or a takeover stopped just short of its end.

        So close, the plant counts as being at the point, and no new plan would move it.
        """
        state = self.state
        unfinished, state.unfinished = state.unfinished, None
        if unfinished is None or state.withheld:
            return False
        edge, end = unfinished
        transition = self.operating_map.transitions.get(edge)
        if transition is None or edge in self.router.blocked:
            return False
        if not (end == point == state.target and self._is_passing(point, now)):
            return False
        state.unlocated, state.no_route, state.replan = None, None, False
        self._adopt(Route((transition.edge.source, end), (edge,), 0.0))
        return True

    def _is_untroubled(self) -> bool:
        """Whether there is nothing that a new plan could mend."""
        return not (self.state.replan or self.state.unlocated or self.state.no_route)

    def _is_passing(self, point: str, now: Situation) -> bool:
        """Whether the set points are not yet exactly those of the point, so that the ramp must go on."""
        return any(
            now.current[index] != value for index, value in self.operating_map.point(point).setpoints.items()
        )

    def _has_arrived(self, now: Situation) -> bool:
        state = self.state
        resting = bool(state.path) and not state.edges
        return resting and self.operating_map.is_set_to(state.path[0], now.current)

    def _route_to(
        self,
        target: str,
        mode: Mode,
        start: str | Mapping[str, float],
        now: Situation,
        may_rise: bool,
        under_way: str | None = None,
    ) -> Route | None:
        """The route to a point or level. `start` is a point, or the transitions that the plant is on."""
        if start == target:
            return Route((target,), (), 0.0)
        if target in self.operating_map.points:
            return self.router.route(start, target, mode)
        # An edge that passes through a named point may reach the level too.
        through = self.operating_map.transitions_through(
            now.values, now.current, now.recognition, under_way, now.failed
        )
        return self.router.route_to_level(start, through, now.current, target, mode, may_rise)

    def _route_from(
        self, start: str | dict[str, float], now: Situation, under_way: str | None
    ) -> Route | None:
        """The route to the target, or else to the nearest point that is open."""
        state = self.state
        if state.target is None or state.withheld:
            return Route((start,), (), 0.0) if isinstance(start, str) else None
        route = self._route_to(state.target, state.mode, start, now, state.level_forbidden is None, under_way)
        if route is None:
            route = self.router.nearest_route(start, now.current, state.target, state.mode)
            reasons = (
                [state.level_forbidden] if state.level_forbidden else sorted(self.router.blocked.values())
            )
            stop = f"stopping at {route.nodes[-1]}" if route else "staying here"
            message = f"no open route to {state.target}, {stop}"
            state.no_route = "; ".join([message, *reasons[:1]])
        return route

    def _adopt(self, route: Route | None) -> None:
        """Make this the present route. Progress is kept only if its first step is the same as before."""
        state = self.state
        path, edges, state.cost = route or ((), (), 0.0)
        same_first_step = state.edges[:1] == list(edges[:1]) and state.path[1:2] == list(path[1:2])
        if not same_first_step:
            state.under_way_s, state.settled_s, state.tally = 0.0, 0.0, None
            state.smoothed = []
        state.path, state.edges = list(path), list(edges)
        state.location = path[0] if path else state.location
        self._publish()

    def _planned(self, path: Sequence[str], edges: Sequence[str]) -> tuple[PlannedTransition, ...]:
        """The ramps and the settling time of each edge of a route.

        On its way to a level, the plant does not settle at a named point that has levels on both sides.
        """
        operating_map, planned = self.operating_map, []
        spans = (
            operating_map.levels.spans if operating_map.levels and operating_map.is_level(path[-1]) else {}
        )
        for edge, end, next_edge in zip(edges, path[1:], [*edges[1:], None], strict=True):
            transition = operating_map.transition_to(edge, end)
            passes = edge in spans and next_edge in spans
            planned.append(PlannedTransition(transition.ramps, 0.0 if passes else transition.settle_s))
        return tuple(planned)

    def _publish(self) -> None:
        """Rebuild `plan` and `planned`, which the rest of the controller reads, from the state."""
        state = self.state
        self.planned = self._planned(state.path, state.edges) if state.edges else ()
        self.plan = Plan(
            state.target,
            state.mode,
            state.location,
            tuple(state.path),
            tuple(state.edges),
            state.cost,
            tuple(self.router.blocked.items()),
            state.withheld,
        )

    def after_restore(self) -> None:
        """Drop a saved route or target that the graph no longer has, as it may have been edited since."""
        state = self.state
        if state.levels_of != self._levels_of and self._target_level:
            self.abandon_route()
            self.set_target(None, None)
        state.levels_of = self._levels_of
        knows_edges = all(edge in self.operating_map.transitions for edge in state.edges)
        if not (knows_edges and all(map(self.operating_map.has_point, state.path))):
            self.abandon_route()
        if state.target is not None and not self.operating_map.has_point(state.target):
            self.set_target(None, None)
        self._publish()
