from pathlib import Path
from typing import Annotated

import typer


def command(
    path: Annotated[Path, typer.Argument(help="The PRONTO table, or the folder that holds it.")],
) -> None:
    """Score the anomaly detector on PRONTO, a rig that runs at many operating points."""
    from benchmarks.pronto import measure

    for line in measure(path):
        print(line, flush=True)
