from pathlib import Path
from typing import Annotated, Literal

import typer


def command(
    table: Annotated[Path, typer.Argument(help="Healthy rows, as CSV or Parquet.")],
    out: Annotated[Path, typer.Option(help="The folder for the bundle.")],
    calibrate: Annotated[
        Path | None, typer.Option(help="Other healthy rows, for the thresholds.  [default: part of TABLE]")
    ] = None,
    time: Annotated[str | None, typer.Option(help="The time column.  [default: time_s or the like]")] = None,
    group: Annotated[str | None, typer.Option(help="The column that names runs.  [default: run]")] = None,
    inputs: Annotated[str, typer.Option(help="Columns, as A,B.  [default: every sensor column]")] = "",
    method: Annotated[
        Literal["linear", "feedforward", "autoregressive"], typer.Option(help="The last two need --target.")
    ] = "linear",
    target: Annotated[str, typer.Option(help="What a network predicts, as A,B.")] = "",
    low_pass_s: Annotated[float, typer.Option(min=0, help="The time constant of a network's inputs.")] = 0.0,
    period_s: Annotated[
        float | None, typer.Option(min=1e-3, help="The model's period.  [default: the slowest channel's]")
    ] = None,
    false_alarm_rate: Annotated[
        float, typer.Option(min=0, max=0.2, help="The share of held-out rows that may be in alarm.")
    ] = 0.01,
    track_drift: Annotated[
        bool, typer.Option("--track-drift", help="Follow slow drift, and so miss faults that grow as slowly.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
) -> None:
    """Learn what is normal from healthy rows."""
    from smr_edge.bundles.bundle import check_replaceable, save_bundle
    from smr_edge.tables.reader import read_table
    from smr_training.anomaly.training import LONG_ROWS, Options, train_anomaly
    from smr_training.columns import listed, varying_labels

    check_replaceable(out)
    options = Options(
        method,
        listed(inputs),
        listed(target),
        low_pass_s,
        time,
        group,
        period_s,
        false_alarm_rate,
        track_drift,
        seed,
    )
    rows = read_table(table)
    bundle = train_anomaly(rows, options, read_table(calibrate) if calibrate else None)
    save_bundle(bundle, out)
    scores = bundle.manifest.scores
    print(f"{out}: {method} model of {', '.join(bundle.input_names)}")
    print(f"Prepared {scores['preparation']}.")
    print(f"In alarm on {scores['held_out_alarm_share']:.2%} of {scores['held_out_rows']:,} held-out rows.")
    for name in varying_labels(rows):
        print(
            f"Caution: the column {name!r} varies, but every row was learned as healthy. Remove any faults."
        )
    if scores["short_table"]:
        print(f"The limits are wide, because there are under {LONG_ROWS:,} rows and no --calibrate table.")
