"""`smr train anomaly`: learn what is normal from healthy rows."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from smr_edge.tables.options import ReadOptions
from smr_tools.commands._options import TablesArgument, reads_tables


@reads_tables
def command(
    tables: TablesArgument,
    out: Annotated[Path, typer.Option(help="The folder for the bundle.")],
    calibrate: Annotated[
        Path | None, typer.Option(help="Other healthy rows, for the thresholds.  [default: part of TABLE]")
    ] = None,
    inputs: Annotated[str, typer.Option(help="Columns, as A,B.  [default: every sensor column]")] = "",
    operating_point: Annotated[
        str,
        typer.Option(
            help="The channels that set the operating point, as A,B. The rest are judged given them."
        ),
    ] = "",
    method: Annotated[
        Literal["linear", "feedforward", "autoregressive"], typer.Option(help="The last two need --target.")
    ] = "linear",
    target: Annotated[str, typer.Option(help="What a network predicts, as A,B.")] = "",
    low_pass_s: Annotated[float, typer.Option(min=0, help="The time constant of a network's inputs.")] = 0.0,
    period_s: Annotated[
        float | None, typer.Option(min=1e-3, help="The model's period.  [default: the slowest channel's]")
    ] = None,
    false_alarm_rate: Annotated[
        float, typer.Option(min=0, max=0.2, help="The share of healthy rows that may be in alarm.")
    ] = 0.01,
    track_drift: Annotated[
        bool, typer.Option("--track-drift", help="Follow slow drift, and so miss faults that grow as slowly.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
    *,
    reading: ReadOptions,
) -> None:
    """Learn what is normal from healthy rows."""
    from smr_training import api

    model = api.train_anomaly(
        tables,
        out,
        calibrate=calibrate,
        inputs=inputs,
        operating_point=operating_point,
        method=method,
        target=target,
        low_pass_s=low_pass_s,
        period_s=period_s,
        false_alarm_rate=false_alarm_rate,
        track_drift=track_drift,
        seed=seed,
        reading=reading,
    )
    print(*model.summary, sep="\n")
