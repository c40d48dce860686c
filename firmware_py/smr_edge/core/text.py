"""Tables for the terminal. They are plain text, so no name is read as markup, wrapped or cut."""

from collections.abc import Iterable


def aligned(rows: Iterable[Iterable[object]]) -> str:
    """Each column is as wide as its longest cell. A float shows four digits."""
    texts = [[f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in texts)
