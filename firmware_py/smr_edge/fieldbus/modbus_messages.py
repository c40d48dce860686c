"""Modbus requests, and the replies that fit them. A message is the unit id, the function code and data."""

import struct
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from smr_edge.config.fieldbus import BIT_TABLES, Table
from smr_edge.fieldbus.session import RequestRefusedError

READ_FUNCTIONS: dict[Table, int] = {"coil": 1, "discrete": 2, "holding": 3, "input": 4}
_WRITE_MULTIPLE_FUNCTIONS: dict[Table, int] = {"coil": 15, "holding": 16}
_WRITE_SINGLE_FUNCTIONS: dict[Table, int] = {"coil": 5, "holding": 6}
_COIL_ON = b"\xff\x00"
_EXCEPTION_FLAG = 0x80  # added to the function code of a refused request

# As named in section 7 of the Modbus Application Protocol Specification.
_EXCEPTION_NAMES = {
    1: "illegal function",
    2: "illegal data address",
    3: "illegal data value",
    4: "server device failure",
    5: "acknowledge",
    6: "server device busy",
    8: "memory parity error",
    10: "gateway path unavailable",
    11: "gateway target device failed to respond",
}
ILLEGAL_FUNCTION = 1
POINT_EXCEPTIONS = (2, 3, 4)  # a single point of the request may be the cause
GATEWAY_EXCEPTIONS = (10, 11)


class ModbusExceptionError(RequestRefusedError):
    """The device answered with an exception code."""

    def __init__(self, code: int) -> None:
        super().__init__(describe_exception(code))
        self.code = code


def describe_exception(code: int) -> str:
    return f"Modbus exception {code} ({_EXCEPTION_NAMES.get(code, 'not standard')})"


def exception_code(reply: bytes) -> int | None:
    """The code of an exception reply, or None for a normal reply."""
    return reply[2] if reply[1] & _EXCEPTION_FLAG else None


class ModbusRequest(NamedTuple):
    """A request, with the start and the length of its normal reply."""

    message: bytes
    reply_start: bytes
    reply_length: int
    writes: bool

    def fits(self, reply: bytes) -> bool:
        """Whether `reply` can be the normal reply or the exception reply to this request."""
        if len(reply) == self.reply_length and reply.startswith(self.reply_start):
            return True
        unit_id, function = self.message[:2]
        return len(reply) == 3 and reply[0] == unit_id and reply[1] == function | _EXCEPTION_FLAG


@lru_cache(maxsize=1024)  # each scan makes the same ones
def read_request(unit_id: int, table: Table, offset: int, count: int) -> ModbusRequest:
    """Function 1, 2, 3 or 4, for `count` bits or registers."""
    function = READ_FUNCTIONS[table]
    data_bytes = (count + 7) // 8 if table in BIT_TABLES else 2 * count
    message = struct.pack(">BBHH", unit_id, function, offset, count)
    return ModbusRequest(message, bytes((unit_id, function, data_bytes)), 3 + data_bytes, writes=False)


def registers_in(reply: bytes, table: Table, count: int) -> bytes:
    """The data of a read's reply. Each coil or discrete input is widened to a register."""
    data = reply[3:]
    if table not in BIT_TABLES:
        return data
    bits = np.unpackbits(np.frombuffer(data, np.uint8), count=count, bitorder="little")
    return bits.astype(">u2").tobytes()


def write_multiple_request(unit_id: int, table: Table, offset: int, registers: bytes) -> ModbusRequest:
    """Function 16, or 15 for coils, of which each is given as a register."""
    head = struct.pack(">BBHH", unit_id, _WRITE_MULTIPLE_FUNCTIONS[table], offset, len(registers) // 2)
    data = registers
    if table == "coil":
        data = np.packbits(np.frombuffer(registers, ">u2"), bitorder="little").tobytes()
    return ModbusRequest(head + bytes((len(data),)) + data, head, len(head), writes=True)


def write_single_request(unit_id: int, table: Table, offset: int, register: bytes) -> ModbusRequest:
    """Function 6, or 5 for a coil. The normal reply repeats the request."""
    data = _COIL_ON if table == "coil" and any(register) else register
    head = struct.pack(">BBH", unit_id, _WRITE_SINGLE_FUNCTIONS[table], offset)
    # The value is not compared: a device that limits it answers with the value that it took.
    return ModbusRequest(head + data, head, len(head) + len(data), writes=True)
