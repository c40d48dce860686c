from pathlib import Path
from typing import Annotated

import typer


def command(
    duration: Annotated[int, typer.Option(min=10, max=86400, help="Plant seconds in each round.")] = 1200,
    period_s: Annotated[
        float, typer.Option(min=0.01, max=1, help="Of the scan. At 1, every stage is due in every cycle.")
    ] = 0.1,
    rounds: Annotated[int, typer.Option(min=1)] = 3,
    beside: Annotated[
        Path | None, typer.Option(help="A checkout of another release to compare with.")
    ] = None,
) -> None:
    """Time the simulator alone, and in lock-step with the whole controller."""
    from benchmarks.lockstep import measure

    print("\n".join(measure(duration, period_s, rounds, beside)))
