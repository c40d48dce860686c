"""A tag list as parts of a plant file."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import ValidationError

from smr_edge.config.fieldbus import Address, Device
from smr_edge.config.plant import Channel, Setpoint
from smr_edge.config.schema import first_problem
from smr_edge.core.errors import InputError
from smr_edge.tag_import.addresses import AddressReader, Entry
from smr_edge.tag_import.columns import unknown_headings_in_words
from smr_edge.tag_import.registers import Numbering
from smr_edge.tag_import.rows import Sheet, TagRow
from smr_edge.tag_import.scaling import range_of
from smr_edge.tag_import.spellings import HANDSHAKE, INCREASES, ROLES, SWITCHES, folded, unit_of

_PROBLEMS_SHOWN = 10
_SPARE = re.compile(r"(spare|reserved?|unused|notused)\d*")

Place = tuple[str, ...]  # such as ("channels", name), ("handshake", "remote") or ("devices", name, key)


@dataclass
class TagList:
    """What a tag list says about a plant."""

    entries: dict[Place, Entry] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)  # the rows that are no points
    other_protocol_columns: list[str] = field(default_factory=list)  # passed over for the device's protocol


def interpret(sheet: Sheet, devices: Mapping[str, Device], numbering: Numbering | None) -> TagList:
    """Turn the rows into entries of a plant file, or raise one InputError that names the faulty rows.

    Nothing becomes a set point unless its role says so, because most exports mark every tag as writable.
    """
    found = TagList()
    addresses = AddressReader(devices, numbering)
    problems = []
    first_rows: dict[object, TagRow] = {}
    for row in sheet.rows:
        try:
            if _is_no_point(row):
                found.skipped.append(row.text("name") or _line_of(row))
                continue
            place, entry = _entry(row, addresses)
            first_row = first_rows.setdefault(entry.get("name", place), row)
            if first_row is not row:
                raise ValueError(f"{place[-1]} is given twice, first on {_line_of(first_row)}")
            found.entries[place] = entry
        except ValueError as error:
            cause = first_problem(error) if isinstance(error, ValidationError) else error
            problems.append(f"{row.place}, {row.text('name')[:40] or 'no name'}: {cause}")
    if problems:
        raise InputError(_report(problems, sheet.unused_headings))
    found.other_protocol_columns = sorted(addresses.other_protocol_columns)
    return found


def _report(problems: list[str], unused_headings: list[str]) -> str:
    """The first few problems. An unknown heading is often their cause, so all of those are named too."""
    lines = problems[:_PROBLEMS_SHOWN]
    if len(problems) > _PROBLEMS_SHOWN:
        lines.append(f"and {len(problems) - _PROBLEMS_SHOWN} more")
    if unused_headings:
        lines.append(unknown_headings_in_words(unused_headings))
    return "\n".join(lines)


def _line_of(row: TagRow) -> str:
    return row.place.rpartition(", ")[2]


def _is_no_point(row: TagRow) -> bool:
    """Whether the row is a section's heading, a spare register, or marked to be left out."""
    is_heading = len(row.cells) <= 1 and not row.cells.keys() & {"address", "node", "offset"}
    is_spare = _SPARE.fullmatch(folded(row.text("name"))) is not None
    return is_heading or is_spare or row.word("role", ROLES) == "skip"


def _entry(row: TagRow, addresses: AddressReader) -> tuple[Place, Entry]:
    """Where the row belongs in the plant file, and what it puts there."""
    role = row.word("role", ROLES) or "channel"
    if role != "setpoint" and "readback" in row.cells:
        raise ValueError("has a read-back, so its role should be setpoint")
    if role in ("channel", "setpoint"):
        point = _point(row, role, addresses)
        (Channel if role == "channel" else Setpoint).model_validate(point)
        return (f"{role}s", point["name"]), point
    address = addresses.address(row)
    Address.model_validate(address)
    place = ("handshake", role) if role in HANDSHAKE else ("devices", addresses.device_of(row), role)
    return place, address


def _point(row: TagRow, role: str, addresses: AddressReader) -> Entry:
    """A channel or a set point."""
    low, high = range_of(row)
    address = addresses.address(row)
    is_switch = address.get("type") == "bool"
    if is_switch:
        low, high = low or 0, high or 1
    if low is None or high is None:
        raise ValueError("needs a range, as a low and a high; a reading outside it counts as bad")
    point: Entry = {
        "name": usable_name(row.text("name")),
        "description": row.cells.get("description"),
        "unit": unit_of(row.text("unit") or "1"),
        "low": low,
        "high": high,
    }
    if is_switch or row.word("discrete", SWITCHES) == "yes":
        point["discrete"] = True
    if role == "channel":
        point["noise"] = row.number("noise")
        point["uncertainty"] = row.number("uncertainty")
    else:
        point["rate_per_s"] = row.number("rate_per_s")
        point["increase"] = row.word("increase", INCREASES)
        point["readback"] = addresses.readback(row) if "readback" in row.cells else None
    point["address"] = address
    return {key: value for key, value in point.items() if value is not None}


def usable_name(tag: str) -> str:
    """A name that is usable in a formula: `10-TT-101.PV` becomes `tag_10_TT_101_PV`."""
    decomposed = unicodedata.normalize("NFKD", tag)
    without_accents = "".join(character for character in decomposed if not unicodedata.combining(character))
    name = re.sub(r"\W+", "_", without_accents, flags=re.ASCII).strip("_")
    if not name:
        raise ValueError("needs a name with a Latin letter or a digit")
    return f"tag_{name}" if name[0].isdigit() else name
