from pathlib import Path
from typing import Annotated

import typer

from smr_tools.commands._options import TIME_HELP, JournalArgument


def command(
    state_dir: JournalArgument,
    out: Annotated[Path, typer.Option(help="A .csv or .parquet file.")],
    start: Annotated[str | None, typer.Option("--from", help=TIME_HELP)] = None,
    end: Annotated[str | None, typer.Option("--to", help="Likewise.")] = None,
    period_s: Annotated[
        float | None, typer.Option(min=0.001, help="Seconds between rows; the history's when not given.")
    ] = None,
    setpoints: Annotated[bool, typer.Option(help="Add the set points that the plant followed.")] = False,
) -> None:
    """Write the recorded history as a table."""
    import math
    from collections.abc import Iterator
    from itertools import chain

    from smr_edge.core.errors import InputError
    from smr_edge.journal import export
    from smr_edge.journal.reader import HistoryRow, read_journal
    from smr_edge.journal.schema import FILE_NAME
    from smr_edge.journal.times import controller_time_s
    from smr_edge.tables.files import is_parquet
    from smr_edge.tables.writer import write_chunks

    in_state = (out.parent / FILE_NAME).exists() and out.suffix.lower() != ".csv" and not is_parquet(out)
    if out.exists() and (in_state or out.samefile(state_dir) or out.suffix == ".sqlite"):
        raise InputError(f"{out}: may be a journal or a controller's own file; name another for --out")
    count, longest_gap_s = 0, 0.0

    def counted(first: HistoryRow, rest: Iterator[HistoryRow]) -> Iterator[HistoryRow]:
        nonlocal count, longest_gap_s
        last_s = first.time_s
        for row in chain([first], rest):
            count += 1
            longest_gap_s = max(longest_gap_s, row.time_s - last_s)
            last_s = row.time_s
            yield row

    with read_journal(state_dir, salvage=True) as reader:
        from_s, to_s = controller_time_s(reader, start, -math.inf), controller_time_s(reader, end, math.inf)
        rows = export.rows(reader, from_s, to_s, period_s)
        if (first := next(rows, None)) is None:
            raise InputError(f"{state_dir}: nothing is recorded in that range")
        write_chunks(out, export.chunks(reader, counted(first, rows), setpoints))
    print(f"{out}: {count:,} rows, at most {longest_gap_s:.4g} s apart")
