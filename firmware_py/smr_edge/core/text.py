"""Plain text: decoding the bytes of a user's file, and aligning a table for the terminal."""

import math
from collections.abc import Iterable

from smr_edge.core.errors import InputError

# Offered every code page, the detector takes the "°C" of a short Windows file for Chinese.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def text_encoding(content: bytes, source: str) -> str:
    """The name of the codec that reads a file saved as UTF-8, UTF-16 or Windows-1252.

    `source` names the file in the InputError for anything else.
    """
    from charset_normalizer import from_bytes  # here, so that commands that read no file start sooner

    # The library's own ranking is made for prose, and takes some UTF-8 tables for Windows-1252.
    # So no text counts as too messy, and the order of `_ENCODINGS` decides among those that fit.
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    if not matches:
        raise InputError(f"{source}: is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    return min((match.encoding for match in matches), key=_ENCODINGS.index)


def decode_text(content: bytes, source: str) -> str:
    """A file's bytes as text, without a byte-order mark."""
    return content.decode(text_encoding(content, source)).removeprefix("\ufeff")


def in_words(name: str) -> str:
    """A configured name, such as `coolant_leak`, as it reads in a sentence."""
    return name.replace("_", " ")


def counted(number: int, noun: str) -> str:
    """Such as "1 run" or "1,200 runs"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def aligned(rows: Iterable[Iterable[object]]) -> str:
    """Lay rows out in columns, each as wide as its longest cell. A float shows four digits.

    The result is plain text, so no name is read as markup, wrapped or cut.
    """
    texts = [[f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in texts)
