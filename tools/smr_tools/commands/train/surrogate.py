from pathlib import Path
from typing import Annotated, Any, Literal

import typer


def command(
    table: Annotated[Path, typer.Argument(help="A CSV or Parquet file.")],
    target: Annotated[str, typer.Option(help="The column to predict.")],
    out: Annotated[Path, typer.Option(help="The folder for the bundle.")],
    inputs: Annotated[
        str | None, typer.Option(help="Columns, with commas between.  [default: all other numeric ones]")
    ] = None,
    group: Annotated[
        str | None, typer.Option(help="The column that names experiments or runs.  [default: run]")
    ] = None,
    independent_rows: Annotated[
        bool, typer.Option("--independent-rows", help="Each row is an experiment of its own.")
    ] = False,
    baseline: Annotated[
        str | None, typer.Option(help="A column with a physics or low-fidelity prediction, to be corrected.")
    ] = None,
    model: Annotated[
        Literal["auto", "constant", "linear", "gp", "network", "forest"],
        typer.Option(help="The method; auto picks by cross-validation."),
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
) -> None:
    """Fit a regression model with 95 % intervals to any table."""
    from smr_edge.bundles.bundle import check_replaceable, save_bundle
    from smr_edge.core.errors import InputError
    from smr_edge.tables.reader import read_table
    from smr_training.columns import listed
    from smr_training.surrogate.samples import samples_of
    from smr_training.surrogate.training import Options, train_surrogate

    if independent_rows and group is not None:
        raise InputError("give either --group or --independent-rows")
    check_replaceable(out)
    samples = samples_of(
        read_table(table), target, listed(inputs), group, baseline, independent=independent_rows
    )
    print(f"{samples.target} from {', '.join(samples.inputs)}", *samples.notes, sep="\n", flush=True)
    bundle = train_surrogate(samples, Options(model, scale, kernel, folds, seed, steps), origin=table.name)
    save_bundle(bundle, out)
    _summarise(bundle.manifest.scores, bundle.manifest.settings, out)


def _summarise(scores: dict[str, Any], settings: dict[str, Any], out: Path) -> None:
    from smr_edge.core.text import aligned

    rows: list[tuple[object, ...]] = [("method", "RMSE", "R²", "loss", "")]
    if baseline := scores.get("baseline"):
        rows.append(("baseline", baseline["rmse"], f"{baseline['r2']:.4f}", "", ""))
    for name, score in scores["methods"].items():
        mark = "<- chosen" if name == settings["method"] else ""
        rows.append((name, score["rmse"], f"{score['r2']:.4f}", f"{score['loss']:.4f}", mark))
    print(f"\n{aligned(rows)}")
    warp = settings["target_axis"]["warp"]
    print(
        f"\n{out}: {settings['method']} on a {warp} scale, from {scores['rows']:,} rows in "
        f"{scores['groups']:,} groups; left out: RMSE {scores['rmse']:.4g}, R² {scores['r2']:.4f}"
    )
    if settings["approximate"]:
        print(f"The interval is approximate: it rests on only {scores['groups']} groups.")
