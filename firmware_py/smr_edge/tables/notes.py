"""The lines that tell a user which columns and cells of a table were not used."""

from collections.abc import Mapping

from smr_edge.tables import cells, headings
from smr_edge.tables.cells import Column


def left_out_lines(columns: Mapping[str, Column]) -> list[str]:
    """A line for each cause for which these columns were left out."""
    by_cause: dict[str, list[str]] = {}
    for name, column in columns.items():
        by_cause.setdefault(_cause(name, column), []).append(name)
    return [
        f"Columns left out, {cause} ({len(names):,}): {headings.quoted(names)}"
        for cause, names in by_cause.items()
    ]


def _cause(name: str, column: Column) -> str:
    if headings.names_a_time(name) or column.dtype.kind == "M":
        return "as they give a date or a time"
    if cells.holds_readings(column):
        return "as they are not inputs"
    sample = cells.spread_sample(column) if column.dtype.kind in "TUO" else []
    if not sample:
        return "as they hold no reading"
    return f"as they hold text such as {sample[0][:30]!r}"


def missing_lines(counts: Mapping[str, Mapping[str, int]], rows: int) -> list[str]:
    """A line for each column that has missing cells. `counts` gives their number by column and cause."""
    lines = []
    for name, by_cause in counts.items():
        if by_cause:
            causes = ", ".join(f"{count:,} {cause}" for cause, count in by_cause.items())
            lines.append(f"Cells taken as missing in {name!r}, of {rows:,}: {causes}")
    return lines
