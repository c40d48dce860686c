"""`smr train forecast`: learn how the channels answer the set points."""

from pathlib import Path
from typing import Annotated

import typer

from smr_edge.tables.options import ReadOptions
from smr_tools.commands._options import TablesArgument, reads_tables


@reads_tables
def command(
    tables: TablesArgument,
    setpoints: Annotated[str, typer.Option(help="The columns of the set points, as A,B.")],
    out: Annotated[Path, typer.Option(help="The folder for the bundle.")],
    horizons_s: Annotated[str, typer.Option(help="How far ahead to forecast.  [default: 60,600]")] = "",
    channels: Annotated[str, typer.Option(help="Columns, as A,B.  [default: every sensor column]")] = "",
    period_s: Annotated[
        float | None, typer.Option(min=1e-3, help="The model's step.  [default: from the table and horizons]")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
    *,
    reading: ReadOptions,
) -> None:
    """Learn how the channels answer the set points."""
    from smr_training import api

    model = api.train_forecast(
        tables,
        setpoints,
        out,
        horizons_s=horizons_s,
        channels=channels,
        period_s=period_s,
        seed=seed,
        reading=reading,
    )
    print(*model.summary, sep="\n")
