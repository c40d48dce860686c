"""`python -m benchmarks reflood-surrogates`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    models: Annotated[
        Path | None, typer.Option(help="The folder of bundles; the shipped one if none.")
    ] = None,
    runs: Annotated[int, typer.Option(min=20, max=100_000, help="Unseen physics runs for each case.")] = 1000,
    rivals: Annotated[bool, typer.Option(help="Also train every other method on RBHT runs.")] = True,
) -> None:
    """Score the reflood surrogates against unseen physics runs: error, speed and input trends."""
    from benchmarks import reflood_surrogates
    from smr_edge.config.loading import shipped

    for line in reflood_surrogates.measure(models or shipped("models"), runs, rivals):
        print(line, flush=True)
