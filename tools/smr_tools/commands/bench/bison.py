"""`smr bench bison`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(help="Holds the BISON runs as fuel_performance.csv.")],
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Of the splits.")] = 0,
    jobs: Annotated[int | None, typer.Option(min=1, help="Processes.  [default: one a core]")] = None,
) -> None:
    """Accuracy and interval coverage of the default surrogate on BISON fuel performance runs."""
    from smr_edge.core.text import aligned
    from smr_tools.benchmarks.bison import measure

    rows = [
        (output, methods, f"{r2:.4f}", f"{covered:.1%}", f"{linear_r2:.4f}")
        for output, methods, r2, covered, linear_r2 in measure(folder, seed, jobs)
    ]
    print(aligned([("output", "method", "R²", "95 % covers", "linear R²"), *rows]))
