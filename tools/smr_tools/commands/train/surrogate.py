"""`smr train surrogate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from smr_edge.tables.options import ReadOptions
from smr_tools.commands._options import TablesArgument, reads_tables


@reads_tables
def command(
    tables: TablesArgument,
    target: Annotated[list[str], typer.Option(help="The column to predict, or several with commas between.")],
    out: Annotated[Path, typer.Option(help="The folder for the bundle and its report.")],
    inputs: Annotated[
        str | None, typer.Option(help="Columns, with commas between.  [default: all other usable ones]")
    ] = None,
    categorical: Annotated[
        str | None, typer.Option(help="Inputs whose numbers are codes for categories. Text always is.")
    ] = None,
    independent_rows: Annotated[
        bool, typer.Option("--independent-rows", help="Each row is an experiment of its own.")
    ] = False,
    baseline: Annotated[
        str | None, typer.Option(help="A column with a physics prediction to correct; one for each target.")
    ] = None,
    model: Annotated[
        Literal["auto", "constant", "linear", "gp", "network", "forest", "extra_trees", "boosting"],
        typer.Option(help="The method; auto picks or blends by cross-validation."),
    ] = "auto",
    scale: Annotated[
        Literal["auto", "linear", "log"], typer.Option(help="The scale on which the target is learned.")
    ] = "auto",
    kernel: Annotated[
        Literal["matern", "squared_exponential"], typer.Option(help="Of the Gaussian process.")
    ] = "matern",
    folds: Annotated[int, typer.Option(min=2, max=20, help="Of the cross-validation.")] = 5,
    steps: Annotated[
        int | None, typer.Option(min=100, max=10**7, help="Of Adam in the final fit of a network.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
    *,
    reading: ReadOptions,
) -> None:
    """Fit a regression model with 95 % intervals to any table."""
    from smr_training import api

    trained = api.train_surrogate(
        tables,
        ",".join(target),
        out,
        inputs=inputs or (),
        categorical=categorical or (),
        baseline=baseline or (),
        independent_rows=independent_rows,
        model=model,
        scale=scale,
        kernel=kernel,
        folds=folds,
        steps=steps,
        seed=seed,
        reading=reading,
    )
    print(*trained.summary, sep="\n")
