from pathlib import Path
from typing import Annotated, Literal

import typer

_EVENTS_PRINTED = 30


def command(
    table: Annotated[Path, typer.Argument(help="A history, as CSV or Parquet.")],
    target: Annotated[str, typer.Option(help="The channel to review.")],
    out: Annotated[Path, typer.Option(help="The HTML report.")] = Path("review.html"),
    inputs: Annotated[str, typer.Option(help="What drives it, as A,B.  [default: every other sensor]")] = "",
    network: Annotated[Literal["autoregressive", "feedforward"], typer.Option()] = "autoregressive",
    low_pass_s: Annotated[
        float | None, typer.Option(min=0, help="The time constant of the inputs.  [default: fitted]")
    ] = None,
    when: Annotated[str, typer.Option(help="The rows to judge, such as 'power > 90'.  [default: all]")] = "",
    every_cluster: Annotated[
        bool,
        typer.Option("--every-cluster", help="As the paper: flag all outer clusters, even within noise."),
    ] = False,
    time: Annotated[str | None, typer.Option(help="The time column.  [default: time_s or the like]")] = None,
    group: Annotated[str | None, typer.Option(help="The column that names runs.  [default: run]")] = None,
) -> None:
    """Find the events in a history with an empirical and a hybrid model, and rank causes."""
    from smr_edge.core.errors import InputError
    from smr_edge.tables.reader import read_table
    from smr_training.anomaly.review import Options, review
    from smr_training.anomaly.review_report import agreement_text, moment, sections
    from smr_training.columns import listed
    from smr_training.report import write_report

    rows = read_table(table)
    if out.exists() and out.samefile(table):
        raise InputError(f"{out}: is the input table; name another file for --out")
    result = review(
        rows, Options(target, listed(inputs), network, low_pass_s, when, every_cluster, time, group)
    )
    write_report(out, f"Review of {result.history.names[0]} in {table.name}", sections(result))
    print(f"{out}: {len(result.events)} events")
    for event in result.events[:_EVENTS_PRINTED]:
        span = f"{moment(result, event.start)} to {moment(result, event.stop - 1)}"
        print(f"  {span}: peak error {event.peak_error:+.3g}, found by {event.found_by}")
    if len(result.events) > _EVENTS_PRINTED:
        print(f"  and {len(result.events) - _EVENTS_PRINTED:,} more")
    print(agreement_text(result))
    if linked := [rank.channel for rank in result.causes if rank.out_bits or rank.in_bits]:
        print("From cause to effect:", ", ".join(linked))
