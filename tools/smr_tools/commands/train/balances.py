from pathlib import Path
from typing import Annotated

import typer


def command(
    table: Annotated[Path, typer.Argument(help="Healthy rows, with columns named as the channels.")],
    out: Annotated[Path, typer.Option(help="The diagnosis file to write; it may be --config itself.")],
    config: Annotated[
        Path | None, typer.Option(help="A diagnosis file.  [default: the reference plant's]")
    ] = None,
    margin: Annotated[
        float, typer.Option(min=1, max=100, help="A limit over the worst healthy average.")
    ] = 1.5,
    keep_limits: Annotated[bool, typer.Option("--keep-limits", help="Change the coefficients only.")] = False,
    time: Annotated[str | None, typer.Option(help="The time column.  [default: time_s or the like]")] = None,
    group: Annotated[str | None, typer.Option(help="The column that names runs.  [default: run]")] = None,
) -> None:
    """Fit the coefficients of the balances in a diagnosis file, and set their limits."""
    from smr_edge.config.diagnosis import DiagnosisConfig
    from smr_edge.config.loading import load_yaml, shipped
    from smr_edge.core.errors import InputError
    from smr_edge.core.files import replacing
    from smr_edge.tables.reader import read_table
    from smr_training.anomaly.balances import fit_balances, healthy_rows, rewritten

    source = config or shipped("configs", "diagnosis.yaml")
    settings, rows = load_yaml(source, DiagnosisConfig), read_table(table)
    if out.exists() and out.samefile(table):
        raise InputError(f"{out}: is the input table; name another file for --out")
    healthy = healthy_rows(rows, settings, time, group)
    fit = fit_balances(healthy, settings, margin)
    text = rewritten(source, fit._replace(limits={}) if keep_limits else fit, out.parent)
    with replacing(out) as scratch:
        scratch.write_text(text, encoding="utf-8")
    print(f"{out}: fitted to {healthy.summary()}")
    for name, balance in settings.balances.items():
        if name not in fit.limits:
            print(f"  {name}: unchanged, since it applies in too few of the rows")
            continue
        limits = balance.limits if keep_limits else fit.limits[name]
        listed = ", ".join(f"{limit:g} over {window_s:g} s" for window_s, limit in limits.items())
        print(f"  {name}: held-out RMS {fit.held_out_rms[name]:.3g} {balance.unit}; limit {listed}")
