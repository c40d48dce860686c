from pathlib import Path
from typing import Annotated, Literal

import typer


def command(
    folder: Annotated[
        Path, typer.Argument(help="For the inputs and results; a stopped run goes on from it.")
    ],
    size: Annotated[Literal["small", "large"], typer.Option(help="Of the inputs.")] = "small",
    only: Annotated[str, typer.Option(help="Only the cases whose names hold this.", show_default=False)] = "",
) -> None:
    """Measure the processor time and peak memory of the commands and of the Python API."""
    from benchmarks.command_costs import measure

    for line in measure(folder, size, only):
        print(line, flush=True)
