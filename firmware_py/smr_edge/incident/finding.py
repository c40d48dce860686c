"""Finds an incident among a journal's events.

A fallback is a hold, a run-back or a shutdown. An incident is a series of fallbacks, and it is named after
the strongest: a hold that was followed by a shutdown is an incident of shutdown.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from smr_edge.core.decision import FALLBACKS
from smr_edge.core.errors import InputError
from smr_edge.journal.reader import LoggedEvent, Reader

CONTEXT_S = 300.0  # how much is shown before and after

_NEAR_S = 3600.0  # a fallback this near to the given time is what the user is asking about
_SEARCH_S = 7 * 86400.0  # events are searched this far before and after the given time
_MOST_EVENTS = 50_000  # searched for the latest incident
_LONGEST_RECOVERY_S = 86400.0  # a steady state that comes later is no longer part of the incident


class FallbackChange(NamedTuple):
    """The controller entered a fallback, or began or ceased to carry one out."""

    event: LoggedEvent
    advised: bool  # no set point was being written
    cause: LoggedEvent | None  # when the alarm behind it was raised; None for a requested hold


@dataclass(frozen=True)
class Incident:
    """What the events say of one incident. With no fallback near, it is one alarm or request."""

    main: LoggedEvent  # the strongest fallback, or else that alarm or request
    steps: list[FallbackChange]  # every fallback in turn, `main` among them
    standing: list[LoggedEvent]  # the alarms that stood at `main`, as they were raised, earliest first
    ended: LoggedEvent | None  # the return to normal control
    recovered: LoggedEvent | None  # the steady state after that
    events: list[LoggedEvent]  # from `from_s` to the recovery

    @property
    def main_step(self) -> FallbackChange | None:
        return next((step for step in self.steps if step.event == self.main), None)

    @property
    def first_out(self) -> LoggedEvent | None:
        """The alarm that brought about the strongest fallback. A mere warning never does."""
        return self.main_step.cause if self.main_step else None

    @property
    def from_s(self) -> float:
        return _beginning_s(self.main, self.steps)

    @property
    def to_s(self) -> float:
        return (self.recovered or self.events[-1]).time_s + CONTEXT_S


def find_incident(reader: Reader, at_s: float | None) -> Incident:
    """The incident nearest to the controller's time `at_s`, or the latest."""
    if at_s is None:
        events = reader.events(last=_MOST_EVENTS)
    else:
        events = reader.events(at_s - _SEARCH_S, at_s + _SEARCH_S)
    states = [event for event in events if event.kind == "state"]
    main = _main_event(states, events, at_s)
    fallbacks, ended, recovered = _course_of(main, states) if main.kind == "state" else ([], None, None)
    steps = [
        FallbackChange(event, _was_advised(reader, event), _cause_of(event, events)) for event in fallbacks
    ]
    until_s = recovered.time_s if recovered else (ended or main).time_s + _LONGEST_RECOVERY_S
    from_s = _beginning_s(main, steps)
    shown = [event for event in events if from_s <= event.time_s <= until_s]
    return Incident(main, steps, _standing_at(main, events), ended, recovered, shown)


def _beginning_s(main: LoggedEvent, steps: list[FallbackChange]) -> float:
    return min([main.time_s, *((step.cause or step.event).time_s for step in steps)]) - CONTEXT_S


def _strength(state: LoggedEvent) -> int:
    """0 for normal control, and 1 to 3 for hold, run-back and shutdown."""
    return FALLBACKS.index(state.subject) + 1 if state.subject in FALLBACKS else 0


def _escalations(states: list[LoggedEvent]) -> list[list[tuple[LoggedEvent, float]]]:
    """Each series of ever stronger fallbacks. Each fallback comes with its end time, or infinity."""
    runs: list[list[tuple[LoggedEvent, float]]] = []
    strength, rising = 0, False
    for state in states:
        new_strength = _strength(state)
        if new_strength == strength:
            continue
        if runs:
            latest, latest_end_s = runs[-1][-1]
            if math.isinf(latest_end_s):
                runs[-1][-1] = (latest, state.time_s)
        is_stronger = new_strength > strength
        if is_stronger and rising:
            runs[-1].append((state, math.inf))
        elif is_stronger:
            runs.append([(state, math.inf)])
        strength, rising = new_strength, is_stronger
    return runs


def _main_event(states: list[LoggedEvent], events: list[LoggedEvent], at_s: float | None) -> LoggedEvent:
    """The strongest fallback near `at_s`, or else the nearest fallback, alarm or request.

    Without a time, it is the strongest of the latest series of fallbacks, or else the latest alarm or
    request.
    """
    runs = _escalations(states)
    others = [event for event in events if event.kind in ("alarm", "request")]
    if not (runs or others):
        raise InputError("the journal has no hold, run-back, shutdown, alarm or request near that time")
    if at_s is None:
        return runs[-1][-1][0] if runs else others[-1]

    def distance_s(fallback: tuple[LoggedEvent, float]) -> float:
        event, until_s = fallback
        return max(event.time_s - at_s, at_s - until_s, 0.0)

    if runs:
        nearest_run = min(runs, key=lambda run: min(map(distance_s, run)))
        if near := [fallback for fallback in nearest_run if distance_s(fallback) <= _NEAR_S]:
            return near[-1][0]
    candidates = [*(fallback for run in runs for fallback in run), *((one, one.time_s) for one in others)]
    return min(candidates, key=distance_s)[0]


def _course_of(
    main: LoggedEvent, states: list[LoggedEvent]
) -> tuple[list[LoggedEvent], LoggedEvent | None, LoggedEvent | None]:
    """The unbroken series of fallbacks around `main`, the state that ended it, and the next steady one."""
    first = last = states.index(main)
    while first > 0 and _strength(states[first - 1]):
        first -= 1
    while last + 1 < len(states) and _strength(states[last + 1]):
        last += 1
    later = states[last + 1 :]
    if not later:
        return states[first:], None, None
    soon = (state for state in later if state.time_s <= later[0].time_s + _LONGEST_RECOVERY_S)
    return states[first : last + 1], later[0], next((one for one in soon if one.subject == "steady"), None)


def _standing_at(moment: LoggedEvent, events: list[LoggedEvent]) -> list[LoggedEvent]:
    """The alarms that had been raised and not yet cleared at the time of an event."""
    standing: dict[str, LoggedEvent] = {}
    for event in events:
        if event.time_s > moment.time_s:
            break
        if event.kind == "alarm":  # it is logged again when it escalates or comes off the shelf
            standing.setdefault(event.subject, event)
        elif event.kind == "cleared":
            standing.pop(event.subject, None)
    return list(standing.values())


def _cause_of(state: LoggedEvent, events: list[LoggedEvent]) -> LoggedEvent | None:
    """The alarm that caused a change of state, or None if no alarm did."""
    for alarm in _standing_at(state, events):
        if "cause" in state.details:
            if alarm.subject == state.cause:
                return alarm
        elif state.message.startswith(f"{alarm.subject}: "):  # how release 0.2.0 stored the cause
            return alarm
    return None


def _was_advised(reader: Reader, state: LoggedEvent) -> bool:
    if "advised" in state.details:
        return state.advised
    # Release 0.2.0 did not mark its events. The frame says it exactly, if that is still kept.
    for block in reader.blocks(state.time_s, state.time_s):
        _, cycles = reader.load(block) or (None, ())
        for cycle in cycles:
            if cycle.frame.time_s >= state.time_s:
                return cycle.outline["authority"] == "advisory"
    changes = reader.events(to_s=state.time_s, last=1, kinds=("authority",))
    return not changes or changes[0].subject == "advisory"
