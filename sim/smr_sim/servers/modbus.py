"""The process image as four Modbus tables."""

import logging
import math
import struct
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from pymodbus import FramerType
from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice
from pymodbus.simulator.simcore import SimCore

from smr_edge.config.fieldbus import Device, Table
from smr_edge.fieldbus.modbus_messages import READ_FUNCTIONS
from smr_edge.fieldbus.registers import ModbusPoint, RegisterBlock, encode, place
from smr_sim.servers.image import Image

_READS = {function: table for table, function in READ_FUNCTIONS.items()}
_WRITES: dict[int, Table] = {5: "coil", 15: "coil", 6: "holding", 16: "holding"}

logging.getLogger("pymodbus").setLevel(logging.CRITICAL)


class Registers(SimCore):
    """Serves the process image to pymodbus. It refuses unmapped addresses, and writes to part of a value."""

    def __init__(self, image: Image, device: Device, begin_scan: Callable[[], Awaitable[None]]) -> None:
        # The library's store only serves device identification; it would accept half a float.
        self._device = SimDevice(device.unit_id, [SimData(0, datatype=DataType.REGISTERS)])
        super().__init__(self._device)
        self._image, self._begin_scan = image, begin_scan
        self._points: dict[tuple[Table, int], list[ModbusPoint]] = {}
        for slot, tag in enumerate(image.tags):
            point = place(slot, tag.address, device.order)
            for step in range(point.width) if tag.address.offset is not None else ():
                self._points.setdefault((point.table, point.offset + step), []).append(point)
        self._max_gap = device.max_gap

    def protocols(self, framer: FramerType) -> Callable[[], Any]:
        """A factory of pymodbus protocol objects, one for each connection."""
        server = ModbusTcpServer(self._device, framer=framer, ignore_missing_devices=framer == FramerType.RTU)
        server.context = self
        return server.callback_new_connection

    async def async_getValues(
        self, device_id: int, func_code: int, address: int, count: int = 1
    ) -> list[int] | list[bool] | ExcCodes:
        """Answer a read with registers or bits, or with an exception code."""
        table = _READS.get(func_code) or _WRITES.get(func_code)
        if table is None:
            return ExcCodes.ILLEGAL_FUNCTION
        points = self._covering(table, address, count, self._max_gap)
        if points is None:
            return ExcCodes.ILLEGAL_ADDRESS
        if any(point.slot == self._image.identity_slot for point in points):
            await self._begin_scan()
        numbers = self._image.numbers()
        start = min(address, *(point.offset for point in points))
        end = max(address + count, *(point.offset + point.width for point in points))
        data = bytearray(2 * (end - start))
        for point in points:
            try:
                encoded = encode(point, numbers[point.slot])
            except ValueError:
                return ExcCodes.DEVICE_FAILURE  # an integer has no NaN to show a failed instrument
            at = 2 * (point.offset - start)
            if point.mask:  # several bits may share the register
                encoded = bytes(old | new for old, new in zip(data[at : at + 2], encoded, strict=True))
            data[at : at + len(encoded)] = encoded
        return list(struct.unpack_from(f">{count}H", data, 2 * (address - start)))

    async def async_setValues(
        self, device_id: int, func_code: int, address: int, values: Sequence[int] | Sequence[bool]
    ) -> ExcCodes | None:
        """Apply a write as a whole, or return the exception code that refuses it."""
        if func_code not in _WRITES:
            return ExcCodes.ILLEGAL_FUNCTION
        points = self._covering(_WRITES[func_code], address, len(values), 0)
        if points is None or not all(self._image.writable[point.slot] for point in points):
            return ExcCodes.ILLEGAL_ADDRESS
        block = RegisterBlock(points)
        if (block.offset, block.count) != (address, len(values)):
            return ExcCodes.ILLEGAL_ADDRESS
        raw = [math.nan] * len(self._image.tags)
        block.decode(struct.pack(f">{len(values)}H", *values), raw)
        accepted = {}
        for point in points:
            if (value := self._image.accepted(point.slot, raw[point.slot])) is None:
                return ExcCodes.ILLEGAL_VALUE
            accepted[point.slot] = value
        self._image.write(accepted)
        return None

    def _covering(self, table: Table, address: int, count: int, max_gap: int) -> list[ModbusPoint] | None:
        """The points that a request touches, in order, or None if it strays from the map."""
        found: dict[int, ModbusPoint] = {}
        gap = 0
        for offset in range(address, address + count):
            points = self._points.get((table, offset), ())
            gap = 0 if points else gap + 1
            if gap > max_gap:
                return None
            for point in points:
                found[point.slot] = point
        return list(found.values()) or None
