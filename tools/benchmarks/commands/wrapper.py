from typing import Annotated

import typer


def command(
    steps: Annotated[int, typer.Option(min=100, help="Steps in each round.")] = 20_000,
    rounds: Annotated[int, typer.Option(min=1)] = 5,
) -> None:
    """Time what the lab's instruments and PLC add to each step of a user's model."""
    from benchmarks.wrapper import measure

    print("\n".join(measure(steps, rounds)))
