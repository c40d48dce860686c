from pathlib import Path
from typing import Annotated

import typer


def command(
    config: Annotated[Path, typer.Argument(help="A configuration that has a model of its plant.")],
    period_s: Annotated[float, typer.Option(min=0.1, help="The time between rows.")] = 180.0,
) -> None:
    """Train the anomaly detector on some healthy runs of a plant, and count its alarms on the others."""
    from benchmarks.false_alarms import measure

    for line in measure(config, period_s):
        print(line, flush=True)
