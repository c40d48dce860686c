"""Opening Modbus lines, and sharing one among the devices that have the same URL."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Callable, Iterable

from pymodbus.transport.serialtransport import create_serial_connection

from smr_edge.config.fieldbus import Device
from smr_edge.fieldbus.modbus_lines import Line, RtuLine, TcpLine
from smr_edge.fieldbus.modbus_messages import ModbusRequest
from smr_edge.fieldbus.session import TIMEOUT_S

_SERIAL_TIMEOUT_S = 0.2  # short, because the other devices on the line wait meanwhile
_BITS_PER_BYTE = 11  # with the start, parity and stop bits
_FRAMING_BYTES = 8  # the checksum and the silence after a frame, rounded up
# The silence between frames, from the Modbus serial line specification.
_FRAME_GAP_BYTES = 3.5
_SHORTEST_FRAME_GAP_S = 0.00175


class LinePool:
    """The open lines of one plant. Many gateways take a single connection, so their units share it."""

    def __init__(self, devices: Iterable[Device]) -> None:
        self._devices = list(devices)
        self._lines: dict[object, Line] = {}
        self._opening: defaultdict[object, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def join(self, device: Device) -> Line:
        """The device's line, opened if need be. The caller must `leave` it when it has finished."""
        key = _line_key(device)
        async with self._opening[key]:
            if key not in self._lines or self._lines[key].broken:
                self._lines[key] = await _open_line([d for d in self._devices if _line_key(d) == key])
            self._lines[key].join(device.unit_id)
            return self._lines[key]


def reply_time_limit_s(device: Device) -> Callable[[ModbusRequest], float]:
    """A function that gives the time allowed for a request's reply, with both frames' time on the line."""
    timeout_s = _timeout_s(device)
    byte_s = _BITS_PER_BYTE / device.baud if device.endpoint.protocol == "rtu" else 0.0
    return lambda request: timeout_s + (len(request.message) + request.reply_length + _FRAMING_BYTES) * byte_s


async def open_serial_port(device: Device, protocol: asyncio.BaseProtocol) -> asyncio.Transport:
    """Open an RTU device's port with its settings."""
    path = device.endpoint.host
    # A pseudo-terminal, such as a virtual port from socat, has no parity bit, and Linux refuses to set one.
    parity = "none" if os.path.realpath(path).startswith("/dev/pts/") else device.parity
    transport, _ = await create_serial_connection(
        asyncio.get_running_loop(),
        lambda: protocol,
        path,
        baudrate=device.baud,
        bytesize=8,
        parity=parity[0].upper(),
        stopbits=device.serial_stop_bits,
    )
    return transport


def _line_key(device: Device) -> object:
    return id(device) if device.own_connection else device.endpoint


def _timeout_s(device: Device) -> float:
    return device.timeout_s or (_SERIAL_TIMEOUT_S if device.endpoint.protocol == "rtu" else TIMEOUT_S)


async def _open_line(devices: list[Device]) -> Line:
    """Open the line that these devices share. It keeps the longest pauses that any of them needs."""
    device = devices[0]
    protocol, host, port = device.endpoint
    pause_s = max(other.request_pause_s for other in devices)
    line: Line
    if protocol == "rtu":
        frame_gap_s = max(_FRAME_GAP_BYTES * _BITS_PER_BYTE / device.baud, _SHORTEST_FRAME_GAP_S)
        line = RtuLine(max(pause_s, frame_gap_s), serial=True)
        line.transport = await open_serial_port(device, line)
    else:
        line = TcpLine(pause_s) if protocol == "modbus" else RtuLine(pause_s, serial=False)
        async with asyncio.timeout(max(map(_timeout_s, devices))):
            line.transport, _ = await asyncio.get_running_loop().create_connection(lambda: line, host, port)
    try:
        # Even with no pause this lets the loop turn once, which a serial port needs to start reading.
        await asyncio.sleep(max(other.connect_pause_s for other in devices))
    except asyncio.CancelledError:
        line.close("the connection was closed")
        raise
    return line
