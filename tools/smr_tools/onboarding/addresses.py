"""A row's address, as the plant file writes it."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from smr_edge.config.fieldbus import BIT_TABLES, Device
from smr_tools.onboarding.rows import Row
from smr_tools.onboarding.spellings import ORDERS, SCALINGS, SWITCHES, TABLES, TYPES

Numbering = Literal["modicon", "from-0", "from-1"]

_TABLE_OF_DIGIT = {"0": "coil", "1": "discrete", "3": "input", "4": "holding"}
_REGISTER = re.compile(
    r"(?:(?P<area>[0134])[x:])?(?P<number>\d{1,6})(?:[.,:/](?P<bit>\d{1,2}))?", re.IGNORECASE
)
_HEXADECIMAL = re.compile(r"0x[0-9a-f]{1,4}", re.IGNORECASE)
_INDEXED = re.compile(r"ns=(\d+);(.+)", re.IGNORECASE)
_SAY_WHICH = "say how the list counts with --numbering modicon (40001 is the first), from-0 or from-1"


def _modicon(digits: str) -> tuple[str, int]:
    digits = digits.zfill(5)  # a spreadsheet drops a coil's leading zeros
    if digits[0] not in _TABLE_OF_DIGIT or not int(digits[1:]):
        raise ValueError(f"{digits} is not a register such as 30001 or 400001; {_SAY_WHICH}")
    return _TABLE_OF_DIGIT[digits[0]], int(digits[1:]) - 1


def _register(cell: str, table: str | None, numbering: Numbering | None) -> dict[str, Any]:
    if numbering != "modicon" and _HEXADECIMAL.fullmatch(cell):
        cell = str(int(cell, 16)) if numbering else ""
        if not cell:
            raise ValueError(f"0x may start a coil or a hexadecimal number; {_SAY_WHICH}")
    match = _REGISTER.fullmatch(cell)
    if not match:
        raise ValueError(f"{cell[:40]!r} is not a Modbus register such as 40001, 300001, 4x0001 or 40001.3")
    area, digits = match["area"], match["number"]
    if numbering in ("from-0", "from-1"):
        shown, offset = _TABLE_OF_DIGIT.get(area, table or "holding"), int(digits) - (numbering == "from-1")
    elif area or numbering or len(digits) >= 5:
        shown, offset = _modicon(area + digits.zfill(4) if area else digits)
    else:
        raise ValueError(f"the address {cell} can be read in more than one way; {_SAY_WHICH}")
    if table not in (None, shown):
        raise ValueError(f"the address {cell} is in the {shown} table, not the {table} table; {_SAY_WHICH}")
    return {"table": shown, "offset": offset} | ({"bit": int(match["bit"])} if match["bit"] else {})


def scaling_of(row: Row, low: float | None, high: float | None) -> dict[str, float]:
    raw_low, raw_high = row.number("raw_low"), row.number("raw_high")
    scale, divisor, bias = row.number("scale"), row.number("divisor"), row.number("bias")
    if row.word("negate", SWITCHES) == "yes":
        raise ValueError("a negated value needs a negative scale instead")
    if row.word("scaling", SCALINGS) == "none":
        return {}
    if raw_low is None and raw_high is None:
        if divisor == 0:
            raise ValueError("the divisor may not be 0")
        return {"scale": (1 if scale is None else scale) / (divisor or 1), "bias": bias or 0}
    if raw_low is None or raw_high is None or raw_low == raw_high or low is None or high is None:
        raise ValueError("raw scaling needs two different raw values, a low and a high")
    if (scale, divisor, bias) != (None, None, None):
        raise ValueError("give either a raw range, or a scale and a bias")
    scale = (high - low) / (raw_high - raw_low)
    return {"scale": float(f"{scale:.15g}"), "bias": float(f"{low - scale * raw_low:.15g}")}


class Addresses:
    def __init__(self, devices: Mapping[str, Device], numbering: Numbering | None) -> None:
        self._devices, self._numbering = devices, numbering
        self._namespace_indexes: dict[str, str] = {}
        self._bits_taken: dict[tuple[str, str, int], dict[int | None, str]] = {}

    def device_of(self, row: Row) -> str:
        cell = row.text("device") or next(iter(self._devices))
        for name in sorted(self._devices, key=lambda name: name != cell):
            if name.casefold() == cell.casefold():
                return name
        raise ValueError(f"no device is named {cell[:40]!r}; the plant file has {', '.join(self._devices)}")

    def of(self, row: Row, readback: bool = False) -> dict[str, Any]:
        """Every key that the row decides, also where the value is the default."""
        device = self.device_of(row)
        address: dict[str, Any] = {"device": device} if len(self._devices) > 1 else {}
        if self._devices[device].endpoint.protocol == "opcua":
            cell = row.text("readback") if readback else row.text("node") or row.text("address")
            return address | {"node": self._node(device, cell)}
        if not (row.text("address") or row.text("offset")) or "=" in row.text("address"):
            raise ValueError(f"has no register, but the url of device {device} is a Modbus one")
        address |= _register(row.text("readback"), None, self._numbering) if readback else self._place(row)
        kind = row.word("type", TYPES)
        if kind not in (None, "bool") and address.get("bit") == 0 and not row.text("bit"):
            del address["bit"]  # 40001.0 is a whole number that was saved as a decimal one
        if not (kind or address["table"] in BIT_TABLES or "bit" in address):
            raise ValueError("needs a data type, such as REAL or INT")
        if kind in (None, "bool") and address["table"] not in BIT_TABLES:
            self._take_bit(row, (device, address["table"], address["offset"]), address.get("bit"))
        order = row.word("order", ORDERS)
        return address | {"type": kind or "bool"} | ({"order": order} if order else {})

    def _take_bit(self, row: Row, register: tuple[str, str, int], bit: int | None) -> None:
        """A spreadsheet saves 30004.10 as 30004.1 and 30004.0 as 30004, which shows only in a clash."""
        taken = self._bits_taken.setdefault(register, {})
        for other_bit, other in taken.items():
            if other != row.text("name") and (None in (bit, other_bit) or bit == other_bit == 1):
                raise ValueError(
                    f"shares its bit with {other}; a spreadsheet may have dropped the 0 of .0 or .10, "
                    "so write the address with a colon, as 30004:10"
                )
        taken[bit] = row.text("name")

    def _place(self, row: Row) -> dict[str, Any]:
        table, offset, bit = row.word("table", TABLES), row.number("offset"), row.number("bit")
        if row.text("address"):
            place = _register(row.text("address"), table, self._numbering)
            if offset not in (None, place["offset"]):
                raise ValueError(
                    f"the offset {offset} is not that of the address {row.text('address')}; "
                    "if it is added to the value, pass --column bias=offset"
                )
        else:
            place = _register(str(offset), table, self._numbering or "from-0")
        return place if bit is None else place | {"bit": bit}

    def _node(self, device: str, cell: str) -> str:
        if not cell or _REGISTER.fullmatch(cell):
            raise ValueError(f"has no node id, but the url of device {device} is an OPC UA one")
        if not (match := _INDEXED.fullmatch(cell)):
            return cell
        # The index gives way to the device's namespace URI, which can stand for only one.
        first = self._namespace_indexes.setdefault(device, match[1])
        if first != match[1]:
            raise ValueError(
                f"is in namespace {match[1]}, and earlier rows in {first}; write it as nsu=URI;s=Name"
            )
        return match[2]
