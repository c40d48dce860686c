"""`smr retrain`: a classifier adapted to a plant's recorded history."""

from pathlib import Path
from typing import Annotated

import typer

from smr_edge.tables.options import ReadOptions
from smr_tools.commands._options import TablesArgument, reads_tables


@reads_tables
def command(
    tables: TablesArgument,
    out: Annotated[Path, typer.Option(help="The folder for the candidate, if it passes.")],
    intervals: Annotated[
        Path | None,
        typer.Option(help="A table of start, end, label (a class or `exclude`) and optionally channel."),
    ] = None,
    model: Annotated[Path | None, typer.Option(help="The current model.  [default: the shipped one]")] = None,
    suspect: Annotated[list[str] | None, typer.Option(help="Leave this sensor out throughout.")] = None,
    suspect_lead_days: Annotated[
        float, typer.Option(min=0, help="Leave a failed sensor out from this long before it failed.")
    ] = 7.0,
    new_fault: Annotated[
        list[str] | None, typer.Option(help="A class that the model does not have yet.")
    ] = None,
    label: Annotated[str, typer.Option(help="The history's own column of classes, if it has one.")] = "label",
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
    *,
    reading: ReadOptions,
) -> None:
    """Adapt a classifier to recorded history. A candidate that does worse is refused (exit 1)."""
    from smr_edge.bundles.bundle import check_replaceable, load_bundle, save_bundle
    from smr_edge.config.loading import shipped
    from smr_edge.core.errors import InputError, OperationError
    from smr_training.api import REPORT, as_intervals, as_table
    from smr_training.classifier.history import read_history, suspect_notes
    from smr_training.classifier.retraining import retrain
    from smr_training.classifier.runs import ColumnRoles
    from smr_training.report import Section, write_report

    model = model or shipped("models", "classifier")
    current = load_bundle(model, "classifier")
    if out.resolve() == model.resolve():
        raise InputError(f"{out}: is the current model; name another folder, so that you can go back")
    check_replaceable(out)
    table = as_table(tables, reading, [label, *current.input_names])
    if intervals is None and table.find(label) is None:
        raise InputError(f"{table.source}: no column {label!r}; give the labels with --intervals")
    columns = ColumnRoles(label, ignore=suspect or ())
    spans = as_intervals(intervals, reading) if intervals else None
    data, left_out = read_history(current, table, spans, columns, new_fault or (), suspect_lead_days)
    notes = table.notes([label, *current.input_names])
    notes += [f"{int((data.labels >= 0).sum()):,} of {len(data.labels):,} rows have a label."]
    notes += suspect_notes(left_out)
    print(*notes, sep="\n", flush=True)

    result = retrain(current, data, seed)
    print(f"{result.changes}\n\n{result.grid().as_text()}\n")
    if result.regressions:
        worse = "; ".join(check.name for check in result.regressions)
        raise OperationError(f"the candidate is refused and not saved. It does worse on: {worse}")
    save_bundle(result.candidate, out)
    section = Section(
        "Against the current model",
        [f"Retrained from model {current.digest}.", *notes, result.changes, result.grid()],
    )
    write_report(out / REPORT, f"Retrained classifier: {tables[0].name}", [section])
    print(f"Saved {out}. To use it, name it as `classifier` in the controller's configuration.")
