from pathlib import Path
from typing import Annotated

import typer


def command(
    model: Annotated[Path | None, typer.Option(help="A classifier.  [default: the shipped one]")] = None,
    seed: Annotated[int, typer.Option(min=1, help="Which plant. The shipped models learn from set 0.")] = 5,
) -> None:
    """Retrain the classifier on a simulated season of drift, and judge the result."""
    from benchmarks.season import measure
    from smr_edge.bundles.bundle import load_bundle
    from smr_edge.config.loading import shipped

    for line in measure(load_bundle(model or shipped("models", "classifier"), "classifier"), seed):
        print(line, flush=True)
