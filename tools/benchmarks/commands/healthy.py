from pathlib import Path
from typing import Annotated

import typer


def command(
    hours: Annotated[float, typer.Option(min=0.01, max=100_000, help="Plant hours, in runs of 4.")] = 1000,
    progress: Annotated[Path, typer.Option(help="Finished blocks are kept here.")] = Path(
        "healthy-hours.json"
    ),
    model: Annotated[Path | None, typer.Option(help="A classifier.  [default: the shipped one]")] = None,
    detectors: Annotated[
        bool, typer.Option(help="Run validation, balances and learned estimates too.")
    ] = True,
    seed: Annotated[int, typer.Option(min=3, help="Which plants. Shipped models learn from 0 to 2.")] = 7,
    off_design: Annotated[
        bool, typer.Option("--off-design", help="Vary the moderator, flow, rod worth and laws widely.")
    ] = False,
) -> None:
    """Count false alarms in normal operation with manoeuvres. Run it again to resume."""
    from benchmarks.healthy import measure
    from smr_edge.bundles.bundle import load_bundle
    from smr_edge.config.loading import shipped

    bundle = load_bundle(model or shipped("models", "classifier"), "classifier")
    for line in measure(bundle, hours, seed, progress, detectors, off_design):
        print(line, flush=True)
