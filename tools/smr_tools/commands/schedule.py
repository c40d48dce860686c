from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from smr_edge.core.errors import InputError
from smr_edge.tables.options import ReadOptions
from smr_tools.commands._options import reads_tables
from smr_tools.commands._remote import remote, report

if TYPE_CHECKING:
    from smr_edge.api.client import Client


@reads_tables
@remote
def command(
    client: "Client",
    reading: ReadOptions,
    table: Annotated[Path | None, typer.Argument(help="A time and a target in each row.")] = None,
    column: Annotated[str | None, typer.Option(help="The column of targets, if there are several.")] = None,
    unit: Annotated[str | None, typer.Option(help="Of its numbers.  [default: from its heading]")] = None,
    from_now: Annotated[
        bool, typer.Option("--from-now", help="Shift the rows, so that the first is due now.")
    ] = False,
    clear: Annotated[bool, typer.Option("--clear", help="Withdraw the schedule; the plant stays.")] = False,
) -> None:
    """Replace the dated schedule of a running controller."""
    from smr_edge.tables.reader import read_table
    from smr_edge.tables.schedules import is_dated, schedule_rows

    if clear == (table is not None):
        raise InputError("give either a table or --clear")
    rows = schedule_rows(read_table(table, reading), column, unit) if table else []
    if rows and not (from_now or is_dated(rows)):
        raise InputError(f"{table}: its times are no dates; give --from-now to begin with its first row now")
    report(client.replace_schedule(rows, from_now))
