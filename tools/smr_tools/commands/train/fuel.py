"""`smr train fuel`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from smr_edge.tables.options import ReadOptions
from smr_tools.commands._options import TablesArgument, reads_tables


@reads_tables
def command(
    tables: TablesArgument,
    out: Annotated[Path, typer.Option(help="The folder for the bundle.")],
    inputs: Annotated[
        str | None,
        typer.Option(help="Inputs besides temperature_k, with commas.  [default: all numeric ones]"),
    ] = None,
    uncertainty_percent: Annotated[
        float, typer.Option(min=0, max=100, help="Systematic error (95 %) where the table states none.")
    ] = 10.0,
    noise_percent: Annotated[
        float,
        typer.Option(min=0, max=100, help="Scatter (95 %) where the table states none; more is learned."),
    ] = 0.0,
    correlation: Annotated[
        Literal["uo2", "u3si2", "un"] | None,
        typer.Option(case_sensitive=False, help="Fuse with this fuel's published correlation."),
    ] = None,
    low_fidelity: Annotated[
        Path | None, typer.Option(help="Fuse with a table of rougher values, such as a simulation's.")
    ] = None,
    low_fidelity_percent: Annotated[
        float, typer.Option(min=0, max=100, help="Its systematic error (95 %) where it states none.")
    ] = 30.0,
    assume: Annotated[
        list[str] | None, typer.Option(help="NAME=VALUE of an input that one of the sources lacks.")
    ] = None,
    kernel: Annotated[Literal["matern", "squared_exponential"], typer.Option()] = "matern",
    *,
    reading: ReadOptions,
) -> None:
    """Fit a Gaussian process to a fuel's measured conductivity_w_mk against temperature_k and more."""
    from smr_edge.core.errors import InputError
    from smr_training import api
    from smr_training.fuel.planning import parse_spans

    spans = parse_spans("--assume", assume)
    if any(low != high for low, high in spans.values()):
        raise InputError("--assume takes NAME=VALUE, not a span")
    trained = api.train_fuel(
        tables,
        out,
        inputs=inputs,
        uncertainty_percent=uncertainty_percent,
        noise_percent=noise_percent,
        correlation=correlation,
        low_fidelity=low_fidelity,
        low_fidelity_percent=low_fidelity_percent,
        assume={name: value for name, (value, _) in spans.items()},
        kernel=kernel,
        reading=reading,
    )
    print(*trained.summary, sep="\n")
