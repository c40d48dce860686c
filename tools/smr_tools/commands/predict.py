"""`smr predict`: a model's answers for a table."""

from pathlib import Path
from typing import Annotated

import typer

from smr_edge.tables.options import ReadOptions
from smr_tools.commands._options import TablesArgument, reads_tables, refuse_input_as_output


@reads_tables
def command(
    model: Annotated[Path, typer.Argument(help="The folder of a model bundle.")],
    tables: TablesArgument,
    out: Annotated[Path, typer.Option(help="The file to write: one row for each input row.")],
    label: Annotated[
        str | None,
        typer.Option(help="The column of true classes.  [default: label, class, fault or anomaly]"),
    ] = None,
    healthy: Annotated[
        str,
        typer.Option(help="Labels on which an anomaly model should be quiet, as A,B.  [default: 0, normal]"),
    ] = "",
    *,
    reading: ReadOptions,
) -> None:
    """Stream a table through a model with the box's own code, and score it against any labels."""
    from smr_edge.tables.writer import write_table
    from smr_training import api

    refuse_input_as_output(out, tables)
    prediction = api.apply(model, tables, label=label, healthy=healthy, reading=reading)
    write_table(out, prediction.columns())
    print(*prediction.summary, f"{out}: {prediction.table.rows:,} rows", sep="\n")
