from pathlib import Path
from typing import Annotated

import typer


def command(folder: Annotated[Path, typer.Argument(help="A copy of SKAB, or its data folder.")]) -> None:
    """Score the default anomaly detector on the Skoltech Anomaly Benchmark."""
    from benchmarks.skab import measure

    for line in measure(folder):
        print(line, flush=True)
