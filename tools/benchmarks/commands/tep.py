from pathlib import Path
from typing import Annotated

import typer


def command(folder: Annotated[Path, typer.Argument(help="The folder with d00.dat and dNN_te.dat.")]) -> None:
    """Score the default anomaly detector on the Tennessee Eastman process."""
    from benchmarks.tep import measure

    for line in measure(folder):
        print(line, flush=True)
