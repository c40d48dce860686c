"""A Modbus device that misbehaves to order, and small plants to point at it."""

import asyncio
import os
import struct
import time
import tty
from contextlib import asynccontextmanager
from functools import partial

from smr_edge.config.plant import PlantConfig

IDENTITY = 70001
# A deadline of 4 s, which a busy machine keeps. Tests of lateness set their own.
PATIENT_S = 5.0
HANDSHAKE = {
    "identity": {"node": "identity", "offset": 100, "type": "uint32"},
    "remote": {"node": "remote", "offset": 102, "type": "uint16"},
    "controller_id": {"node": "controller_id", "offset": 112, "type": "uint32"},
    "heartbeat": {"node": "heartbeat", "offset": 114, "type": "uint16"},
}
DEMAND = {
    "name": "demand",
    "unit": "%",
    "low": 0,
    "high": 100,
    "rate_per_s": 1,
    "address": {"node": "demand", "offset": 110},
}


def channel(name, unit="%", low=-1000, high=1000, /, **address):
    return {"name": name, "unit": unit, "low": low, "high": high, "address": address}


def plant_content(url, channels, control=False, **device):
    content = {"name": "test", "identity": IDENTITY, "channels": channels}
    content["devices"] = {"plc": {"url": url, "timeout_s": PATIENT_S} | device}
    return content | ({"handshake": HANDSHAKE, "setpoints": [DEMAND]} if control else {})


def small_plant(url, channels, control=False, **device):
    return PlantConfig.model_validate(plant_content(url, channels, control, **device))


async def scan_until(bus, wanted, limit_s=20):
    """The first frame that `wanted` accepts."""
    give_up_s = time.monotonic() + limit_s
    while not wanted(frame := await bus.read()):
        assert time.monotonic() < give_up_s, bus.facts()
        await asyncio.sleep(0.01)
    return frame


def all_good(frame):
    return not frame.quality.any()


def _crc(data):
    crc = 0xFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ 0xA001 * (crc & 1)
    return struct.pack("<H", crc)


class ModbusDevice:
    """Holding registers only. It answers in order, one request at a time, as a real device does."""

    def __init__(self, floats=(), units=(1,)):
        self.registers = {}
        self.units = set(units)
        self.requests = []  # function, offset, count
        self.heard = asyncio.Event()  # bytes have come on the serial line
        self.before_reply = None  # awaited with the request; may return another reply, or b"" for none
        self.zero_transaction = False
        self.functions = {3, 6, 16}
        self.echo = False  # of an RS-485 adapter that hears what it sends
        self.most_connections = None
        self.connections = 0  # accepted so far
        self.deaf_after_connect_s = self.deaf_after_reply_s = 0.0  # a request that comes sooner is lost
        self._deaf_until_s = 0.0
        self.put(100, ">IH", IDENTITY, 1)
        self.put(110, ">fIH", 0, 0, 0)
        for offset, value in dict(floats).items():
            self.put(offset, ">f", value)

    def put(self, offset, layout, *values):
        self._store(offset, struct.pack(layout, *values))

    def get(self, offset, layout):
        return struct.unpack(layout, self._load(offset, struct.calcsize(layout) // 2))

    @property
    def writes(self):
        return [request for request in self.requests if request[0] in (6, 16)]

    def on_rtu_tcp(self):
        return self.on_tcp(rtu=True)

    @asynccontextmanager
    async def on_tcp(self, port=0, rtu=False):
        clients = set()

        async def serve(reader, writer):
            if sum(not client.done() for client in clients) == self.most_connections:
                writer.transport.abort()
                return
            clients.add(asyncio.current_task())
            self.connections += 1
            self._deaf_until_s = time.monotonic() + self.deaf_after_connect_s
            try:
                await (self._serve_rtu if rtu else self._serve_tcp)(reader, partial(_send_if_open, writer))
            except (OSError, EOFError, asyncio.CancelledError):
                writer.transport.abort()

        server = await asyncio.start_server(serve, "127.0.0.1", port)
        try:
            yield f"modbus{'-rtu+tcp' * rtu}://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        finally:
            server.close()
            for client in clients:
                client.cancel()
            await asyncio.gather(*clients)

    @asynccontextmanager
    async def on_serial(self):
        self.port, far_end = os.openpty()
        tty.setraw(far_end)
        reader = asyncio.StreamReader()

        def receive():
            reader.feed_data(os.read(self.port, 512))
            self.heard.set()

        asyncio.get_running_loop().add_reader(self.port, receive)

        task = asyncio.create_task(self._serve_rtu(reader, lambda data: os.write(self.port, data)))
        try:
            yield f"modbus-rtu://{os.ttyname(far_end)}"
        finally:
            task.cancel()
            asyncio.get_running_loop().remove_reader(self.port)
            os.close(self.port)
            os.close(far_end)

    async def _serve_tcp(self, reader, send):
        while True:
            transaction, _, length = struct.unpack(">HHH", await reader.readexactly(6))
            if reply := await self._answer(await reader.readexactly(length)):
                transaction *= not self.zero_transaction
                send(struct.pack(">HHH", transaction, 0, len(reply)) + reply)

    async def _serve_rtu(self, reader, send):
        while True:
            frame = await reader.readexactly(8)
            frame += await reader.readexactly(frame[6] + 1 if frame[1] == 16 else 0)
            assert frame[-2:] == _crc(frame[:-2])
            for piece in (frame[:5], frame[5:]) if self.echo else ():
                send(piece)
                await asyncio.sleep(0.002)
            if reply := await self._answer(frame[:-2]):
                send(reply + _crc(reply))

    async def _answer(self, message):
        unit, function, offset, count = struct.unpack(">BBHH", message[:6])
        if unit not in self.units or time.monotonic() < self._deaf_until_s:
            return b""
        request = function, offset, 1 if function == 6 else count
        self.requests.append(request)
        if function not in self.functions:
            reply = bytes((unit, function | 0x80, 1))
        elif not all(offset + step in self.registers for step in range(request[2])):
            reply = bytes((unit, function | 0x80, 2))
        elif function == 3:
            reply = bytes((unit, 3, 2 * count)) + self._load(offset, count)
        else:
            self._store(offset, message[4:] if function == 6 else message[7:])
            reply = message[:6]
        other = await self.before_reply(request) if self.before_reply else None
        self._deaf_until_s = time.monotonic() + self.deaf_after_reply_s
        return reply if other is None else other

    def _load(self, offset, count):
        return b"".join(self.registers[offset + step] for step in range(count))

    def _store(self, offset, data):
        for step in range(len(data) // 2):
            self.registers[offset + step] = data[2 * step : 2 * step + 2]


def _send_if_open(writer, data):
    if not writer.is_closing():  # a late reply may find that the client has hung up
        writer.write(data)
