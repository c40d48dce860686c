from pathlib import Path
from typing import Annotated, Any, Literal

import typer


def command(
    table: Annotated[Path, typer.Argument(help="Measurements: temperature_k, conductivity_w_mk and more.")],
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
) -> None:
    """Fit a Gaussian process to measurements of a fuel's conductivity."""

    from smr_edge.bundles.bundle import check_replaceable, save_bundle
    from smr_edge.core.errors import InputError
    from smr_edge.tables.reader import read_table
    from smr_training.columns import listed
    from smr_training.fuel.fusion import fuse
    from smr_training.fuel.planning import parse_spans
    from smr_training.fuel.sources import CORRELATIONS, sources_of

    spans = parse_spans("--assume", assume)
    if any(low != high for low, high in spans.values()):
        raise InputError("--assume takes NAME=VALUE, not a span")
    check_replaceable(out)
    measured = read_table(table)
    names = None if inputs is None else measured.require(*listed(inputs))
    sources = sources_of(measured, names, uncertainty_percent, noise_percent)
    if low_fidelity is not None:
        sources += sources_of(read_table(low_fidelity), names, low_fidelity_percent, 0.0)
    if correlation is not None:
        sources.append(CORRELATIONS[correlation])
    bundle = fuse(sources, {name: value for name, (value, _) in spans.items()}, kernel)
    save_bundle(bundle, out)
    print(f"{out}: conductivity from {', '.join(bundle.input_names)}")
    _summarise(bundle.manifest.scores)


def _summarise(scores: dict[str, Any]) -> None:
    for source in scores["sources"]:
        print(
            f"  {source['name']}: {source['points']} points, {source['offset_percent']:+.1f} % from the model"
        )
    print(f"Scatter beyond the stated noise: ±{scores['unstated_noise_percent']:.1f} %.")
    if len(scores["sources"]) == 1:
        print("One source cannot show its own bias: the interval rests on its stated uncertainty.")
    elif scores["inflation"] > 1:
        print(f"The sources disagree, so their uncertainties were multiplied by {scores['inflation']:.1f}.")
