"""A row's address, as the plant file writes it."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from smr_edge.config.fieldbus import BIT_TABLES, Device
from smr_edge.tag_import.registers import REGISTER, Numbering, parse_register
from smr_edge.tag_import.rows import TagRow
from smr_edge.tag_import.scaling import range_of, scaling_of
from smr_edge.tag_import.spellings import (
    NODE_ONLY_TYPES,
    ORDER_SUFFIXES,
    ORDERS,
    TABLES,
    TYPES,
    folded,
    unit_of,
)

Entry = dict[str, Any]  # a piece of the plant file

_INTEGER_TYPES = ("int16", "uint16", "int32", "uint32")
_MODBUS_COLUMNS = ("table", "offset", "order")
_OPCUA_COLUMNS = ("index", "member")
_INDEXED_NODE = re.compile(r"ns=(\d+);\s*(?:([sigb])=)?(.+)", re.IGNORECASE | re.DOTALL)
_STANDARD_NAMESPACE = "http://opcfoundation.org/UA/"  # index 0 on every server
# A place in a PLC's memory, such as %MW100 or DB1.DBD4.
_MEMORY_ADDRESS = re.compile(r"%[A-Z]{1,3} ?\d.*|DB\d+[.,] ?(DB)?[A-Z]+ ?\d[\d.]*", re.IGNORECASE)
# Such as MW100, I0.1 or N7:0. In a column of node ids these could be names.
_SHORT_MEMORY_ADDRESS = re.compile(
    r"P?[IQMEAV]([XBWD] ?\d+(\.\d+)?|\d+\.\d+)|[A-Z]\d+:\d[\d./]*", re.IGNORECASE
)


class _DataType(NamedTuple):
    name: str | None  # as the plant file has it
    order: str | None


def _data_type(row: TagRow) -> _DataType:
    """The type and the byte order, which comes from its own column or from a suffix, as in `int32sw`."""
    order, spelling = row.word("order", ORDERS), folded(row.text("type"))
    stem, suffix = spelling[:-2], spelling[-2:]
    if spelling in TYPES or stem not in TYPES or suffix not in ORDER_SUFFIXES:
        return _DataType(row.word("type", TYPES), order)
    if order not in (None, ORDER_SUFFIXES[suffix]):
        raise ValueError(f"the type {row.text('type')} has the order {ORDER_SUFFIXES[suffix]}, not {order}")
    return _DataType(TYPES[stem], ORDER_SUFFIXES[suffix])


def _check_is_flag(row: TagRow) -> None:
    """Refuse a row with a bit whose range is wider than 0 to 1: it means the whole word, not a flag."""
    if range_of(row).high not in (None, 1):
        raise ValueError(
            f"one bit cannot hold a {row.text('type')} with that range; --column bit= sets the column aside"
        )


class AddressReader:
    """Reads the addresses of a list's rows, and checks them against each other."""

    def __init__(self, devices: Mapping[str, Device], numbering: Numbering | None) -> None:
        self._devices = devices
        self._numbering = numbering
        self._opcua_devices = {
            name for name, device in devices.items() if device.endpoint.protocol == "opcua"
        }
        self._namespace_indexes: dict[str, int] = {}
        self._bits_taken: dict[tuple[str, str, int], dict[int | None, str]] = {}
        # The columns that hold a row's second address, for the protocol that its device does not speak.
        self.other_protocol_columns: set[str] = set()

    def device_of(self, row: TagRow) -> str:
        """The name of the row's device in the plant file. It is the first device if the row names none."""
        cell = row.text("device") or next(iter(self._devices))
        if cell in self._devices:
            return cell
        for name in self._devices:
            if name.casefold() == cell.casefold():
                return name
        raise ValueError(f"no device is named {cell[:40]!r}; the plant file has {', '.join(self._devices)}")

    def address(self, row: TagRow) -> Entry:
        """Every key that the row decides, also where the value is the default."""
        device = self.device_of(row)
        if device in self._opcua_devices:
            return self._completed(row, device, self._node_address(row, device))
        return self._completed(row, device, self._typed_register(row, device, self._register(row, device)))

    def readback(self, row: TagRow) -> Entry:
        """The address of a set point's read-back, which has the set point's type and scaling."""
        device, cell = self.device_of(row), row.text("readback")
        if device in self._opcua_devices:
            return self._completed(row, device, {"node": self._node_id(device, cell)} | self._node_type(row))
        register = parse_register(cell, None, self._numbering)
        return self._completed(row, device, self._typed_register(row, device, register))

    def _completed(self, row: TagRow, device: str, located: Entry) -> Entry:
        """Add the keys that both protocols have."""
        address: Entry = {"device": device} if len(self._devices) > 1 else {}
        address |= located | scaling_of(row, is_integer=located.get("type") in _INTEGER_TYPES)
        if "device_unit" in row.cells:
            address["unit"] = unit_of(row.text("device_unit"))
        return address

    def _register(self, row: TagRow, device: str) -> Entry:
        """The table, the offset and any bit, from one column or from several."""
        if not row.cells.keys() & {"address", "offset"} or "=" in row.text("address"):
            raise ValueError(f"has no register, but the url of device {device} is a Modbus one")
        picks = [key for key in _OPCUA_COLUMNS if key in row.cells and key not in row.doubtful]
        if picks and "node" not in row.cells:
            raise ValueError(
                f"has an OPC UA {picks[0]} but no node; --column {picks[0]}= sets the column aside"
            )
        self.other_protocol_columns |= row.cells.keys() & {"node", *_OPCUA_COLUMNS}

        table, offset, bit = row.word("table", TABLES), row.number("offset"), row.number("bit")
        if "address" in row.cells:
            register = parse_register(row.text("address"), table, self._numbering)
            if offset not in (None, register["offset"]):
                raise ValueError(
                    f"the offset {offset} is not that of the address {row.text('address')}; "
                    "if it is added to the value, pass --column bias=offset"
                )
        else:
            register = parse_register(str(offset), table, self._numbering or "from-0")
        # A bit of 0 in the address may come from a whole number that was saved as 40001.0.
        if bit is not None and register.get("bit") not in (None, 0, bit):
            raise ValueError(f"the bit {bit} is not that of the address {row.text('address')}")
        return register if bit is None else register | {"bit": bit}

    def _typed_register(self, row: TagRow, device: str, register: Entry) -> Entry:
        kind, order = _data_type(row)
        if kind in ("int16", "uint16") and "bit" in row.cells and "bit" in register:
            _check_is_flag(row)
            kind = "bool"
        if kind not in (None, "bool") and register.get("bit") == 0 and "bit" not in row.cells:
            del register["bit"]  # 40001.0 is a whole number that was saved as a decimal one
        if kind is None and register["table"] not in BIT_TABLES and "bit" not in register:
            raise ValueError("needs a data type, such as REAL or INT")
        register["type"] = kind or "bool"
        if register["type"] == "bool" and register["table"] not in BIT_TABLES:
            self._take_bit(row, (device, register["table"], register["offset"]), register.get("bit"))
        return register if order is None else register | {"order": order}

    def _take_bit(self, row: TagRow, register: tuple[str, str, int], bit: int | None) -> None:
        """Note which point uses a bit, and refuse a clash that a spreadsheet may have caused.

        A spreadsheet saves 30004.10 as 30004.1 and 30004.0 as 30004, which shows only when two rows then
        agree.
        """
        taken = self._bits_taken.setdefault(register, {})
        for other_bit, other in taken.items():
            if other != row.text("name") and (None in (bit, other_bit) or bit == other_bit == 1):
                raise ValueError(
                    f"shares its bit with {other}; a spreadsheet may have dropped the 0 of .0 or .10, "
                    "so write the address with a colon, as 30004:10"
                )
        taken[bit] = row.text("name")

    def _node_address(self, row: TagRow, device: str) -> Entry:
        """The node, with the element, the member and the bit that the row picks from its value."""
        if "node" not in row.cells and _SHORT_MEMORY_ADDRESS.fullmatch(row.text("address")):
            raise _memory_address_error(row.text("address"))
        address: Entry = {"node": self._node_id(device, row.text("node") or row.text("address"))}
        self._set_register_aside(row)
        if "index" in row.cells:
            if heading := row.doubtful.get("index"):
                raise ValueError(
                    f"if {heading!r} picks an element of an array, pass --column 'index={heading}'; "
                    "if it numbers the rows, pass --column index="
                )
            address["index"] = row.number("index")
        if "member" in row.cells:
            address["member"] = row.text("member")
        address |= self._node_type(row)
        if "bit" in row.cells:
            address["bit"] = row.number("bit")
            if address.get("type") in (None, *_INTEGER_TYPES):
                _check_is_flag(row)
                address["type"] = "bool"
        return address

    def _set_register_aside(self, row: TagRow) -> None:
        """Pass over a whole Modbus address that a row gives beside its node. Refuse a stray part of one."""
        parts = [key for key in _MODBUS_COLUMNS if key in row.cells]
        if {"node", "address"} <= row.cells.keys():
            self.other_protocol_columns |= {"address", *parts}
        elif {"table", "offset"} <= row.cells.keys():
            self.other_protocol_columns |= set(parts)
        elif parts:
            hint = "if it is added to the value, pass --column bias=offset; " if parts[0] == "offset" else ""
            raise ValueError(
                f"an OPC UA node has no {parts[0]}; {hint}--column {parts[0]}= sets the column aside"
            )

    def _node_type(self, row: TagRow) -> Entry:
        if folded(row.text("type")) in NODE_ONLY_TYPES:
            return {}
        kind = _data_type(row).name
        return {} if kind is None else {"type": kind}

    def _node_id(self, device: str, cell: str) -> str:
        """The node's id without its namespace index. The identifier is kept to the character."""
        if not cell or REGISTER.fullmatch(cell):
            raise ValueError(f"has no node id, but the url of device {device} is an OPC UA one")
        if _MEMORY_ADDRESS.fullmatch(cell):
            raise _memory_address_error(cell)
        match = _INDEXED_NODE.fullmatch(cell)
        if not match:
            return cell
        index = int(match[1])
        identifier = f"{match[2].lower()}={match[3]}" if match[2] else match[3]
        if index == 0:
            return f"nsu={_STANDARD_NAMESPACE};{identifier}"
        # The device's namespace URI replaces the index, and can stand for only one.
        first_index = self._namespace_indexes.setdefault(device, index)
        if first_index != index:
            raise ValueError(
                f"is in namespace {index}, and earlier rows in {first_index}; write it as nsu=URI;s=Name"
            )
        return identifier


def _memory_address_error(cell: str) -> ValueError:
    return ValueError(
        f"{cell[:40]!r} is an address in the PLC's memory, not an OPC UA node id; export the node ids, "
        f"or write s={cell[:40]} if the server really names its node so"
    )
