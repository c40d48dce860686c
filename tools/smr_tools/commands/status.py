from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from smr_edge.core.errors import OperationError
from smr_tools.commands._remote import remote

if TYPE_CHECKING:
    from smr_edge.api.client import Client

Lines = Iterator[tuple[str, str]]  # each is a label and its text

# The condition is debounced, so for a while it may be one that the classifier no longer believes.
_LEAST_CONFIDENCE = 0.5
_ROLES = {"active": "active", "standby": "the standby", "lost": "LOST"}


@remote
def command(
    client: "Client",
    channels: Annotated[bool, typer.Option("--channels", help="List the good readings too.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print what GET /api/status gives.")] = False,
) -> None:
    """Show what a running controller is doing, and why."""
    import json

    status = client.status()
    if as_json:
        print(json.dumps(status, indent=1))
    else:
        lines = (*_summary(status), *_margins(status), *_alarms(status), *_readings(status, channels))
        for label, text in lines:
            print(f"{label:<10} {text}")
    if status["cycle"] and not status["scanning"]:
        raise OperationError("the controller answers, but its scan has stopped")


def _summary(status: dict[str, Any]) -> Lines:
    from smr_edge.journal.times import utc

    plan = status["plan"]
    yield "state", f"{status['state']}{' advised' if status['advised'] else ''}: {status['reason']}"
    if status["cause"]:
        yield "cause", status["cause"]
    if status["held_by"]:
        yield "hold", f"requested by {status['held_by']}, until `smr resume`"
    yield "authority", _authority(status)
    if pair := status.get("pair"):
        yield from _pair(pair, status["controller_id"])
    yield "condition", _condition(status)
    yield "cycle", f"{status['cycle']}, at {utc(status['unix_s'])}" if status["unix_s"] else "0"
    yield "links", ", ".join(f"{name} {'up' if up else 'DOWN'}" for name, up in status["links"].items())
    withheld = "; withheld until a person requests it" if plan["withheld"] else ""
    yield "target", f"{plan['target']}, {plan['mode']} mode{withheld}" if plan["target"] else "none"
    if status.get("dispatch"):
        yield from _dispatch(status["dispatch"])
    if plan["edges"]:
        yield "path", " > ".join(plan["path"])
    for edge, why in plan["blocked"].items():
        yield "blocked", f"{edge}: {why}"


def _dispatch(dispatch: dict[str, Any]) -> Lines:
    from smr_edge.journal.times import utc

    if dispatch["source"]:
        overrides = dispatch["has_sources"] and not dispatch["following"]
        remark = ", ahead of the demand and the schedule until `smr follow`" if overrides else ""
        yield "dispatch", f"the {dispatch['source']} asks for {dispatch['asked']}{remark}"
    if upcoming := dispatch["upcoming"]:
        yield "next", f"{upcoming['target']}, at {utc(upcoming['unix_s'])}"


def _authority(status: dict[str, Any]) -> str:
    if status["authority"] == "autonomous":
        return "autonomous"
    return f"advisory{' (handed over)' if status['handed_over'] else ''}: nothing is written"


def _pair(pair: dict[str, Any], own_id: int) -> Lines:
    shows = "; state, target and alarms are the other box's" if pair["following"] else ""
    yield "pair", f"this box (controller {own_id}) is {_ROLES[pair['role']]}{shows}"
    name = "the other box" + (f" (controller {pair['peer_id']})" if pair["peer_id"] else "")
    unfit = f", but unfit: {'; '.join(pair['peer_unfit'])}" if pair["peer_unfit"] else ""
    yield "", f"{name} at {pair['peer_address']} is {_ROLES[pair['peer_role']]}{unfit}"
    owner = f"controller {pair['controlled_by']}" if pair["controlled_by"] else "nobody"
    yield "", f"the plant last showed {owner} in control"


def _condition(status: dict[str, Any]) -> str:
    condition, confidence = status["condition"], status["confidence"]
    if confidence is None or condition == "unknown":
        return condition
    return (
        f"{condition} (now in doubt)" if confidence < _LEAST_CONFIDENCE else f"{condition} ({confidence:.0%})"
    )


def _margins(status: dict[str, Any]) -> Lines:
    for margin in status["margins"]:
        figures = margin["note"]
        if margin["bound"] is not None:
            figures = "{estimate:.4g}, bound {bound:.4g}, limit {limit:.4g} {unit}".format_map(margin).strip()
            if margin["estimated_from"]:
                figures += f"; from an estimate of {', '.join(margin['estimated_from'])}, not a reading"
        yield "margin", f"{margin['name']} {margin['status'].replace('_', ' ')}: {figures}"
    if not status["margins"] and status["cycle"]:
        yield "margins", "not configured"


def _alarms(status: dict[str, Any]) -> Lines:
    for alarm in (*status["alarms"], *status["cleared_alarms"]):
        marks = {
            alarm["priority"]: True,
            "first out": alarm["first_out"],
            "cleared": not alarm["active"],
            "unacknowledged": not alarm["acknowledged"],
            "chattering": alarm["chattering"],
        }
        remarks = [mark for mark, applies in marks.items() if applies]
        for how in ("shelved", "bypassed"):
            if (until_s := alarm[f"{how}_until_s"]) is not None:
                remarks.append(f"{how} for {until_s - status['time_s']:.0f} s")
        age_s = status["time_s"] - alarm["since_s"]
        yield "alarm", f"{alarm['name']} ({', '.join(remarks)}), {age_s:.0f} s ago: {alarm['message']}"
    if not status["alarms"]:
        yield "alarms", "none active"


def _readings(status: dict[str, Any], list_all: bool) -> Lines:
    """The count of good channels, then those that are not good, unless none is."""
    channels, set_aside = status["channels"], status["set_aside"]
    good = {name for name, each in channels.items() if each["quality"] == "good" and name not in set_aside}
    yield "channels", f"{len(good)} of {len(channels)} good"
    width = max(map(len, channels))
    for name, reading in channels.items():
        if list_all or (good and name not in good):
            words = reading["quality"] if reading["value"] is None else f"{reading['value']:.6g}"
            if reading.get("estimate") is not None:
                words += f", estimated at {reading['estimate']:.6g}"
            if name in set_aside:
                words += " (set aside: a detector blames this sensor)"
            yield "", f"{name:<{width}}  {words}"
