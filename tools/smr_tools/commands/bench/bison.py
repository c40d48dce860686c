from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(help="Holds the BISON runs as fuel_performance.csv.")],
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Of the splits.")] = 0,
    jobs: Annotated[int | None, typer.Option(min=1, help="Processes.  [default: one a core]")] = None,
) -> None:
    """Accuracy and interval coverage of the default surrogate on BISON fuel performance runs."""
    from smr_tools.benchmarks.bison import measure

    rows = measure(folder, seed, jobs)
    print(f"{'output':<26}{'method':<12}{'R²':>8}{'95 % covers':>13}{'linear R²':>11}")
    for output, methods, r2, covered, linear_r2 in rows:
        print(f"{output:<26}{methods:<12}{r2:>8.4f}{covered:>13.1%}{linear_r2:>11.4f}")
