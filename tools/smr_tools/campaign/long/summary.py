"""The figures of a long campaign, from the days that are done."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from smr_edge.core.text import aligned, counted
from smr_tools.campaign.long.days import AlarmCause, DayResult, StopKind

Plants = Mapping[int, Sequence[DayResult]]  # the days of each seed

_STOPS: dict[StopKind, str] = {
    "shutdown": "shutdowns of a healthy plant",
    "precaution": "shutdowns in which one failed instrument could not be told from an accident",
    "trip": "trips",
    "model failed": "plants whose model failed",
}
_RULES = {
    "start": "plants with a start that nobody asked for",
    "set points": "plants with a set point outside its limits",
    "limits": "plants that passed a limit of the model",
}
_LEAST_SHOWN_SHARE = 0.0001  # of the demand: a smaller shortfall is not listed


def has_failed(days: Sequence[DayResult]) -> bool:
    return any(day.stop not in (None, "precaution") or day.broken_rules for day in days)


def _delivered_share(days: Sequence[DayResult]) -> str:
    demanded, short = sum(day.demanded for day in days), sum(sum(day.shortfalls.values()) for day in days)
    return f"{100 * max(1 - short / demanded, 0):.2f} %" if demanded else "-"


def _alarms(days: Iterable[DayResult], cause: AlarmCause) -> Counter[str]:
    return sum((Counter(day.alarms.get(cause, {})) for day in days), Counter[str]())


def _table(plants: Plants) -> str:
    rows: list[Sequence[object]] = [
        ("plant", "days", "delivered", "failed instruments", "false events", "end")
    ]
    for seed, days in plants.items():
        end = next((f"{day.stop} on day {day.day}" for day in days if day.stop), "running" if days else "-")
        failures = sum(len(day.failures) for day in days)
        rows.append((seed, len(days), _delivered_share(days), failures, _alarms(days, "none").total(), end))
    return aligned(rows)


def _energy(days: Sequence[DayResult], unit: str) -> Iterator[str]:
    demanded = sum(day.demanded for day in days)
    yield f"demanded output delivered: {_delivered_share(days)} of {demanded:,.0f} {unit}"
    if not demanded:
        return
    shortfalls: dict[str, float] = {}
    for cause, amount in (pair for day in days for pair in day.shortfalls.items()):
        shortfalls[cause] = shortfalls.get(cause, 0.0) + amount
    for cause, amount in sorted(shortfalls.items(), key=lambda pair: -pair[1]):
        if amount > _LEAST_SHOWN_SHARE * demanded:
            yield f"  {100 * amount / demanded:.2f} % short: {cause}"
    yield f"  {100 * sum(day.surplus for day in days) / demanded:.2f} % more was delivered at other times"


def _stops(plants: Plants) -> Iterator[str]:
    for kind, words in _STOPS.items():
        stops = [(seed, day) for seed, days in plants.items() for day in days if day.stop == kind]
        if stops or kind != "model failed":
            yield f"{words}: {len(stops)}"
        yield from (f"    plant {seed}, day {day.day}: {day.stop_detail}" for seed, day in stops)
    for rule, words in _RULES.items():
        # A rule that was broken stays so, and its first day tells the most.
        broken = {
            seed: day.broken_rules[rule]
            for seed, days in plants.items()
            for day in reversed(days)
            if rule in day.broken_rules
        }
        yield f"{words}: {len(broken)}"
        yield from (f"    plant {seed}: {detail}" for seed, detail in broken.items())


def _false_events(days: Sequence[DayResult]) -> Iterator[str]:
    sound_h, running_h = sum(day.sound_h for day in days), sum(day.running_h for day in days)
    groups: list[tuple[AlarmCause, str, str]] = [
        ("none", "false events", f"{sound_h:,.0f} closed-loop hours with no failed instrument"),
        (
            "unattributed",
            "alarms that name no failed instrument",
            f"{running_h - sound_h:,.0f} hours with one",
        ),
    ]
    for cause, words, hours in groups:
        counts = _alarms(days, cause)
        yield f"{words}: {counts.total()} in {hours}"
        yield from (f"    {name}: {count}" for name, count in counts.most_common())
    yield f"alarms that name a failed instrument: {_alarms(days, 'instrument').total()}"
    yield f"alarms of a link fault or a restart: {_alarms(days, 'outage').total()}"


def long_summary(plants: Plants, unit: str) -> Iterator[str]:
    """A table with a row for each plant, and then the totals. `unit` is that of the output times hours."""
    days = [day for each in plants.values() for day in each]
    injected = (
        counted(sum(len(day.failures) for day in days), "failed instrument"),
        counted(sum(day.link_faults for day in days), "link fault"),
        counted(sum(day.restarts for day in days), "restart"),
    )
    yield _table(plants) + "\n"
    running_h = sum(day.running_h for day in days)
    yield f"{counted(len(days), 'plant day')}, {running_h:,.0f} hours in closed loop; {', '.join(injected)}"
    yield from _energy(days, unit)
    yield from _stops(plants)
    yield from _false_events(days)
