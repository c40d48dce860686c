"""`smr train balances`: fit the balances of a diagnosis file to healthy rows."""

from pathlib import Path
from typing import Annotated

import typer

from smr_edge.tables.options import ReadOptions
from smr_tools.commands._options import reads_tables, refuse_input_as_output


@reads_tables
def command(
    out: Annotated[Path, typer.Option(help="The diagnosis file to write; it may be --config itself.")],
    tables: Annotated[
        list[Path] | None,
        typer.Argument(help="Healthy rows of the channels; simulated reference plants if not given."),
    ] = None,
    config: Annotated[
        Path | None, typer.Option(help="A diagnosis file.  [default: the reference plant's]")
    ] = None,
    margin: Annotated[
        float, typer.Option(min=1, max=100, help="A limit over the worst healthy average.")
    ] = 1.5,
    keep_limits: Annotated[bool, typer.Option("--keep-limits", help="Change the coefficients only.")] = False,
    *,
    reading: ReadOptions,
) -> None:
    """Fit the coefficients of the balances in a diagnosis file, and set their limits."""
    from smr_edge.config.diagnosis import DiagnosisConfig
    from smr_edge.config.loading import load_yaml, shipped
    from smr_edge.core.files import replacing
    from smr_edge.tables.reader import read_table
    from smr_training.anomaly.balances import fit_balances, healthy_rows, rewritten

    source = config or shipped("configs", "diagnosis.yaml")
    settings = load_yaml(source, DiagnosisConfig)
    if not tables:
        from smr_training.shipped.anomaly import fit_reference_balances

        fit, data = fit_reference_balances(settings, margin), "simulated reference plants"
    else:
        refuse_input_as_output(out, tables)
        table = read_table(tables, reading)
        healthy = healthy_rows(table, settings, reading.time, reading.group)
        for note in table.notes(healthy.names):
            print(note)
        fit, data = fit_balances(healthy, settings, margin), healthy.summary()
    text = rewritten(source, fit._replace(limits={}) if keep_limits else fit, out.parent)
    with replacing(out) as scratch:
        scratch.write_text(text, encoding="utf-8")
    print(f"{out}: fitted to {data}")
    for name, balance in settings.balances.items():
        if name not in fit.limits:
            print(f"  {name}: unchanged, since it applies in too few of the rows")
            continue
        limits = balance.limits if keep_limits else fit.limits[name]
        listed = ", ".join(f"{limit:g} over {window_s:g} s" for window_s, limit in limits.items())
        print(f"  {name}: held-out RMS {fit.held_out_rms[name]:.3g} {balance.unit}; limit {listed}")
