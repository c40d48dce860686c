from pathlib import Path
from typing import Annotated, Literal

import typer


def command(
    table: Annotated[Path, typer.Argument(help="A CSV or Parquet file of labelled runs.")],
    out: Annotated[Path, typer.Option(help="The folder for the bundle and its report.")],
    label: Annotated[str, typer.Option(help="The column of classes.")] = "label",
    intervals: Annotated[
        Path | None,
        typer.Option(help="Labels by time: a table of start, end and label, as for `smr retrain`."),
    ] = None,
    group: Annotated[str | None, typer.Option(help="The column that names runs.  [default: run]")] = None,
    time: Annotated[str | None, typer.Option(help="The time column.  [default: time_s or the like]")] = None,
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
) -> None:
    """Learn to name conditions from a table of runs, and test on runs left out."""

    from smr_edge.bundles.bundle import check_replaceable
    from smr_edge.tables.reader import read_table
    from smr_training.classifier.history import labelled_by, suspect_notes
    from smr_training.classifier.recipe import Recipe
    from smr_training.classifier.report import REPORT, comparison, split_note
    from smr_training.classifier.runs import Columns, from_table
    from smr_training.classifier.study import run_study
    from smr_training.columns import listed

    check_replaceable(out)
    columns = Columns(label, group, time, listed(inputs), listed(ignore))
    rows = read_table(table)
    if intervals:
        rows, left_out = labelled_by(rows, read_table(intervals), columns, period_s)
        for note in suspect_notes(left_out):
            print(note)
    data = from_table(rows, columns, listed(healthy), period_s)
    print(f"Rows: {len(data.labels):,}, every {data.period_s:g} s. Runs: {len(data.runs):,}")
    print(f"Inputs: {', '.join(item.name for item in data.inputs)}")
    print(f"Classes: {', '.join(data.classes)}; taken as healthy: {', '.join(data.healthy)}", flush=True)
    if not healthy:
        faults = [name for name in data.classes if name not in data.healthy]
        print(
            f"Taken as faults: {', '.join(faults) or 'none'}. If that is wrong, give --healthy.", flush=True
        )

    methods = [recipe, "paper" if recipe == "default" else "default"][: 1 + compare]
    study = run_study(data, Recipe(seed, epochs, noise_share=noise_pct / 100, debounce_s=debounce_s), methods)
    study.save(out)
    print(f"{split_note(study.split)}\n\n{comparison(study.evaluations).as_text()}\n")
    for caution in study.cautions():
        print(f"Caution: {caution}")
    print(f"Saved {out}. The report is {out / REPORT}")
