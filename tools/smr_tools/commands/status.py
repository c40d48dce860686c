from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from smr_edge.core.errors import OperationError
from smr_tools.commands._remote import remote

if TYPE_CHECKING:
    from smr_edge.api.client import Client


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
        for label, text in (*_summary(status), *_findings(status), *_readings(status, channels)):
            print(f"{label:<10} {text}")
    if status["cycle"] and not status["scanning"]:
        raise OperationError("the controller answers, but its scan has stopped")


def _summary(status: dict[str, Any]) -> Iterator[tuple[str, str]]:
    plan, confidence = status["plan"], status["confidence"]
    yield "state", f"{status['state']}: {status['reason']}"
    yield "authority", status["authority"] + (" (handed over)" if status.get("handed_over") else "")
    sure = "" if confidence is None or status["condition"] == "unknown" else f" ({confidence:.0%})"
    yield "condition", status["condition"] + sure
    yield "cycle", str(status["cycle"])
    yield "links", ", ".join(f"{name} {'up' if up else 'DOWN'}" for name, up in status["links"].items())
    yield "target", f"{plan['target']}, {plan['mode']} mode" if plan["target"] else "none"
    if plan["edges"]:
        yield "path", " > ".join(plan["path"])
    for edge, why in plan["blocked"].items():
        yield "blocked", f"{edge}: {why}"


def _findings(status: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for margin in status["margins"]:
        figures = margin["note"]
        if margin["bound"] is not None:
            figures = "{estimate:.4g}, bound {bound:.4g}, limit {limit:.4g} {unit}".format_map(margin)
        yield "margin", f"{margin['name']} {margin['status'].replace('_', ' ')}: {figures}"
    if not status["margins"] and status["cycle"]:
        yield "margins", "not configured"
    for alarm in (*status["alarms"], *status["cleared_alarms"]):
        marks = {
            alarm["priority"]: True,
            "first out": alarm["first_out"],
            "cleared": not alarm["active"],
            "unacknowledged": not alarm["acknowledged"],
            "shelved": alarm["shelved_until_s"],
        }
        said = ", ".join(mark for mark, given in marks.items() if given)
        yield "alarm", f"{alarm['name']} ({said}): {alarm['message']}"
    if not status["alarms"]:
        yield "alarms", "none active"


def _readings(status: dict[str, Any], listed: bool) -> Iterator[tuple[str, str]]:
    channels = status["channels"]
    good = sum(reading["quality"] == "good" for reading in channels.values())
    yield "channels", f"{good} of {len(channels)} good"
    width = max(map(len, channels))
    for name, reading in channels.items():
        if listed or (good and reading["quality"] != "good"):
            value = reading["quality"] if reading["value"] is None else f"{reading['value']:.6g}"
            yield "", f"{name:<{width}}  {value}"
