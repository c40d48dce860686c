"""Finds an incident in a journal, and tells it in words."""

import math
from dataclasses import dataclass

from smr_edge.config.supervision import SupervisionConfig
from smr_edge.core.decision import FALLBACKS
from smr_edge.core.errors import InputError
from smr_edge.journal.reader import LoggedEvent, Reader
from smr_edge.journal.times import utc

LEAD_IN_S = 300.0
_NEAR_S = 3600.0  # a fallback this near is what the user is asking about
_SEARCH_S = 7 * 86400.0
_LONGEST_RECOVERY_S = 86400.0


@dataclass(frozen=True)
class Incident:
    start: LoggedEvent  # the first fallback; or, with none near, an alarm or a request
    ended: LoggedEvent | None  # the return to normal control
    recovered: LoggedEvent | None  # the steady state after that
    events: list[LoggedEvent]
    rules: SupervisionConfig

    @property
    def from_s(self) -> float:
        return min([self.start.time_s, *(alarm.time_s for alarm in self.causes)]) - LEAD_IN_S

    @property
    def to_s(self) -> float:
        return (self.recovered or self.events[-1]).time_s + LEAD_IN_S

    @property
    def causes(self) -> list[LoggedEvent]:
        """The alarms that stood at the start, earliest first. Mere warnings come last."""
        standing: dict[str, LoggedEvent] = {}
        for event in self.events:
            if event.time_s <= self.start.time_s and event.kind == "alarm":
                standing[event.subject] = event
            elif event.time_s <= self.start.time_s and event.kind == "cleared":
                standing.pop(event.subject, None)
        return sorted(standing.values(), key=lambda alarm: self._consequence(alarm.subject) == "warn")

    def _consequence(self, alarm: str) -> str:
        kind, _, subject = alarm.partition(":")
        return self.rules.rule(kind, subject).consequence

    def summary(self) -> list[tuple[str, str]]:
        start = self.start
        lines = [("What", f"{start.subject}: {start.message}"), ("When", _when(start))]
        if self.causes:
            first = self.causes[0]
            lines.append(("First out", f"{first.subject}: {first.message}, at {_when(first)}"))
        if start.kind == "state":
            lines += [("Rule", self._rule_behind(step)) for step in self.steps]
            lines.append(("Recovery", self._recovery()))
        return [*lines, ("Configuration and models", start.setup)]

    @property
    def steps(self) -> list[LoggedEvent]:
        """Each fallback in turn, such as a hold and the run-back that followed it."""
        end_s = self.ended.time_s if self.ended else math.inf
        later = [event for event in self.events if self.start.time_s < event.time_s < end_s]
        return [self.start, *(event for event in later if event.kind == "state")]

    def _rule_behind(self, state: LoggedEvent) -> str:
        kind, colon, subject = state.message.partition(": ")[0].partition(":")
        after = f"{state.subject} at +{state.time_s - self.start.time_s:.0f} s"
        if not (colon and kind.isidentifier()):
            return f"{after}: {state.message}"
        rule = self.rules.rule(kind, subject)
        return f"{after}: `{kind}:{subject}` has the consequence {rule.consequence} after {rule.delay_s:g} s"

    def _recovery(self) -> str:
        if self.ended is None:
            return "none is recorded"
        words = f"normal control resumed after {self.ended.time_s - self.start.time_s:.0f} s"
        if self.recovered:
            words += (
                f"; steady, {self.recovered.message}, after {self.recovered.time_s - self.start.time_s:.0f} s"
            )
        return words


def _when(event: LoggedEvent) -> str:
    return f"{utc(event.unix_s)} ({event.time_s:.1f} s)"


def _episodes(events: list[LoggedEvent]) -> list[tuple[LoggedEvent, LoggedEvent | None]]:
    episodes: list[tuple[LoggedEvent, LoggedEvent | None]] = []
    for event in events:
        open_episode = bool(episodes) and episodes[-1][1] is None
        if event.kind == "state" and event.subject in FALLBACKS and not open_episode:
            episodes.append((event, None))
        elif event.kind == "state" and event.subject not in FALLBACKS and open_episode:
            episodes[-1] = (episodes[-1][0], event)
    return episodes


def find_incident(reader: Reader, at_s: float | None) -> Incident:
    """The incident nearest to `at_s`, or the latest."""
    events = reader.events(last=50_000) if at_s is None else reader.events(at_s - _SEARCH_S, at_s + _SEARCH_S)
    episodes = _episodes(events)
    others = [(event, event) for event in events if event.kind in ("alarm", "request")]
    if not (episodes or others):
        raise InputError("the journal has no hold, run-back, shutdown, alarm or request near that time")
    near_s = (episodes or others)[-1][0].time_s if at_s is None else at_s

    def distance_s(episode: tuple[LoggedEvent, LoggedEvent | None]) -> float:
        return max(episode[0].time_s - near_s, near_s - (episode[1].time_s if episode[1] else math.inf), 0)

    near = [episode for episode in episodes if distance_s(episode) <= _NEAR_S]
    start, ended = min(near or [*episodes, *others], key=distance_s)
    until_s = (ended or start).time_s + _LONGEST_RECOVERY_S
    later = [event for event in events if ended and ended.time_s <= event.time_s <= until_s]
    recovered = next((event for event in later if (event.kind, event.subject) == ("state", "steady")), None)
    until_s = recovered.time_s if recovered else until_s
    rules = SupervisionConfig.model_validate(reader.setup(start.setup).document.get("supervision", {}))
    return Incident(start, ended, recovered, [event for event in events if event.time_s <= until_s], rules)
