from typing import Annotated

import typer


def command(
    rows: Annotated[int, typer.Option(min=1000, help="The smaller of the two sizes.")] = 40_000,
) -> None:
    """Read a wide and a long CSV file, then each at ten times the size."""
    from benchmarks.tables import measure

    for line in measure(rows):
        print(line, flush=True)
