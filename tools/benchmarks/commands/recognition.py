from pathlib import Path
from typing import Annotated

import typer


def command(
    model: Annotated[Path | None, typer.Option(help="A classifier.  [default: the shipped one]")] = None,
    runs: Annotated[int, typer.Option(min=1, help="Normal runs; a fifth as many of each accident.")] = 180,
    paper: Annotated[bool, typer.Option(help="Repeat the paper's shuffled-row experiment too.")] = True,
    seed: Annotated[int, typer.Option(min=1, help="Which plants. The shipped models learn from set 0.")] = 2,
) -> None:
    """Score the condition classifier on plants that it never saw."""
    from benchmarks.recognition import measure
    from smr_edge.bundles.bundle import load_bundle
    from smr_edge.config.loading import shipped

    bundle = load_bundle(model or shipped("models", "classifier"), "classifier")
    for line in measure(bundle, seed, runs, paper):
        print(line, flush=True)
