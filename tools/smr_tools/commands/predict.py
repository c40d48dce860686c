from pathlib import Path
from typing import Annotated

import typer

_MODULES = {
    "classifier": "smr_edge.diagnosis.recognition",
    "anomaly": "smr_edge.diagnosis.empirical",
    "surrogate": "smr_edge.margins.surrogate",
}


def command(
    model: Annotated[Path, typer.Argument(help="The folder of a model bundle.")],
    table: Annotated[Path, typer.Argument(help="A CSV or Parquet file with the model's inputs.")],
    out: Annotated[Path, typer.Option(help="The file to write: one row for each input row.")],
    time: Annotated[str | None, typer.Option(help="The time column.  [default: time_s or the like]")] = None,
    group: Annotated[str | None, typer.Option(help="The column that names runs.  [default: run]")] = None,
) -> None:
    """Stream a table through a model with the box's own code."""
    import importlib

    from smr_edge.bundles.bundle import load_bundle
    from smr_edge.core.errors import InputError
    from smr_edge.tables.reader import read_table
    from smr_edge.tables.writer import write_table

    bundle = load_bundle(model)
    rows = read_table(table)
    if out.exists() and out.samefile(table):
        raise InputError(f"{out}: is the input table; name another file for --out")
    module = importlib.import_module(_MODULES[bundle.manifest.kind])
    write_table(out, module.predict_table(bundle, rows, time, group))
    print(f"{out}: {rows.rows:,} rows")
