"""Turns facts into alarms by the consequence table, and finds the strongest consequence in force."""

from collections.abc import Collection, Iterable
from functools import cache
from typing import Annotated, Literal

from smr_edge.config.supervision import Level, Rule, SupervisionConfig
from smr_edge.core.decision import Alarm, Event
from smr_edge.core.findings import Fact
from smr_edge.core.state import Saved, Stateful
from smr_edge.supervision.alarm_list import SEVERAL, alarm_list, echoes
from smr_edge.supervision.alarm_record import CHATTER_RAISES, CHATTER_WINDOW_S, AlarmRecord
from smr_edge.supervision.corroboration import safe_side_note

_ECHO_LAG_S = 5.0  # a suppressed alarm may end this long after the one that suppresses it
# These come from readings, so they cannot be seen to clear while the readings are not coming in.
_MEASURED_KINDS = ("anomaly", "sensor_anomaly", "symptom", "margin_exceeded")


class Alarms(Stateful):
    """All alarm records, and what `summarise` derives from them."""

    records: Annotated[dict[str, AlarmRecord], Saved("records")]  # by the alarm's name

    def __init__(self, config: SupervisionConfig) -> None:
        self._rule_of = cache(config.rule)
        self.records = {}
        self._time_s = 0.0
        self.summarise()

    def after_restore(self) -> None:
        self.summarise()

    def rule(self, record: AlarmRecord) -> Rule:
        """The row of the consequence table that applies to an alarm."""
        return self._rule_of(record.kind, record.subject)

    def _level(self, record: AlarmRecord) -> Level:
        return record.level(self.rule(record))

    def discount(self, gap_s: float) -> None:
        """Keep a gap between cycles from counting toward the time after which an alarm clears."""
        for record in self.records.values():
            record.seen_s += gap_s

    def update(
        self,
        facts: Iterable[Fact],
        unread: Collection[str],
        time_s: float,
        step_s: float,
        events: list[Event],
        is_running: bool = True,
    ) -> None:
        """Raise, escalate and clear alarms by one cycle's facts, and append each change to `events`.

        `unread` names the channels whose device gave no fresh answer. No alarm lapses unless the plant
        `is_running`, so that a doubt about a start-up waits for a person.
        """
        self._time_s = time_s
        changed = False
        for fact in sorted(facts):  # so that a tie between two alarms does not depend on the stages' order
            changed |= self._note(fact, step_s, is_running)
        for name, record in list(self.records.items()):
            if unread and record.active and _needs(record, unread):
                record.seen_s = time_s
            changed |= self._end_timers(record, events)
            changed |= self._advance(record, events)
            if not (record.listed or record.waiting or record.raised_s):
                del self.records[name]
        if changed:
            self.summarise()

    def _note(self, fact: Fact, step_s: float, is_running: bool) -> bool:
        """Record that a fact holds now. Returns whether that changes the summary."""
        time_s = self._time_s
        name = f"{fact.kind}:{fact.subject}"
        record = self.records.get(name)
        if record is None:
            record = self.records[name] = AlarmRecord(fact.kind, fact.subject, fact.message, time_s, time_s)
        elif record.seen_s == time_s and record.active:  # a second source has stated the same fact
            return False
        changed = not (record.active or record.waiting)
        if changed:
            record.waiting, record.since_s, record.message = True, time_s, fact.message
        record.seen_s = time_s
        if not record.latched and (record.doubted, record.rests_on) != (fact.doubted, list(fact.rests_on)):
            record.doubted, record.rests_on, changed = fact.doubted, list(fact.rests_on), True
        if not record.doubted:
            record.doubted_s, record.lapsed = 0.0, False
        elif is_running and record.active:
            record.doubted_s += step_s
        escalation = self.rule(record).escalate
        if escalation and record.active:
            record.lasted_s += step_s
            is_large = escalation.at_size is not None and fact.size >= escalation.at_size
            record.large_s = record.large_s + step_s if is_large else 0.0
        return changed

    def _end_timers(self, record: AlarmRecord, events: list[Event]) -> bool:
        """End any shelving, bypass or chattering whose time is up. Returns whether one ended."""
        time_s, changed = self._time_s, False
        if record.shelved_until_s is not None and time_s >= record.shelved_until_s:
            record.shelved_until_s, changed = None, True
            self._annunciate_again(record, "its shelving has ended", events)
        if record.bypassed_until_s is not None and time_s >= record.bypassed_until_s:
            record.bypassed_until_s, changed = None, True
            if not self._annunciate_again(record, "its bypass has ended", events):
                events.append(self._event("cleared", record, "its bypass has ended, and the cause has gone"))
        if record.raised_s and time_s - record.raised_s[0] > CHATTER_WINDOW_S:
            del record.raised_s[0]
            if record.chattering and not record.raised_s:
                record.chattering, changed = False, True
                if not self._annunciate_again(record, "it has stopped chattering, and stands", events):
                    events.append(self._event("cleared", record, "it has stopped chattering, and is gone"))
        return changed

    def _annunciate_again(self, record: AlarmRecord, why: str, events: list[Event]) -> bool:
        """If the alarm is active, ask for a new acknowledgement. Returns whether it is active."""
        if record.active:
            record.acknowledged = False
            events.append(self._event("alarm", record, f"{record.message}; {why}"))
        return record.active

    def _advance(self, record: AlarmRecord, events: list[Event]) -> bool:
        """Raise, escalate or clear an alarm whose time has come. Returns whether it changed."""
        time_s = self._time_s
        if record.waiting:
            if record.seen_s < time_s:
                record.waiting = False
            elif time_s - record.since_s >= self.rule(record).delay_s:
                self._raise(record, events)
                return True
        elif record.active and not record.latched:
            rule = self.rule(record)
            if time_s - record.seen_s > rule.clear_s:
                self._clear(record, events)
                return True
            if cause := record.escalation_cause(rule):
                self._escalate(record, cause, events)
                return True
            if record.doubted_s and record.is_due_to_lapse(rule):
                record.lapsed, record.first_out = True, False
                why = (
                    f"the other instruments have spoken against it for {rule.lapses_s:g} s, so it only warns"
                )
                return self._annunciate_again(record, why, events)
        return False

    def _raise(self, record: AlarmRecord, events: list[Event]) -> None:
        """Make a waiting alarm active, and log it unless it is chattering."""
        rule = self.rule(record)
        record.latched = rule.consequence if rule.latch or rule.consequence == "shutdown" else None
        record.active, record.waiting = True, False
        record.raised_s = [*record.raised_s[1 - CHATTER_RAISES :], self._time_s]
        self._mark_first_out(record)
        if record.chattering and not record.latched:
            return
        record.acknowledged = False
        record.chattering = len(record.raised_s) >= CHATTER_RAISES and not record.latched
        note = "; it keeps coming and going, so further changes are not logged" if record.chattering else ""
        events.append(self._event("alarm", record, record.message + note))

    def _escalate(self, record: AlarmRecord, cause: str, events: list[Event]) -> None:
        """Give an alarm its rule's stronger consequence, and annunciate it again."""
        record.escalated, record.acknowledged, record.shelved_until_s = True, False, None
        record.message += f"; {cause}"
        if self._level(record) == Level.shutdown:
            record.latched = "shutdown"
            record.message += safe_side_note(record.rests_on) if record.rests_on else ""
        self._mark_first_out(record)
        events.append(self._event("alarm", record, record.message))

    def _mark_first_out(self, record: AlarmRecord) -> None:
        """First-out is the alarm that first asked for the strongest consequence now in force."""
        others = [other for other in self.records.values() if other.active and other is not record]
        record.first_out = self._level(record) > max(map(self._level, others), default=Level.warn)
        if record.first_out:
            for other in self.records.values():
                other.first_out = other is record

    def _clear(self, record: AlarmRecord, events: list[Event]) -> None:
        """Make an alarm inactive, and log it unless it is chattering."""
        if not record.chattering:
            record.shelved_until_s = None  # shelving must not hide the next failure
            events.append(self._cleared_event(record))
        record.active = record.escalated = record.lapsed = False
        record.lasted_s = record.large_s = record.doubted_s = 0.0
        # An echo that ends with its cause was never shown, so nobody has to acknowledge it.
        record.acknowledged |= any(
            echoes(record, cause, self.rule) and record.seen_s <= cause.seen_s + _ECHO_LAG_S
            for cause in self.records.values()
            if cause.active or not cause.acknowledged
        )

    def _cleared_event(self, record: AlarmRecord) -> Event:
        lasted_s = record.seen_s - record.since_s
        return self._event(
            "cleared", record, f"gone after {lasted_s:.0f} s; it was raised as: {record.message}"
        )

    def _event(self, kind: Literal["alarm", "cleared"], record: AlarmRecord, message: str) -> Event:
        priority = "high" if record.escalated else self.rule(record).priority
        return Event(
            kind, record.name, message, priority=priority, consequence=self._level(record).consequence
        )

    def summarise(self) -> None:
        """Derive the strongest consequence and the operator's list. Shelving changes no consequence."""
        records = sorted(self.records.values(), key=lambda record: record.since_s)
        acting = [record for record in records if record.active and self._level(record) > Level.warn]
        self.ruling = max(acting, key=self._level, default=None)  # the earliest of the strongest
        self.level = self._level(self.ruling) if self.ruling else Level.warn
        self.holding = any(self._level(record) == Level.hold for record in acting)
        self.stops_start = any(self.rule(record).stops_start for record in acting)
        self.latched = {record.name for record in records if record.latched}
        self.lapsed = {record.name for record in records if record.lapsed}
        self.discredited = tuple(
            sorted({record.rests_on[0] for record in records if record.lapsed and len(record.rests_on) == 1})
        )
        # The alarms that justify a shutdown if a run-back does not clear them.
        self.fallback_causes = [
            record
            for record in acting
            if self._level(record) >= Level.hold and not record.doubted and record.kind != "hold_expired"
        ]
        self.shown: tuple[Alarm, ...] = alarm_list(records, self.rule)

    def named(self, name: str) -> list[AlarmRecord]:
        """The listed alarms that a name selects: one, all of a kind ("kind:several"), or all ("")."""
        return [
            record
            for record in self.records.values()
            if name in ("", record.name, f"{record.kind}:{SEVERAL}") and record.listed
        ]

    def reset(self, events: list[Event]) -> list[str]:
        """Clear the latches. If a latched cause is still there, clear nothing and return the names."""
        latched = [record for record in self.records.values() if record.latched]
        standing = [record.name for record in latched if record.seen_s == self._time_s]
        if not standing:
            for record in latched:
                self._clear(record, events)
                record.acknowledged, record.latched, record.first_out = True, None, False
            self.summarise()
        return standing


def _needs(record: AlarmRecord, unread: Collection[str]) -> bool:
    """Whether one of the unread channels is needed to tell that this alarm's cause has gone."""
    if record.rests_on:
        return any(name in unread for name in record.rests_on)
    return record.kind in _MEASURED_KINDS
