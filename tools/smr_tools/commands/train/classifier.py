"""`smr train classifier`: a first model from labelled runs."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from smr_edge.tables.options import ReadOptions
from smr_tools.commands._options import TablesArgument, reads_tables


@reads_tables
def command(
    tables: TablesArgument,
    out: Annotated[Path, typer.Option(help="The folder for the bundle and its report.")],
    label: Annotated[str, typer.Option(help="The column of classes.")] = "label",
    intervals: Annotated[
        Path | None,
        typer.Option(help="Labels by time: a table of start, end and label, as for `smr retrain`."),
    ] = None,
    inputs: Annotated[str, typer.Option(help="Channels, as A,B.  [default: every sensor column]")] = "",
    ignore: Annotated[str, typer.Option(help="Numeric columns that are no inputs, as A,B.")] = "",
    healthy: Annotated[
        str,
        typer.Option(
            help="Classes that are no fault, as A,B.  [default: normal, or those that runs start in]"
        ),
    ] = "",
    recipe: Annotated[
        Literal["default", "paper"], typer.Option(help="The method of the saved model.")
    ] = "default",
    compare: Annotated[bool, typer.Option(help="Train the other recipe too, for the report.")] = True,
    noise_pct: Annotated[
        float, typer.Option(min=0, max=20, help="Noise to withstand beyond the table's own, in % of reading.")
    ] = 0.5,
    period_s: Annotated[
        float | None,
        typer.Option(min=1e-6, help="The time between rows, without a time column.  [default: 1]"),
    ] = None,
    debounce_s: Annotated[
        float | None,
        typer.Option(min=0, help="How long a fault must lead to be named.  [default: 3 rows, at most 3]"),
    ] = None,
    epochs: Annotated[int, typer.Option(min=1, help="Passes of training.")] = 60,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Decides the split and the training.")] = 0,
    *,
    reading: ReadOptions,
) -> None:
    """Learn to name conditions from a table of runs, and test on runs left out."""
    from smr_training import api

    api.train_classifier(
        tables,
        out,
        label=label,
        intervals=intervals,
        inputs=inputs,
        ignore=ignore,
        healthy=healthy,
        recipe=recipe,
        compare=compare,
        noise_pct=noise_pct,
        period_s=period_s,
        debounce_s=debounce_s,
        epochs=epochs,
        seed=seed,
        reading=reading,
        say=lambda text: print(text, flush=True),
    )
