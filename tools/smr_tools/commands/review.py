"""`smr review`: find the events in a history."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from smr_edge.tables.options import ReadOptions
from smr_tools.commands._options import TablesArgument, reads_tables, refuse_input_as_output

_EVENTS_PRINTED = 30


@reads_tables
def command(
    tables: TablesArgument,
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
    *,
    reading: ReadOptions,
) -> None:
    """Find the events in a history with an empirical and a hybrid model, and rank causes."""
    from smr_training.anomaly.review import ReviewOptions, review
    from smr_training.anomaly.review_report import agreement_text, moment, sections
    from smr_training.api import as_table
    from smr_training.columns import listed
    from smr_training.report import write_report

    refuse_input_as_output(out, tables)
    table = as_table(tables, reading, [target, *listed(inputs)])
    result = review(table, ReviewOptions(target, listed(inputs), network, low_pass_s, when, every_cluster))
    write_report(out, f"Review of {result.history.names[0]} in {Path(table.source).name}", sections(result))
    for note in table.notes(result.history.names):
        print(note)
    print(f"{out}: {len(result.events)} events")
    for event in result.events[:_EVENTS_PRINTED]:
        span = f"{moment(result, event.start)} to {moment(result, event.stop - 1)}"
        print(f"  {span}: peak error {event.peak_error:+.3g}, found by {event.found_by}")
    if len(result.events) > _EVENTS_PRINTED:
        print(f"  and {len(result.events) - _EVENTS_PRINTED:,} more")
    print(agreement_text(result))
    if linked := [rank.channel for rank in result.causes if rank.out_bits or rank.in_bits]:
        print("From cause to effect:", ", ".join(linked))
