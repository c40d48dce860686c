"""Which column of a tag list holds what."""

from collections.abc import Sequence
from difflib import get_close_matches
from itertools import pairwise
from typing import NamedTuple

from smr_edge.core.errors import InputError
from smr_edge.tables.cells import to_number
from smr_edge.tables.table import Table
from smr_edge.tag_import.spellings import BLANKS, COLUMNS, ROLES, folded

# A list needs one column from each of these groups.
_NEEDED = (("name",), ("address", "node", "offset"))
_HEADINGS_SHOWN = 100
_MISSPELT_ROLE_LIKENESS = 0.75


class TagListColumns(NamedTuple):
    """The heading of the column that has each meaning, and the headings that have none."""

    headings: dict[str, str]  # by meaning
    doubtful: dict[str, str]  # those among them that might also mean something else
    unused: list[str]


def match_columns(table: Table, chosen: Sequence[str]) -> TagListColumns:
    """Give the columns their meanings: first by the user's KEY=HEADING choices, then by their headings."""
    choices = _read_choices(table, chosen)
    free = {folded(name): name for name in reversed(table.names) if name not in choices.values()}
    guesses = {}
    for meaning, spellings in COLUMNS.items():
        found = [free[spelling] for spelling in spellings.split() if spelling in free]
        if found and meaning not in choices:
            guesses[meaning] = found[0]

    if "role" in guesses and _holds_foreign_roles(_filled_cells(table, guesses["role"])):
        del guesses["role"]
    headings = guesses | {meaning: heading for meaning, heading in choices.items() if heading is not None}
    # Beside an address, Offset may be a number to add to the value. If it is always 0, it says nothing.
    has_address = "address" in headings or "node" in headings
    if "offset" in guesses and has_address and _are_zeros(_filled_cells(table, guesses["offset"])):
        del headings["offset"]

    doubtful = {}
    if folded(guesses.get("scale", "")) == "gain":  # some makers multiply by it, and others divide
        doubtful["scale"] = guesses["scale"]
    if folded(guesses.get("index", "")) == "index" and _may_number_rows(table, guesses["index"]):
        doubtful["index"] = guesses["index"]

    unused = [name for name in table.names if name not in headings.values()]
    missing = [group[0] for group in _NEEDED if not headings.keys() & set(group)]
    if missing:
        options = " ".join(f"--column {meaning}=HEADING" for meaning in missing)
        raise InputError(
            f"{table.source}: no column is known as the {' or as the '.join(missing)}; "
            f"say which with {options}\n{unknown_headings_in_words(unused)}"
        )
    return TagListColumns(headings, doubtful, unused)


def unknown_headings_in_words(unused: Sequence[str]) -> str:
    """A line that names all the unused headings, and the meanings that the user may give them."""
    shown = ", ".join(repr(name[:40]) for name in unused[:_HEADINGS_SHOWN]) or "none"
    return f"Headings not used: {shown}. The KEY of --column KEY=HEADING is one of {', '.join(COLUMNS)}"


def _read_choices(table: Table, chosen: Sequence[str]) -> dict[str, str | None]:
    """The heading for each chosen meaning. It is None for `KEY=`, which says that no column means that."""
    choices: dict[str, str | None] = {}
    problems = []
    for choice in chosen:
        meaning, equals, heading = choice.partition("=")
        if meaning not in COLUMNS or not equals:
            problems.append(f"--column {choice}: write KEY=HEADING, where KEY is one of {', '.join(COLUMNS)}")
            continue
        try:
            choices[meaning] = table.require(heading)[0] if heading else None
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError("\n".join(problems))
    return choices


def _filled_cells(table: Table, heading: str) -> list[str]:
    return [cell for cell in table.text(heading).tolist() if cell.casefold() not in BLANKS]


def _holds_foreign_roles(cells: list[str]) -> bool:
    """Whether the roles are another program's: none of them is one of ours, or a misspelling of one."""
    words = {folded(cell[:40]) for cell in cells}
    return bool(words) and not any(
        get_close_matches(word, ROLES, 1, _MISSPELT_ROLE_LIKENESS) for word in words
    )


def _are_zeros(cells: list[str]) -> bool:
    return all(to_number(cell.replace(",", "."), ".") == 0 for cell in cells)


def _may_number_rows(table: Table, heading: str) -> bool:
    """Whether a column holds rising numbers in most rows, as row numbers would."""
    numbers = [to_number(cell, ".") or 0 for cell in _filled_cells(table, heading)]
    return 2 * len(numbers) > table.rows and all(earlier < later for earlier, later in pairwise(numbers))
