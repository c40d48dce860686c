"""Takes the plant along its route, one edge at a time."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from smr_edge.config.controller import Config
from smr_edge.config.graph import GraphConfig, Node
from smr_edge.core.decision import Event
from smr_edge.guard.setpoints import approach
from smr_edge.supervision.operating_map import Transition
from smr_edge.supervision.route_keeper import RouteKeeper
from smr_edge.supervision.situation import Situation

_SMOOTHING_S = 5.0  # the time constant with which readings are averaged while the plant settles


class Restriction(NamedTuple):
    """An alarm that refuses increases."""

    message: str
    stops_start: bool  # a start-up that is under way must be taken back


class Sequencer(RouteKeeper):
    """Proposes each cycle's part of the ramps, and judges whether an edge is done or overdue."""

    def __init__(self, config: Config, graph: GraphConfig, forbids: Callable[[Node], str | None]) -> None:
        super().__init__(config, graph, forbids)
        self._start_edges = self.operating_map.edges_leaving(config.guard.shutdown)
        self.waiting_for: str | None = None  # what kept the ramp from moving in the last cycle
        self.last_measured: tuple[str, dict[str, float]] | None = None
        self.reason = ""

    def follow_route(
        self, now: Situation, restriction: Restriction | None, events: list[Event]
    ) -> Sequence[float]:
        """The set points that this cycle's part of the route asks for."""
        state = self.state
        self.waiting_for = None
        self.plan_if_due(now, events)
        if not state.edges or state.replan:
            self.disturb()
            unlocated = state.unlocated if state.replan else None
            self.reason = unlocated or state.no_route or self._resting_place(now)
            return now.current
        transition = self.operating_map.transition_to(state.edges[0], state.path[1])
        verb = "following" if now.in_control else "would follow"
        self.reason = f"{verb} {state.edges[0]} toward {state.path[-1]} in {state.mode} mode"
        if restriction and restriction.stops_start and state.edges[0] in self._start_edges:
            return self._take_back_start(transition, now, restriction)
        proposal = self._ramp(transition, now, restriction)
        if now.in_control:
            state.unfinished = (state.edges[0], state.path[1])
            self._follow_progress(transition, now, restriction is None, events)
        else:
            self.disturb()
        return proposal

    def restrain(
        self, proposal: Sequence[float], share: float, reason: str, now: Situation
    ) -> Sequence[float]:
        """Only a share of this cycle's move. The time that is lost does not count against the edge."""
        self.disturb()
        if now.in_control:
            self.state.under_way_s -= (1 - share) * now.step_s
        if share <= 0:
            self._wait(reason)
            return now.current
        self.reason += f", slowed: {reason}"
        reach_s, ramps = share * now.step_s, self.planned[0].ramps if self.planned else ()
        if all(abs(ramp.goal - now.current[ramp.setpoint]) <= ramp.rate_per_s * reach_s for ramp in ramps):
            return proposal  # a share of the last step, again and again, would never arrive
        return self.operating_map.partway(now.current, proposal, share)

    def _resting_place(self, now: Situation) -> str:
        if self.state.path and self.state.unlocated:
            why = (
                self.operating_map.point(self.state.path[0]).arrive.unmet(now.values) or self.state.unlocated
            )
            return f"the set points are those of {self.state.location}, but the plant is not there: {why}"
        if self.state.path:
            return f"at {self.state.location}"
        return "between operating points" + ("" if self.state.target else ", with no target")

    def _wait(self, waiting_for: str) -> None:
        self.disturb()
        self.waiting_for = waiting_for
        self.reason = f"waiting on {self.state.edges[0]}: {waiting_for}"

    def _take_back_start(
        self, transition: Transition, now: Situation, restriction: Restriction
    ) -> Sequence[float]:
        """Return the set points to those from before the start-up.

        Once switched on, a plant goes on starting by itself, so refusing increases would not stop it.
        """
        self._wait(f"the start-up is taken back while this alarm stands: {restriction.message}")
        self.state.under_way_s = self.state.settled_s = 0.0
        return self.operating_map.lowered_to(transition.edge.source, now.current)

    def _ramp(
        self, transition: Transition, now: Situation, restriction: Restriction | None
    ) -> Sequence[float]:
        """Move each set point one step toward its goal, unless an alarm or a permissive forbids it."""
        proposal = list(now.current)
        for (index, value, rate_per_s, _), unchanged in zip(
            transition.ramps, transition.unchanged, strict=True
        ):
            if not (unchanged and self.operating_map.is_same(index, proposal[index], value)):
                proposal[index] = approach(proposal[index], value, rate_per_s * now.step_s)
        if proposal == now.current:
            return now.current
        if transition.increases and restriction:
            self._wait(f"an increase is refused while this alarm stands: {restriction.message}")
        elif unmet := transition.permissives.unmet(now.trusted):
            self._wait(unmet)
        else:
            self.waiting_for = now.blocker
            return proposal
        return now.current

    def _follow_progress(
        self, transition: Transition, now: Situation, may_increase: bool, events: list[Event]
    ) -> None:
        """Time the present edge. Finish it once the plant has settled, or block it if it is overdue."""
        state = self.state
        if may_increase or not transition.increases:
            state.under_way_s += now.step_s
        if state.tally is not None:
            self._meter.add(state.tally, now.values, now.step_s)
        end = state.path[1]
        # A failed instrument cannot show the arrival, so a ramp is given the time that it usually takes.
        is_due = transition.only_ramps and state.under_way_s >= transition.edge.time
        bands, excused = self.operating_map.point(end).arrive, now.failed if is_due else ()
        outside = bands.unmet(now.values, excused)
        is_set = self.operating_map.is_set_to(end, now.current)
        at_end = is_set and not outside
        is_settling = at_end
        if is_set and (at_end or state.settled_s > 0):
            # Once the plant is within its bands, noise alone must not start the settling time again.
            self._smooth_readings(now)
            is_settling = at_end or not bands.unmet(state.smoothed, excused)
        state.settled_s = state.settled_s + now.step_s if is_settling else 0.0
        if (
            at_end
            and state.settled_s >= self.planned[0].settle_s
            and not self._still_ramping(transition, now)
        ):
            self._arrive(end, now, events)
        elif state.under_way_s > transition.time_limit_s:
            name = state.edges[0]
            cause = outside or "the set points did not get there"
            why = f"not done within {transition.time_limit_s:.0f} s: {cause}"
            state.failed_s.setdefault(name, []).append(now.time_s)
            self.set_blocks("failure", self.router.blocks["failure"] | {name: why})

    def _smooth_readings(self, now: Situation) -> None:
        """Filter the readings, from the cycle in which the plant entered the arrival bands."""
        state = self.state
        if state.settled_s == 0 or len(state.smoothed) != len(now.values):
            state.smoothed = list(now.values)
            return
        weight = now.step_s / (now.step_s + _SMOOTHING_S)
        state.smoothed = [
            old + weight * (new - old) for old, new in zip(state.smoothed, now.values, strict=True)
        ]

    def _still_ramping(self, transition: Transition, now: Situation) -> bool:
        """Whether a set point that the edge changes has yet to reach its exact value."""
        return any(
            not unchanged and now.current[index] != value
            for (index, value, *_), unchanged in zip(transition.ramps, transition.unchanged, strict=True)
        )

    def _arrive(self, end: str, now: Situation, events: list[Event]) -> None:
        """Finish the present edge: learn its measured cost, report the arrival, and plan again."""
        state = self.state
        if state.tally is not None:
            self.last_measured = (state.edges[0], self._meter.total(state.tally))
            if self._config.costs.learn:
                self.router.planner.learn(state.edges[0], **self.last_measured[1])
        state.failed_s.pop(state.edges[0], None)
        events.append(Event("arrival", end, f"arrived at {end}"))
        state.location, state.unfinished, self.reason = end, None, f"at {end}"
        self._adopt(None)
        self._replan(now, events)
