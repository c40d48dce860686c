from pathlib import Path
from typing import Annotated, Literal

import typer


def command(
    only: Annotated[Literal["cost", "start", "rate"] | None, typer.Option(help="Measure one part.")] = None,
    duration: Annotated[int, typer.Option(min=1, help="Seconds over which CPU time is measured.")] = 120,
    rate_duration: Annotated[int, typer.Option(min=1, help="Seconds at 100 Hz, for each protocol.")] = 300,
    gateway: Annotated[bool, typer.Option(help="Compare with ThingsBoard Gateway.")] = True,
    gateway_venv: Annotated[
        Path | None,
        typer.Option(help="Its virtual environment.  [default: pip makes one in the cache folder]"),
    ] = None,
) -> None:
    """Measure the whole controller beside its peers: CPU, memory, growth, start-up and 100 Hz."""
    from benchmarks.speed import comparison
    from benchmarks.speed.gateway import interpreter
    from smr_edge.core.errors import OperationError

    python = interpreter(gateway_venv) if gateway and only in (None, "cost") else None
    parts = {
        "cost": comparison.cost_rows(duration, python),
        "start": comparison.start_rows(),
        "rate": comparison.rate_rows(rate_duration),
    }
    missed = 0
    for name in [only] if only else parts:
        rows = list(parts[name])
        print(comparison.table(rows), end="\n\n", flush=True)
        missed += sum(not row.met for row in rows)
    if missed:
        raise OperationError(f"targets missed: {missed}")
