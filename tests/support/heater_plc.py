"""A heater behind a PLC, written from docs/rig.md alone. It shares no code with the project or pymodbus."""

import socketserver
import struct
import threading
import time
from contextlib import contextmanager

IDENTITY, REMOTE, LIFE, TEMPERATURE, DEMAND, CONTROLLER, HEARTBEAT, FIRE, TRIPPED, CLOCK = range(10)


def _register(offset):
    return {"offset": offset, "type": "uint16"}


def _point(name, offset, high=200, **more):
    return {"name": name, "unit": "1", "low": 0, "high": high, "address": _register(offset), **more}


def _node(demand):
    band = {"min": demand - 2, "max": demand + 2}
    return {"setpoints": {"demand": demand}, "arrive": {"temperature": band}, "settle_s": 0.2}


_HANDSHAKE = {"identity": IDENTITY, "remote": REMOTE, "controller_id": CONTROLLER, "heartbeat": HEARTBEAT}
CONFIG = {
    "plant": {
        "name": "heater",
        "identity": 77,
        "devices": {"plc": {"url": "modbus://127.0.0.1:1", "life_counter": _register(LIFE), "max_gap": 4}},
        "handshake": {name: _register(offset) for name, offset in _HANDSHAKE.items()},
        "channels": [_point("temperature", TEMPERATURE), _point("tripped", TRIPPED, 1, discrete=True)],
        "setpoints": [_point("demand", DEMAND, 100, rate_per_s=50)],
    },
    "graph": {
        "nodes": {"warm": _node(40), "hot": _node(60)},
        "edges": [
            {"from": a, "to": b, "time": 1, "energy": 1, "overshoot": 1}
            for a, b in (("warm", "hot"), ("hot", "warm"))
        ],
    },
    "period_s": 0.2,
    "supervision": {
        "limits": {
            "cutout": {"kind": "trip", "channel": "tripped", "max": 0.5},
            "too_hot": {"channel": "temperature", "max": 70},
        },
        "consequences": {"limit": {"consequence": "run_back", "delay_s": 0}, "link_lost": {"delay_s": 5}},
    },
    "guard": {"fresh": ["temperature"], "run_back": {"demand": 20}, "shutdown": {"demand": 0}},
}
TAGS = {
    "tags": {"fire": _register(FIRE) | {"scale": 0.01}, "switch": _register(REMOTE)},
    "faults": {"fire": "fire"},
    "actions": {"local": {"switch": 0}, "remote": {"switch": 1}},
    "restore": {"switch": 1},
}


class Heater:
    def __init__(self):
        self.registers = [77, 1, 0, 40, 40, 0, 0, 0, 0, 0]
        self.speed, self._began_s = 1, time.monotonic()
        self.written = []

    def read(self, offset, count):
        registers = self.registers
        registers[LIFE] = int(time.monotonic() * 100) % 65536
        registers[CLOCK] = int((time.monotonic() - self._began_s) * self.speed)
        registers[TEMPERATURE] = registers[DEMAND] + registers[FIRE]
        registers[TRIPPED] |= registers[TEMPERATURE] > 120
        return registers[offset : offset + count]

    def write(self, offset, values):
        for place, value in enumerate(values, offset):
            self.written.append(place)
            if place != DEMAND or self.registers[REMOTE]:
                self.registers[place] = value

    def answer(self, request):
        function, offset, count = struct.unpack(">BHH", request[:5])
        if function == 3:
            return struct.pack(f">BB{count}H", 3, 2 * count, *self.read(offset, count))
        self.write(offset, [count] if function == 6 else struct.unpack(f">{count}H", request[6:]))
        return request[:5]


@contextmanager
def serving(heater):
    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            while len(header := self.rfile.read(7)) == 7:
                transaction, _, length, unit = struct.unpack(">HHHB", header)
                answer = heater.answer(self.rfile.read(length - 1))
                self.wfile.write(struct.pack(">HHHB", transaction, 0, len(answer) + 1, unit) + answer)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"modbus://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
