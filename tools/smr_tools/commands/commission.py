"""`smr commission`: from a plant's model or history to a tested configuration."""

from pathlib import Path
from typing import Annotated

import typer

from smr_edge.tables.options import ReadOptions
from smr_tools.commands._options import reads_tables


@reads_tables
def command(
    config: Annotated[
        Path,
        typer.Argument(metavar="DIR", help="The plant's controller file or its folder. It is not changed."),
    ],
    out: Annotated[Path, typer.Option(help="The folder for the result; a stopped run goes on from it.")],
    history: Annotated[
        list[Path] | None,
        typer.Option(metavar="TABLE", help="The plant's recorded readings. May be repeated."),
    ] = None,
    intervals: Annotated[
        Path | None, typer.Option(help="The history's labels by time: a table of start, end and label.")
    ] = None,
    healthy: Annotated[
        str, typer.Option(help="Its labels that are no fault, as A,B, besides the graph's conditions.")
    ] = "",
    ignore: Annotated[
        str, typer.Option(help="Channels that no model reads, such as the weather, as A,B.")
    ] = "",
    minutes: Annotated[float, typer.Option(min=0.01, max=10_000, help="About how long it may take.")] = 20.0,
    seed: Annotated[int, typer.Option(min=0, max=1000, help="Draws the plants and the runs.")] = 0,
    jobs: Annotated[int | None, typer.Option(min=1, help="Runs at once; one a core if none.")] = None,
    *,
    reading: ReadOptions,
) -> None:
    """Train every model for a plant, test the result, and say if it is fit for autonomy (exit 1 if not)."""
    from smr_edge.core.errors import OperationError
    from smr_tools.commission.workflow import CommissionOptions, commission
    from smr_training.columns import listed

    options = CommissionOptions(
        history or (), intervals, listed(healthy), listed(ignore), minutes, seed, jobs, reading
    )
    if not commission(config, out, options, say=lambda text: print(text, flush=True)):
        raise OperationError("not fit for autonomous authority; the configuration can run as advisory")
