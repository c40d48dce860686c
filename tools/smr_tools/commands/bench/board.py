from typing import Annotated

import typer

from smr_tools.commands._options import ConfigArgument


def command(
    config: ConfigArgument = None,
    duration: Annotated[int, typer.Option(min=1, max=86400, help="Seconds to measure for.")] = 30,
    period_s: Annotated[
        float | None, typer.Option(min=0.001, max=60, help="Try this scan period in place of the file's.")
    ] = None,
) -> None:
    """Say whether this machine holds the scan rate. It scans a local stand-in, never the plant."""
    import asyncio

    from smr_edge.config.controller import load_config
    from smr_edge.controller.controller import Controller
    from smr_edge.core.errors import OperationError
    from smr_tools.board import check
    from smr_tools.board.paced import MOST_LATE_SHARE

    settings = load_config(config, None if period_s is None else {"period_s": period_s})
    Controller(settings, "advisory")  # refuses what `smr run` would, as bad input
    rate = f"{1 / settings.period_s:.3g} Hz"
    channels = len(settings.plant.channels)
    print(f"Scanning {channels} channels of a local stand-in at {rate}, with the console open", flush=True)
    run = asyncio.run(check.measure(settings, duration))
    print("\n".join(check.describe(settings, run)), flush=True)
    if run.late_share >= MOST_LATE_SHARE:
        raise OperationError(
            f"this machine does not hold {rate}: {run.late_share:.2%} of cycles were late, and the limit is "
            f"{MOST_LATE_SHARE:.1%}; stop other programs, or try a longer --period-s"
        )
    print(f"This machine holds {rate}.")
