"""Facts become alarms, after ISA-18.2: delay, latch, acknowledge, shelve, suppress, first-out."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from smr_edge.config.supervision import Level, Rule, SupervisionConfig
from smr_edge.core.decision import Alarm, Event
from smr_edge.core.findings import Fact

_MOST_OF_A_KIND = 3  # more are shown as one
_ECHO_LEAD_S = 1.0  # an echo may be noticed a moment before its cause
_ECHO_LAG_S = 5.0  # and fade a little after it
SEVERAL = "several"  # the subject of many alarms shown as one
_RANK = {"high": 0, "medium": 1, "low": 2}


@dataclass
class Record:
    kind: str
    subject: str
    message: str
    since_s: float
    seen_s: float
    active: bool = False
    acknowledged: bool = True  # until it is raised, there is nothing to acknowledge
    waiting: bool = True  # out its delay
    first_out: bool = False
    latched: str | None = None  # its consequence, kept here so that no change of the table can release it
    shelved_until_s: float | None = None


class Alarms:
    def __init__(self, config: SupervisionConfig) -> None:
        self._rule_of = cache(config.rule)
        self.records: dict[str, Record] = {}
        self.level = Level.warn
        self.cause = ""  # the earliest alarm at that level
        self.holding = False  # some alarm asks for exactly a hold
        self.shown: tuple[Alarm, ...] = ()
        self._time_s = 0.0

    def _rule(self, record: Record) -> Rule:
        return self._rule_of(record.kind, record.subject)

    def _level(self, record: Record) -> Level:
        return Level[record.latched or self._rule(record).consequence]

    def discount(self, gap_s: float) -> None:
        """Time in which nothing was watched does not count toward clearing."""
        for record in self.records.values():
            record.seen_s += gap_s

    def update(self, facts: Iterable[Fact], time_s: float, events: list[Event]) -> None:
        self._time_s = time_s
        changed = False
        for kind, subject, message, *_ in facts:
            record = self.records.get(f"{kind}:{subject}")
            if record is None:
                self.records[f"{kind}:{subject}"] = Record(kind, subject, message, time_s, time_s)
            else:
                record.seen_s = time_s
                if not (record.active or record.waiting):
                    record.waiting, record.since_s, record.message = True, time_s, message
                    changed = True
        for name, record in list(self.records.items()):
            changed |= self._advance(name, record, events)
            if record.acknowledged and not (record.active or record.waiting or record.shelved_until_s):
                del self.records[name]
        if changed:
            self.summarise()

    def _advance(self, name: str, record: Record, events: list[Event]) -> bool:
        time_s = self._time_s
        if record.shelved_until_s is not None and time_s >= record.shelved_until_s:
            record.shelved_until_s = None
            self.summarise()
        if record.waiting:
            if record.seen_s < time_s:
                record.waiting = False
            elif time_s - record.since_s >= self._rule(record).delay_s:
                rule = self._rule(record)
                record.latched = rule.consequence if rule.latch or rule.consequence == "shutdown" else None
                record.first_out = rule.consequence != "warn" and not any(
                    other.active and other.first_out for other in self.records.values()
                )
                record.active, record.waiting, record.acknowledged = True, False, False
                events.append(Event("alarm", name, record.message))
                return True
        elif record.active and time_s - record.seen_s > self._rule(record).clear_s and not record.latched:
            record.active = False
            # An echo that ends with its cause was never shown, so nobody has to acknowledge it.
            record.acknowledged |= any(
                self._echoes(record, cause) and record.seen_s <= cause.seen_s + _ECHO_LAG_S
                for cause in self.records.values()
                if cause.active or not cause.acknowledged
            )
            events.append(Event("cleared", name, record.message))
            return True
        return False

    def summarise(self) -> None:
        """Derive the ruling consequence and the operator's list. Shelving hides nothing from the first."""
        records = sorted(self.records.items(), key=lambda item: item[1].since_s)
        self.level, self.cause, self.holding = Level.warn, "", False
        for name, record in records:
            if record.active:
                level = self._level(record)
                if level > self.level:
                    self.level, self.cause = level, f"{name}: {record.message}"
                self.holding |= level == Level.hold
        listed = [
            (name, record)
            for name, record in records
            if (record.active or not record.acknowledged)
            and not any(cause.active and self._echoes(record, cause) for _, cause in records)
        ]
        self.shown = tuple(sorted(self._grouped(listed), key=lambda a: (not a.active, _RANK[a.priority])))

    def _echoes(self, record: Record, cause: Record) -> bool:
        if record.kind not in self._rule(cause).suppresses:
            return False
        return record.since_s >= cause.since_s - _ECHO_LEAD_S and self._level(record) <= self._level(cause)

    def _grouped(self, listed: list[tuple[str, Record]]) -> Iterable[Alarm]:
        counts = Counter((record.kind, record.active) for _, record in listed)
        for name, record in listed:
            count = counts[record.kind, record.active]
            if 0 < count <= _MOST_OF_A_KIND:
                yield self._alarm(name, record.message, [record])
            elif count:
                group = [r for _, r in listed if (r.kind, r.active) == (record.kind, record.active)]
                counts[record.kind, record.active] = 0
                message = f"{count} alarms: {', '.join(member.subject for member in group)}"
                yield self._alarm(f"{record.kind}:{SEVERAL}", message, group)

    def _alarm(self, name: str, message: str, group: list[Record]) -> Alarm:
        rules = [self._rule(record) for record in group]
        return Alarm(
            name,
            min((rule.priority for rule in rules), key=_RANK.__getitem__),
            message,
            group[0].since_s,
            group[0].active,
            all(record.acknowledged for record in group),
            min(record.shelved_until_s or 0.0 for record in group) or None,
            any(record.first_out for record in group),
            max(map(self._level, group)).name,
        )

    def named(self, name: str) -> list[Record]:
        """One alarm, all of a kind ("kind:several"), or all of them (no name)."""
        return [
            record
            for key, record in self.records.items()
            if name in ("", key, f"{record.kind}:{SEVERAL}")
            and (record.active or record.shelved_until_s or not record.acknowledged)
        ]

    def reset(self, events: list[Event]) -> list[str]:
        """Clear the latches. If a latched cause is still there, clear nothing and return the names."""
        latched = {name: r for name, r in self.records.items() if r.latched}
        standing = [name for name, record in latched.items() if record.seen_s == self._time_s]
        if not standing:
            for name, record in latched.items():
                record.active, record.acknowledged, record.latched = False, True, None
                events.append(Event("cleared", name, record.message))
            self.summarise()
        return standing
