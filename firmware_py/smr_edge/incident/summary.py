"""An incident in words. `smr incident` prints these lines, and the report opens with the same."""

from collections.abc import Iterator

import numpy as np

from smr_edge.core.frame import Quality
from smr_edge.incident.finding import FallbackChange, Incident
from smr_edge.incident.frames import Frames
from smr_edge.journal.reader import LoggedEvent, Reader
from smr_edge.journal.times import utc

Line = tuple[str, str]  # a topic, and what is said of it

_MOST_LISTED = 8
_LEAST_DISTRUST_S = 2.0  # in all; a few rejected samples are not worth a line


def summarise(reader: Reader, incident: Incident, frames: Frames | None) -> list[Line]:
    """What happened and when, its cause, what was done about it, and what the record lacks."""
    main, step = incident.main, incident.main_step
    what = _action(step) if step else f"{main.kind} {main.subject}"
    lines = [("What", f"{what}: {main.message}"), ("When", _when(main))]
    if first := incident.first_out:
        lines.append(("First out", f"{first.subject}: {first.message}, at {_when(first)}"))
    if others := [alarm.subject for alarm in incident.standing if alarm not in (first, main)]:
        lines.append(("Also standing", _listed(others)))
    if later := _later_alarms(incident):
        lines.append(("Later alarms", _listed(later)))
    lines += [("Rule", _rule_behind(each, main)) for each in incident.steps]
    if frames:
        lines += _achieved(incident, frames) if step else ()
        lines += [*_distrusted_sensors(incident, frames), *_estimated_margins(frames)]
    for outage in reader.outages(incident.from_s, incident.to_s):
        length_s = outage.to_s - outage.from_s
        lines.append(
            ("Outage", f"the controller did not run for {length_s:.0f} s from {utc(outage.from_unix_s)}")
        )
    if step:
        lines.append(("Recovery", _recovery(incident)))
    return [*lines, ("Configuration and models", main.setup)]


def _when(event: LoggedEvent) -> str:
    return f"{utc(event.unix_s)} ({event.time_s:.1f} s)"


def _offset(time_s: float, main: LoggedEvent) -> str:
    return f"{time_s - main.time_s:+.0f} s"


def _listed(items: list[str]) -> str:
    more = f", and {len(items) - _MOST_LISTED} more" if len(items) > _MOST_LISTED else ""
    return ", ".join(items[:_MOST_LISTED]) + more


def _action(step: FallbackChange) -> str:
    return f"{step.event.subject} advised (nothing was written)" if step.advised else step.event.subject


def _later_alarms(incident: Incident) -> list[str]:
    """The alarms that first came after the main event, before control returned to normal."""
    main, standing = incident.main, {alarm.subject for alarm in incident.standing}
    until_s = incident.ended.time_s if incident.ended else incident.to_s
    first_raised_s: dict[str, float] = {}
    for event in incident.events:
        if event.kind == "alarm" and main.time_s < event.time_s <= until_s and event.subject not in standing:
            first_raised_s.setdefault(event.subject, event.time_s)
    return [f"{name} at {_offset(time_s, main)}" for name, time_s in first_raised_s.items()]


def _rule_behind(step: FallbackChange, main: LoggedEvent) -> str:
    state, cause = step.event, step.cause
    lead = f"{_action(step)} at {_offset(state.time_s, main)}"
    if cause is None:
        return f"{lead}: {state.message}"
    at_first = cause.consequence or state.subject
    if at_first == state.subject:
        return f"{lead}: `{cause.subject}` has the consequence {state.subject}"
    waited_s = state.time_s - cause.time_s
    return f"{lead}: `{cause.subject}` went from {at_first} to {state.subject} after {waited_s:.0f} s"


def _achieved(incident: Incident, frames: Frames) -> Iterator[Line]:
    """How the set points that the plant follows had changed when the fallback or the frames ended."""
    main = incident.main
    until_s = incident.ended.time_s if incident.ended else np.inf
    rows = np.flatnonzero((frames.times_s >= main.time_s) & (frames.times_s < until_s))
    if not (len(rows) and frames.setpoints):
        return
    changes, unread = [], []
    for name, values in zip(frames.setpoints, frames.read_back[rows].T, strict=True):
        known = values[np.isfinite(values)]
        if not np.isfinite(values[-1]):
            unread.append(name)
        elif known[0] != known[-1]:
            changes.append(f"{name} went from {known[0]:.4g} to {known[-1]:.4g}")
    if unread:
        changes.append(f"there was no read-back of {_listed(unread)}")
    words = "; ".join(changes) or "the plant's set points had not changed"
    yield "Read back", f"by {_offset(frames.times_s[rows[-1]], main)}, {words}"


def _distrusted_sensors(incident: Incident, frames: Frames) -> Iterator[Line]:
    """Each sensor that failed or was set aside. Readings that a lost link kept away are left out."""
    distrusted = (frames.quality >= Quality.BAD) | frames.set_aside
    for column in np.flatnonzero(distrusted.any(axis=0))[:_MOST_LISTED]:
        rows = distrusted[:, column]
        times_s, qualities = frames.times_s[rows], frames.quality[rows, column]
        if len(times_s) < 2:
            continue
        total_s = len(times_s) * np.median(np.diff(frames.times_s))
        if total_s <= _LEAST_DISTRUST_S:
            continue
        words = f"{frames.channels[column]} was {'set aside' if frames.set_aside[:, column].any() else 'bad'}"
        words += f" between {_offset(times_s[0], incident.main)} and {_offset(times_s[-1], incident.main)}"
        spells = np.count_nonzero(np.diff(rows.astype(int), prepend=0) == 1)
        if spells > 1:
            words += f", in {spells} spells of {total_s:.0f} s in all"
        if Quality.VIRTUAL in qualities:
            words += "; an estimate stood in for it"
        yield "Sensor", words


def _estimated_margins(frames: Frames) -> Iterator[Line]:
    inputs_of: dict[str, set[str]] = {}
    for margins in frames.margins:
        for margin in margins:
            if margin.estimated_from:
                inputs_of.setdefault(margin.name, set()).update(margin.estimated_from)
    for name, inputs in inputs_of.items():
        yield "Margin", f"{name} was computed from an estimate of {', '.join(sorted(inputs))}, not a reading"


def _recovery(incident: Incident) -> str:
    main, ended, recovered = incident.main, incident.ended, incident.recovered
    if ended is None:
        return "none is recorded"
    what = "the advice was withdrawn" if incident.steps[-1].advised else "normal control resumed"
    words = f"{what} after {ended.time_s - main.time_s:.0f} s"
    if recovered:
        words += f"; steady, {recovered.message}, after {recovered.time_s - main.time_s:.0f} s"
    return words
