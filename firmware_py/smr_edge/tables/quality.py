"""Quality columns, which say of each reading whether it is good.

In a reactor's tables `quality` may also be a reading, the share of steam, so the cells decide.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from smr_edge.core.errors import InputError
from smr_edge.tables import headings
from smr_edge.tables.cells import Mask, numbered
from smr_edge.tables.table import Table

_QUALITY_WORDS = ("quality", "qual", "qc", "qualität")
_VAGUE_WORDS = ("status", "q", "flag", "state", "valid")  # a pump has a status, too, and Q may be a flow
_FILLER_WORDS = ("opc", "code", "data", "value", "val", "detail")

_GOOD_WORD = re.compile(r"good.*|ok|valid|gut", re.IGNORECASE)
_BAD_WORD = re.compile(r"(bad|uncertain|questionable|doubtful|suspect|invalid|schlecht).*", re.IGNORECASE)
_CLASSIC_GOOD = range(192, 256)  # OPC Classic: the two high bits of the low byte are set
_CLASSIC_PLAIN_GOOD = 192  # the usual one of those
_UA_UNCERTAIN = 0x4000_0000  # OPC UA: status codes from here up are uncertain or bad
_MOST_CODES = 64  # a column with more distinct cells holds readings


def names_quality(name: str) -> bool:
    """Whether the whole heading is one such as `Quality` or `StatusCode`."""
    parts = [word for word in headings.words(name) if word not in _FILLER_WORDS]
    return len(parts) == 1 and parts[0] in (*_QUALITY_WORDS, *_VAGUE_WORDS)


def is_vague(name: str) -> bool:
    """Whether the heading, like `Status` or `Q`, could as well be that of a reading."""
    return not set(headings.words(name)) & set(_QUALITY_WORDS)


def apply_quality_columns(table: Table) -> Table:
    """Take the quality columns out of a wide table, and mark the readings that they call bad."""
    marked = _marked_channels(table)
    if not marked:
        return table
    bad_quality = dict(table.bad_quality)
    for channels, bad in zip(marked.values(), bad_cells(table, list(marked)), strict=True):
        for channel in channels:
            bad_quality[channel] = bad_quality.get(channel, False) | bad
    columns = {name: column for name, column in table.columns.items() if name not in marked}
    remark = f"Columns read as quality ({len(marked):,}): {headings.quoted(list(marked))}"
    return replace(table, columns=columns, bad_quality=bad_quality, remarks=(*table.remarks, remark))


def _marked_channels(table: Table) -> dict[str, list[str]]:
    """For each quality column, the channels that it applies to: the one it is named after, or all."""
    plain_data = {table.find(name) for name in table.options.data_columns}
    by_words = {_stem(headings.words(name)): name for name in table.names}
    marked = {}
    for name in table.names:
        parts = list(_stem(headings.words(name)))
        markers = [word for word in parts[-1:] + parts[:1] if word in (*_QUALITY_WORDS, *_VAGUE_WORDS)]
        if not markers or name in plain_data:
            continue
        without_marker = parts[:-1] if parts[-1] == markers[0] else parts[1:]
        channel = by_words.get(tuple(without_marker))
        if channel is not None and _holds_codes(table, name, must_be_known=is_vague(name)):
            marked[name] = [channel]
        elif len(parts) == 1 and not is_vague(name) and _holds_codes(table, name, must_be_known=True):
            marked[name] = [other for other in table.channel_names() if other != name]
    return marked


def _stem(parts: Sequence[str]) -> tuple[str, ...]:
    """A heading's words without fillers, so that `PT101.Quality` can be matched with `PT101.Value`."""
    return tuple(word for word in parts if word not in _FILLER_WORDS)


def _holds_codes(table: Table, name: str, must_be_known: bool) -> bool:
    """Whether the cells are a few words or whole numbers. If `must_be_known`, one must mean good or bad."""
    distinct = {cell for cell in table.text(name).tolist() if cell}
    if len(distinct) > _MOST_CODES or any(_code(cell) is None and _is_fraction(cell) for cell in distinct):
        return False
    if not must_be_known:
        return True
    given = {_spelling(str(code)) for code in table.options.good_quality}
    if is_vague(name):
        return any(
            cell.casefold().startswith("good") or _code(cell) == _CLASSIC_PLAIN_GOOD for cell in distinct
        )
    return any(
        _GOOD_WORD.fullmatch(cell)
        or _BAD_WORD.fullmatch(cell)
        or _code(cell) == _CLASSIC_PLAIN_GOOD
        or _spelling(cell) in given
        for cell in distinct
    )


def _is_fraction(cell: str) -> bool:
    return re.fullmatch(r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?", cell) is not None


def _code(cell: str) -> int | None:
    """A whole number in decimal or hexadecimal, as 32 bits without a sign."""
    if re.fullmatch(r"0[xX][0-9a-fA-F]{1,8}", cell):
        return int(cell, 16)
    whole = re.fullmatch(r"(-?\d{1,10})([.,]0*)?", cell)
    return int(whole[1]) % 2**32 if whole else None


def _spelling(cell: str) -> str | int:
    """A form in which equal codes compare equal, such as `0xC0` and `192`, or `Good` and `GOOD`."""
    code = _code(cell)
    return cell.casefold() if code is None else code


def bad_cells(table: Table, names: Sequence[str]) -> list[Mask]:
    """For each quality column, the rows that are not good. Uncertain is not good; an empty cell is.

    The columns are judged together, because 0 is bad beside OPC Classic's 192 and good in OPC UA.
    """
    columns = [numbered(table.text(name)) for name in names]
    distinct = list(dict.fromkeys(cell for cells, _ in columns for cell in cells if cell))
    good = _good_cells(distinct, [str(code) for code in table.options.good_quality])
    if distinct and not good:
        raise InputError(
            f"{table.source}, column {names[0]!r}: which of the quality codes {headings.quoted(distinct)} "
            "mean good? Give --good-quality, or --data-column if this is no quality"
        )
    return [np.array([bool(cell) and cell not in good for cell in cells])[rows] for cells, rows in columns]


def _good_cells(cells: Sequence[str], given: Sequence[str]) -> set[str]:
    """The cells that mean good, or none if the convention cannot be told."""
    if given:
        return {cell for cell in cells if _spelling(cell) in map(_spelling, given)}
    good = {cell for cell in cells if _GOOD_WORD.fullmatch(cell) or cell.casefold() == "true"}
    codes = {cell: code for cell in cells if (code := _code(cell)) is not None}
    values = set(codes.values())
    if any(code >= _UA_UNCERTAIN for code in values):
        return good | {cell for cell, code in codes.items() if code < _UA_UNCERTAIN}
    if any(code % 256 in _CLASSIC_GOOD for code in values):
        return good | {cell for cell, code in codes.items() if code % 256 in _CLASSIC_GOOD}
    if len(values) == 1:  # a code that never changes marks nothing
        return good | set(codes)
    return set() if values else good
