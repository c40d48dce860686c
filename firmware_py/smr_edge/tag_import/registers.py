"""The ways in which tag lists write a Modbus register."""

import re
from typing import Any, Literal

Numbering = Literal["modicon", "from-0", "from-1"]

# Such as 40001, 4x0001, 30004.2 or 30004:2.
REGISTER = re.compile(
    r"(?:(?P<area>[0134])[x:])?(?P<number>\d{1,6})(?:[.,:/](?P<bit>\d{1,2}))?", re.IGNORECASE
)
_HEXADECIMAL = re.compile(r"0x[0-9a-f]{1,4}", re.IGNORECASE)
_TABLE_OF_DIGIT = {"0": "coil", "1": "discrete", "3": "input", "4": "holding"}
_MODICON_DIGITS = 5  # at least: one for the table and four for the register
_SAY_WHICH = "say how the list counts with --numbering modicon (40001 is the first), from-0 or from-1"


def parse_register(cell: str, listed_table: str | None, numbering: Numbering | None) -> dict[str, Any]:
    """The `table`, `offset` and any `bit` of a register. `listed_table` is what another column says."""
    if numbering != "modicon" and _HEXADECIMAL.fullmatch(cell):
        if numbering is None:
            raise ValueError(f"0x may start a coil or a hexadecimal number; {_SAY_WHICH}")
        cell = str(int(cell, 16))
    match = REGISTER.fullmatch(cell)
    if not match:
        raise ValueError(f"{cell[:40]!r} is not a Modbus register such as 40001, 300001, 4x0001 or 40001.3")

    area, digits = match["area"], match["number"]
    if numbering in ("from-0", "from-1"):
        table = _TABLE_OF_DIGIT.get(area, listed_table or "holding")
        offset = int(digits) - (1 if numbering == "from-1" else 0)
    elif area:
        table, offset = _modicon(area + digits.zfill(_MODICON_DIGITS - 1))
    elif numbering == "modicon" or len(digits) >= _MODICON_DIGITS:
        table, offset = _modicon(digits.zfill(_MODICON_DIGITS))  # a spreadsheet drops a coil's leading zeros
    else:
        raise ValueError(f"the address {cell} can be read in more than one way; {_SAY_WHICH}")
    if listed_table not in (None, table):
        raise ValueError(
            f"the address {cell} is in the {table} table, not the {listed_table} table; {_SAY_WHICH}"
        )

    register: dict[str, Any] = {"table": table, "offset": offset}
    if match["bit"]:
        register["bit"] = int(match["bit"])
    return register


def _modicon(digits: str) -> tuple[str, int]:
    """The first digit gives the table, and the rest count its registers from 1."""
    if digits[0] not in _TABLE_OF_DIGIT or int(digits[1:]) == 0:
        raise ValueError(f"{digits} is not a register such as 30001 or 400001; {_SAY_WHICH}")
    return _TABLE_OF_DIGIT[digits[0]], int(digits[1:]) - 1
