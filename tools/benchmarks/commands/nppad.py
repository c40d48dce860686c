from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[
        Path, typer.Argument(help="A copy of NPPAD, its Operation_csv_data, or a folder with nppad.parquet.")
    ],
    splits: Annotated[int, typer.Option(min=1, help="How many random splits by run to average.")] = 2,
    first_seed: Annotated[int, typer.Option(min=0, help="The seed of the first split.")] = 11,
) -> None:
    """Score the default classifier and the paper's recipe on NPPAD's accident transients."""
    from benchmarks.nppad import measure

    for line in measure(folder, range(first_seed, first_seed + splits)):
        print(line, flush=True)
