from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(help="The folder with FEBA's measured.csv.")],
    report: Annotated[
        Path | None, typer.Option(help="Also write an HTML page of the left-out histories.")
    ] = None,
) -> None:
    """Tune the reflood model to FEBA, score it on each test left out, and compare it with RBHT."""
    from benchmarks import feba

    for line in feba.measure(folder, report):
        print(line, flush=True)
