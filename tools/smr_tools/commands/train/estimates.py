"""`smr train estimates`: learn each channel from the others."""

from pathlib import Path
from typing import Annotated

import typer

from smr_edge.tables.options import ReadOptions
from smr_tools.commands._options import TablesArgument, reads_tables


@reads_tables
def command(
    tables: TablesArgument,
    out: Annotated[Path, typer.Option(help="The folder for the bundle.")],
    faults: Annotated[
        Path | None, typer.Option(help="Runs with faults of the process, which no sensor may be blamed for.")
    ] = None,
    inputs: Annotated[str, typer.Option(help="Columns, as A,B.  [default: every sensor column]")] = "",
    ignore: Annotated[str, typer.Option(help="Columns to leave out, such as the weather, as A,B.")] = "",
    period_s: Annotated[
        float | None,
        typer.Option(min=1e-3, help="Between samples.  [default: the slowest channel's, and at least 1]"),
    ] = None,
    regions: Annotated[
        int | None,
        typer.Option(min=1, max=64, help="Regions of operation.  [default: chosen on held-out rows]"),
    ] = None,
    ageing_limits: Annotated[
        float, typer.Option(min=0, max=100, help="How far slow ageing is followed, in tolerances.")
    ] = 3.0,
    ageing_days: Annotated[
        float, typer.Option(min=1e-3, help="The least time in which one tolerance is followed.")
    ] = 7.0,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
    *,
    reading: ReadOptions,
) -> None:
    """Learn each channel from the others, for virtual sensors, small drifts and blame."""
    from smr_training import api

    model = api.train_estimates(
        tables,
        out,
        faults=faults,
        inputs=inputs,
        ignore=ignore,
        period_s=period_s,
        regions=regions,
        ageing_limits=ageing_limits,
        ageing_days=ageing_days,
        seed=seed,
        reading=reading,
    )
    print(*model.summary, sep="\n")
