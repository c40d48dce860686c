from pathlib import Path
from typing import Annotated

import typer


def command(
    model: Annotated[Path | None, typer.Option(help="A classifier.  [default: the shipped one]")] = None,
    runs: Annotated[int, typer.Option(min=1, help="Normal runs; a fifth as many of each accident.")] = 180,
    paper: Annotated[bool, typer.Option(help="Repeat the paper's shuffled-row experiment too.")] = True,
    seed: Annotated[int, typer.Option(min=3, help="Which plants. Shipped models learn from 1 and 2.")] = 4,
) -> None:
    """Score the condition classifier on plants that it never saw."""
    from benchmarks.recognition import measure
    from smr_edge.bundles.bundle import load_bundle
    from smr_edge.config.loading import shipped

    bundle = load_bundle(model or shipped("models", "classifier"), "classifier")
    for line in measure(bundle, seed, runs, paper):
        print(line, flush=True)
