from typing import Annotated, Literal

import typer


def command(
    duration: Annotated[
        float, typer.Option(min=1, max=86400, help="The seconds to aim for; this sets the speed-up.")
    ] = 60.0,
    protocol: Annotated[Literal["opcua", "modbus"], typer.Option(help="The fieldbus.")] = "opcua",
    browser: Annotated[bool, typer.Option(help="Open the operator console, if there is a desktop.")] = True,
) -> None:
    """Watch the controller run a simulated reactor over a real fieldbus."""
    from smr_edge.core.errors import OperationError
    from smr_tools.demo.show import show
    from smr_tools.rig.boxes import run_to_end

    outcome, by_hand = run_to_end(show(duration, protocol, browser))
    if not outcome.problems:
        print("The plant did what was asked.")
    elif by_hand and not outcome.error:
        print("The run left its script after the changes made by hand, so it has no verdict.")
    else:
        raise OperationError(f"the plant did not do what was asked: {outcome.problems[0]}")
