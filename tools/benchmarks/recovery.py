"""How soon readings and the heartbeat are back after a Modbus device has answered with exceptions."""

import asyncio
import math
import random
import time
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from smr_edge.config.plant import with_url
from smr_edge.core.frame import Command
from smr_edge.fieldbus.bus import Fieldbus
from smr_sim.pwr.reference import reference_plant
from smr_sim.servers.pattern import PatternPlant
from smr_sim.servers.server import PlantServer

PERIOD_S = 0.1
REPLY_S = 0.01
MOST_RETURN_S = 1.0
_CALM_S = 0.5
_GIVE_UP_S = 20.0
_HEADER_BYTES = 6  # of a Modbus TCP frame; the last two are the length of the rest
_WRITE_REGISTERS = 16


class Spell(NamedTuple):
    """The device answers every request with this exception for so long, or one request if that is 0."""

    code: int
    duration_s: float


class Return(NamedTuple):
    """Seconds from the end of a spell."""

    readings_s: float  # to the first frame in which every channel is good
    heartbeat_s: float  # to the first write that reaches the plant


SPELLS = (Spell(4, 1.0), Spell(4, 0.3), Spell(4, 5.0), Spell(2, 1.0), Spell(6, 1.0), Spell(4, 0), Spell(6, 0))


async def _read_frame(reader: asyncio.StreamReader) -> bytes:
    header = await reader.readexactly(_HEADER_BYTES)
    return header + await reader.readexactly(int.from_bytes(header[-2:]))


class _SlowDevice:
    """Stands before the simulator's server. It takes `REPLY_S` to answer, and suffers spells."""

    def __init__(self, url: str) -> None:
        self._plant = urlsplit(url)
        self._spell: Spell | None = None
        self.well_since_s = self.written_s = math.inf

    def calm(self) -> None:
        self._spell, self.well_since_s = None, math.inf

    def begin(self, spell: Spell) -> None:
        self._spell, self.written_s = spell, math.inf
        self.well_since_s = time.monotonic() + spell.duration_s if spell.duration_s else math.inf

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        from_plant, to_plant = await asyncio.open_connection(self._plant.hostname, self._plant.port)
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while request := await _read_frame(reader):
                await asyncio.sleep(REPLY_S)
                unit, function = request[_HEADER_BYTES : _HEADER_BYTES + 2]
                now_s = time.monotonic()
                if self._spell and now_s < self.well_since_s:
                    if not self._spell.duration_s:
                        self.well_since_s = now_s
                    writer.write(request[:4] + bytes([0, 3, unit, function | 0x80, self._spell.code]))
                    continue
                if function == _WRITE_REGISTERS:
                    self.written_s = min(self.written_s, now_s)
                to_plant.write(request)
                writer.write(await _read_frame(from_plant))
        to_plant.close()
        writer.close()


async def _suffer(bus: Fieldbus, device: _SlowDevice, spell: Spell, delay_s: float) -> Return:
    """Scan through a calm, a spell that begins `delay_s` after it, and the return."""
    device.calm()
    good_s = math.inf
    started_s = time.monotonic()
    begins_s = started_s + _CALM_S + delay_s
    asyncio.get_running_loop().call_at(begins_s, device.begin, spell)
    beat = 0
    while math.isinf(good_s + device.written_s) and time.monotonic() < begins_s + _GIVE_UP_S:
        scan_s, beat = time.monotonic(), beat + 1
        frame = await bus.read()
        if time.monotonic() > device.well_since_s and not frame.quality.any():
            good_s = min(good_s, time.monotonic())
        await bus.write(Command(None, 1, beat))
        await asyncio.sleep(scan_s + PERIOD_S - time.monotonic())
    return Return(good_s - device.well_since_s, device.written_s - device.well_since_s)


async def measure(spell: Spell, repeats: int) -> list[Return]:
    """The reference plant's channels at 10 Hz, through spells that begin at random moments of a scan."""
    plant, draw = reference_plant(), random.Random(0)
    async with PlantServer(PatternPlant(plant), plant, modbus_port=0) as server:
        stepping = asyncio.create_task(server.run())
        device = _SlowDevice(server.urls["modbus"])
        async with await asyncio.start_server(device.serve, "127.0.0.1", 0) as listener:
            url = f"modbus://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
            async with Fieldbus(with_url(plant, url), PERIOD_S) as bus:
                returns = [
                    await _suffer(bus, device, spell, draw.uniform(0, PERIOD_S)) for _ in range(repeats)
                ]
        server.stop()
        await stepping
    return returns
