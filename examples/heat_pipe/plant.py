"""The reactor of reactor.py behind a Modbus TCP PLC, for practising docs/deploy.md.

It uses nothing of smr-edge. Each scan advances the model by 500 s, so that it settles in seconds.
It starts idle and under local control; panel.py is its local panel.
"""

import argparse
import asyncio
import random
import signal
import struct
import time
from collections.abc import Sequence
from contextlib import suppress

from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice
from reactor import Reactor

IDENTITY = 730211
HOLD_AFTER_S, SHUT_DOWN_AFTER_S = 10, 300
MODEL_S_PER_SCAN = 500
# The analogue instruments and their noise, in the order of the registers.
NOISE = {
    "power": 1.0,
    "drum_angle": 0.1,
    "core_temp": 0.5,
    "evaporator_temp": 0.5,
    "condenser_temp": 0.5,
    "outlet_temp": 0.8,
    "air_flow": 0.004,
    "electric_power": 0.3,
    "inlet_temp": 0.4,
    "pressure_drop": 0.03,
}

# Holding registers, from 0. tags.csv lists the first seven and the input registers.
POWER, AIR, GENERATOR, CONTROLLER, HEARTBEAT = 0, 2, 4, 5, 6
REMOTE, RESET, LOCAL_POWER_KW, LOCAL_AIR_G_S, LOCAL_GENERATOR = range(100, 105)
DRYOUT, FOULING = 110, 111  # in thousandths


def words(kind: str, value: float) -> list[int]:
    """A 32-bit value with its low word first."""
    return list(struct.unpack("<HH", struct.pack(f"<{kind}", value)))


def real(registers: list[int], at: int) -> float:
    return struct.unpack("<f", struct.pack("<HH", *registers[at : at + 2]))[0]


class Plc:
    """Scans once a second, and keeps to docs/plc.md. It has no clock."""

    def __init__(self) -> None:
        self.reactor = Reactor()
        self.inputs = [0] * 22
        self.holding = [0] * 112
        self.holding[LOCAL_POWER_KW : LOCAL_GENERATOR + 1] = 80, 250, 0
        self.tripped = False
        self.scans = 0
        self.beat_scan: int | None = None  # None while the watchdog is disarmed
        self.noise = random.Random(1)
        for _ in range(30):  # from full load, where the model starts, to idle
            self.scan()

    def demands(self) -> tuple[float, float, int]:
        return real(self.holding, POWER), real(self.holding, AIR), self.holding[GENERATOR]

    def follow(self, power_kw: float, air_kg_s: float, generator: int) -> None:
        self.holding[POWER:CONTROLLER] = [*words("f", power_kw), *words("f", air_kg_s), generator]
        self.holding[LOCAL_POWER_KW : LOCAL_GENERATOR + 1] = round(power_kw), round(1e3 * air_kg_s), generator

    def scan(self) -> None:
        holding = self.holding
        self.scans += 1
        power_kw, air_kg_s, generator = self.demands() if holding[REMOTE] else local_demands(holding)
        silent_s = self.scans - self.beat_scan if holding[REMOTE] and self.beat_scan else 0
        if self.tripped or silent_s > SHUT_DOWN_AFTER_S:
            power_kw, generator = 0, 0
        elif silent_s > HOLD_AFTER_S:
            power_kw = min(power_kw, self.reactor.power_kw)
        self.follow(power_kw, air_kg_s, generator)
        inputs = {"power_demand": power_kw, "air_demand": air_kg_s, "generator_on": generator}
        inputs |= {"dryout": holding[DRYOUT] / 1000, "fouling": holding[FOULING] / 1000}
        inputs |= {"loss_of_air": 0, "stuck:drums": 0, "stuck:blower": 0, "reset": holding[RESET]}
        holding[RESET] = 0
        for _ in range(MODEL_S_PER_SCAN):
            true = self.reactor.step(1, inputs)
        self.tripped = self.reactor.tripped

        *reals, inlet_c, drop_kpa = (self.noise.gauss(true[name], noise) for name, noise in NOISE.items())
        self.inputs = [
            *words("I", IDENTITY),
            self.scans % 65536,
            holding[REMOTE] | generator << 1 | self.tripped << 2,
            *(word for value in reals for word in words("f", value)),
            round(10 * inlet_c),
            round(drop_kpa / 10 * 27648),
        ]

    def write(self, at: int, values: list[int]) -> ExcCodes | None:
        if {at, at + len(values)} & {POWER + 1, AIR + 1}:
            return ExcCodes.ILLEGAL_ADDRESS  # half of a value
        new = self.holding.copy()
        new[at : at + len(values)] = values
        if not new[REMOTE]:
            new[POWER:CONTROLLER] = self.holding[POWER:CONTROLLER]
        for power_kw, air_kg_s, generator in (
            (real(new, POWER), real(new, AIR), new[GENERATOR]),
            local_demands(new),
        ):
            if not (0 <= power_kw <= 400 and 0.199 < air_kg_s < 1.201 and generator <= 1):
                return ExcCodes.ILLEGAL_VALUE
        if new[REMOTE] > 1 or max(new[DRYOUT], new[FOULING]) > 1000:
            return ExcCodes.ILLEGAL_VALUE
        if not new[CONTROLLER]:
            self.beat_scan = None
        elif new[HEARTBEAT] != self.holding[HEARTBEAT]:
            self.beat_scan = self.scans
        self.holding = new
        return None

    async def answer(
        self,
        function: int,
        _start: int,
        at: int,
        _count: int,
        registers: list[int],
        values: Sequence[int] | None,
    ) -> ExcCodes | None:
        if values:
            return self.write(at, list(values))
        image = self.inputs if function == 4 else self.holding
        registers[: len(image)] = image
        return None


def local_demands(holding: list[int]) -> tuple[float, float, int]:
    return holding[LOCAL_POWER_KW], holding[LOCAL_AIR_G_S] / 1e3, holding[LOCAL_GENERATOR]


async def serve(port: int) -> None:
    plc = Plc()
    bits = [SimData(0, count=16, values=False, datatype=DataType.BITS)]
    holding, inputs = (
        [SimData(0, count=len(image), datatype=DataType.REGISTERS)] for image in (plc.holding, plc.inputs)
    )
    device = SimDevice(1, (bits, bits, holding, inputs), action=plc.answer)
    await ModbusTcpServer(device, address=("127.0.0.1", port)).serve_forever(background=True)
    print(f"The plant is at modbus://127.0.0.1:{port}", flush=True)
    while True:
        await asyncio.sleep(1 - time.monotonic() % 1)
        plc.scan()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=5021)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # `kill` ends it as Ctrl-C does
    with suppress(KeyboardInterrupt):
        asyncio.run(serve(parser.parse_args().port))
