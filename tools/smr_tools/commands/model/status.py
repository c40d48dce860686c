from typing import TYPE_CHECKING, Annotated, Any

import typer

from smr_tools.commands._remote import remote

if TYPE_CHECKING:
    from smr_edge.api.client import Client


@remote
def command(
    client: "Client",
    as_json: Annotated[bool, typer.Option("--json", help="Print what GET /api/models gives.")] = False,
) -> None:
    """Show the bundles in service, and how the candidate compares."""
    import json

    status = client.call("GET", "/api/models")
    if as_json:
        print(json.dumps(status, indent=1))
        return
    width = max(len(model["slot"]) for model in status["in_service"])
    for model in status["in_service"]:
        origin = f"promoted by {model['promoted']['sender']}" if model["promoted"] else "as configured"
        held = f"{model['digest']}  {origin}" if model["digest"] else "not configured"
        print(f"{model['slot']:<{width}}  {held}")
    for complaint in status["set_aside"]:
        print(complaint)
    if status["candidate"]:
        _show(status["candidate"])
    else:
        print("no candidate is in shadow")


def _show(candidate: dict[str, Any]) -> None:
    print("\ncandidate {slot} {digest}, installed by {sender}".format_map(candidate))
    if candidate["compared_cycles"]:
        line = "  disagrees in {disagreement:.2%} of {compared_cycles} cycles ({compared_s:.0f} s)"
        print(line.format_map(candidate))
    for pair in candidate["disagreements"]:
        print("    {cycles} cycles: {in_service} in service, {candidate} in shadow".format_map(pair))
    for margin, shift in candidate["largest_bound_shifts"].items():
        print(f"  moves the bound of {margin} by up to {shift:+.4g}")
    if candidate["failure"]:
        print(f"  cannot be promoted: {candidate['failure']}")
    else:
        print(f"  needs --force: {candidate['doubt']}" if candidate["doubt"] else "  ready to promote")
