"""The alarm list as the operator sees it, the most urgent first.

An alarm that only repeats another (an *echo*) is hidden, and many alarms of one kind are shown as one.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from smr_edge.config.supervision import Rule
from smr_edge.core.decision import Alarm
from smr_edge.supervision.alarm_record import AlarmRecord

SEVERAL = "several"  # the subject of many alarms that are shown as one
_MOST_OF_A_KIND = 3  # more are shown as one
_ECHO_LEAD_S = 1.0  # an echo may be noticed a moment before its cause
_RANK = {"high": 0, "medium": 1, "low": 2}

RuleOf = Callable[[AlarmRecord], Rule]


def echoes(record: AlarmRecord, cause: AlarmRecord, rule_of: RuleOf) -> bool:
    """Whether `cause` suppresses `record`.

    It does if its rule lists that kind, and `record` began with it or later and has no stronger consequence.
    """
    if record.kind not in rule_of(cause).suppresses:
        return False
    is_later = record.since_s >= cause.since_s - _ECHO_LEAD_S
    return is_later and record.level(rule_of(record)) <= cause.level(rule_of(cause))


def alarm_list(records: Sequence[AlarmRecord], rule_of: RuleOf) -> tuple[Alarm, ...]:
    """Build the operator's list from `records`, which are in the order in which they began."""
    causes = [record for record in records if record.active]
    listed = [
        record
        for record in records
        if record.listed and not any(echoes(record, cause, rule_of) for cause in causes)
    ]
    alarms = _grouped(listed, rule_of)
    return tuple(sorted(alarms, key=_urgency))


def _urgency(alarm: Alarm) -> tuple[bool, bool, int]:
    """The sort key: first-out, then active before cleared, then by priority."""
    return not alarm.first_out, not alarm.active, _RANK[alarm.priority]


def _grouped(listed: Sequence[AlarmRecord], rule_of: RuleOf) -> Iterator[Alarm]:
    """One row for each record, except that many records of one kind share a row."""
    groups = defaultdict(list)
    for record in listed:
        if record.bypassed_until_s is None:  # a bypassed alarm always gets its own row
            groups[record.kind, record.active].append(record)
    for record in listed:
        group = groups[record.kind, record.active]
        if len(group) <= _MOST_OF_A_KIND or record.bypassed_until_s is not None:
            yield _alarm(record.name, record.message, [record], rule_of)
        elif record is group[0]:
            message = f"{len(group)} alarms: {', '.join(member.subject for member in group)}"
            yield _alarm(f"{record.kind}:{SEVERAL}", message, group, rule_of)


def _alarm(name: str, message: str, group: Sequence[AlarmRecord], rule_of: RuleOf) -> Alarm:
    """The row that shows one record, or a group of them."""
    first, alone = group[0], len(group) == 1
    return Alarm(
        name=name,
        priority=min((rule_of(record).priority for record in group), key=_RANK.__getitem__),
        message=message,
        since_s=first.since_s,
        active=first.active,
        acknowledged=all(record.acknowledged for record in group),
        shelved_until_s=min(record.shelved_until_s or 0.0 for record in group) or None,
        first_out=any(record.first_out for record in group),
        consequence=max(record.level(rule_of(record)) for record in group).consequence,
        bypassed_until_s=first.bypassed_until_s,
        may_bypass=alone and first.may_bypass(rule_of(first)),
        chattering=any(record.chattering for record in group),
        rests_on=tuple(first.rests_on) if alone else (),
    )
