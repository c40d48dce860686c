"""A tag list as parts of a plant file."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ValidationError

from smr_edge.config.fieldbus import Address, Device
from smr_edge.config.plant import Channel, Setpoint
from smr_edge.config.schema import first_problem
from smr_edge.core.errors import InputError
from smr_tools.onboarding.addresses import Addresses, Numbering, scaling_of
from smr_tools.onboarding.rows import Row
from smr_tools.onboarding.spellings import HANDSHAKE, INCREASES, ROLES, SWITCHES, TYPES, UNITS, folded

_PROBLEMS_SHOWN = 10
_SPARE = re.compile(r"(spare|reserved?|unused|notused)\d*")
_RANGE = re.compile(r"(.+?)\s*(?:\.{2,3}|…|\bto\b|(?<=\d)\s*[-–])\s*(.+)", re.IGNORECASE)

Place = tuple[str, ...]  # such as ("channels", name), ("handshake", "remote") or ("devices", name, key)


@dataclass
class TagList:
    entries: dict[Place, dict[str, Any]] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)


def _name(tag: str) -> str:
    """`10-TT-101.PV` is `tag_10_TT_101_PV`: a name must be usable in a formula."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", tag) if not unicodedata.combining(c))
    name = re.sub(r"\W+", "_", plain, flags=re.ASCII).strip("_")
    if not name:
        raise ValueError("needs a name with a Latin letter or a digit")
    return f"tag_{name}" if name[0].isdigit() else name


def _range(row: Row) -> tuple[float | None, float | None]:
    low, high = row.number("low"), row.number("high")
    if low is not None or high is not None or not row.text("range"):
        return low, high
    if not (match := _RANGE.fullmatch(row.text("range")[:80])):
        raise ValueError(f"the range {row.text('range')[:40]!r} does not read like 0..100")
    return row.parsed("range", match[1]), row.parsed("range", match[2])


def _point(row: Row, role: str, addresses: Addresses) -> dict[str, Any]:
    low, high = _range(row)
    scaling = scaling_of(row, low, high)
    address = addresses.of(row) | scaling
    switch = "bool" in (address.get("type"), TYPES.get(folded(row.text("type"))))
    if switch:
        low, high = low or 0, high or 1
    if low is None or high is None:
        raise ValueError("needs a range, as a low and a high; a reading outside it counts as bad")
    unit = row.text("unit") or "1"
    point: dict[str, Any] = {
        "name": _name(row.text("name")),
        "description": row.text("description") or None,
        "unit": UNITS.get(unit.replace(" ", "").casefold(), unit),
        "low": low,
        "high": high,
        "discrete": switch or row.word("discrete", SWITCHES) == "yes" or None,
    }
    if role == "channel":
        point |= {key: row.number(key) for key in ("noise", "uncertainty")}
    else:
        point |= {"rate_per_s": row.number("rate_per_s"), "increase": row.word("increase", INCREASES)}
        point["readback"] = addresses.of(row, readback=True) | scaling if row.text("readback") else None
    return {key: value for key, value in point.items() if value is not None} | {"address": address}


def _entry(row: Row, role: str, addresses: Addresses) -> tuple[Place, dict[str, Any], type[BaseModel]]:
    if role in ("channel", "setpoint"):
        point = _point(row, role, addresses)
        return (f"{role}s", point["name"]), point, Channel if role == "channel" else Setpoint
    place = ("handshake", role) if role in HANDSHAKE else ("devices", addresses.device_of(row), role)
    return place, addresses.of(row), Address


def _is_no_point(row: Row) -> bool:
    """A section's heading, a spare register, or a row that is marked to be left out."""
    heading = len(row.cells) <= 1 and not row.cells.keys() & {"address", "node", "offset"}
    return heading or bool(_SPARE.fullmatch(folded(row.text("name")))) or row.word("role", ROLES) == "skip"


def interpret(rows: Sequence[Row], devices: Mapping[str, Device], numbering: Numbering | None) -> TagList:
    """Nothing becomes a set point unless its role says so: most exports mark every tag as writable."""
    found, addresses, problems = TagList(), Addresses(devices, numbering), []
    given_at: dict[object, str] = {}
    for row in rows:
        try:
            if _is_no_point(row):
                found.skipped += [row.text("name") or row.place.rpartition(", ")[2]]
                continue
            place, entry, schema = _entry(row, row.word("role", ROLES) or "channel", addresses)
            schema.model_validate(entry)
            if (first := given_at.setdefault(entry.get("name", place), row.place)) != row.place:
                raise ValueError(f"{place[-1]} is given twice, first on {first.rpartition(', ')[2]}")
            found.entries[place] = entry
        except ValueError as error:
            cause = first_problem(error) if isinstance(error, ValidationError) else error
            problems.append(f"{row.place}, {row.text('name')[:40] or 'no name'}: {cause}")
    if problems:
        more = [f"and {len(problems) - _PROBLEMS_SHOWN} more"] if len(problems) > _PROBLEMS_SHOWN else []
        raise InputError("\n".join(problems[:_PROBLEMS_SHOWN] + more))
    return found
