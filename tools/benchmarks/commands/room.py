from pathlib import Path
from typing import Annotated

import typer


def command(
    seed: Annotated[int, typer.Option(min=0)] = 100,
    report: Annotated[Path | None, typer.Option(help="Also write the review as HTML.")] = None,
) -> None:
    """Review two simulated years of the equipment room, with planted events."""
    from benchmarks.room_study import measure

    for line in measure(seed, report):
        print(line, flush=True)
