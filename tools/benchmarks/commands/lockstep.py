from typing import Annotated

import typer


def command(
    duration: Annotated[int, typer.Option(min=10, max=86400, help="Plant seconds in each round.")] = 1200,
    rounds: Annotated[int, typer.Option(min=1)] = 3,
) -> None:
    """Time the simulator alone, and in lock-step with the whole controller."""
    from benchmarks.lockstep import measure

    print("\n".join(measure(duration, rounds)))
