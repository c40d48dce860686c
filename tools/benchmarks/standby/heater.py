"""A heater that costs next to nothing to run, and that keeps its own record of who wrote what."""

import time
from typing import Any, NamedTuple

import numpy as np

from smr_edge.config.controller import Config
from smr_edge.core.frame import Command, Frame, Handshake

LEVELS = {"low": 20.0, "mid": 40.0, "high": 60.0}
SPARE_EDGE = "low>high:spare"  # never the cheapest way, so blocking it changes no route
RAMP_PER_S = 8.0
_IDENTITY = 4711


def heater_config(period_s: float) -> Config:
    """Defaults throughout, but for the period. The written points adjoin, so a command is one write."""

    def address(name: str, offset: int, kind: str = "uint16") -> dict[str, Any]:
        return {"node": name, "offset": offset, "type": kind}

    def point(name: str, offset: int, **more: float) -> dict[str, Any]:
        return {
            "name": name,
            "unit": "%",
            "low": 0,
            "high": 100,
            "address": address(name, offset, "float32"),
        } | more

    def edge(source: str, target: str, cost: float = 1.0, name: str = "") -> dict[str, Any]:
        return {"from": source, "to": target, "name": name, "time_limit_s": 120} | dict.fromkeys(
            ("time", "energy", "overshoot"), cost
        )

    offsets = {"identity": 0, "remote": 1, "controller_id": 6, "heartbeat": 7}
    steps = [("low", "mid"), ("mid", "high"), ("high", "mid"), ("mid", "low")]
    plant = {
        "name": "heater",
        "identity": _IDENTITY,
        "devices": {"plc": {"url": "modbus://127.0.0.1:1502", "namespace": "urn:smr-edge:heater"}},
        "handshake": {name: address(name, offset) for name, offset in offsets.items()},
        "channels": [point("heat", 2)],
        "setpoints": [point("demand", 4, rate_per_s=RAMP_PER_S)],
    }
    nodes = {
        name: {
            "setpoints": {"demand": level},
            "arrive": {"heat": {"min": level - 2, "max": level + 2}},
            "settle_s": 0.2,
        }
        for name, level in LEVELS.items()
    }
    edges = [*(edge(*step) for step in steps), edge("low", "high", 1e6, "spare")]
    return Config.model_validate(
        {
            "plant": plant,
            "graph": {"nodes": nodes, "edges": edges},
            "period_s": period_s,
            "guard": {"fresh": ["heat"], "run_back": {"demand": 20}, "shutdown": {"demand": 0}},
        }
    )


class Write(NamedTuple):
    """One write that the heater received."""

    at_s: float  # on the monotonic clock
    controller_id: int
    change: float | None  # of the set point; None for a heartbeat alone


class Heater:
    """Its heat is its set point. `allowed` is the highest set point that the story so far permits."""

    faults = ()

    def __init__(self) -> None:
        self.time_s = 0.0
        self.demand = self.allowed = LEVELS["low"]
        self.writes: list[Write] = []
        self.unasked_rises = 0
        self._handshake = Handshake(_IDENTITY, True, 0, 0)

    def advance(self, duration_s: float) -> None:
        self.time_s += duration_s

    def frame(self) -> Frame:
        return Frame(
            self.time_s, np.array([self.demand]), np.zeros(1, np.uint8), (self.demand,), self._handshake
        )

    def apply(self, command: Command) -> None:
        """Take a command, record it, and count it if it raises the set point above what was asked."""
        self._handshake = Handshake(_IDENTITY, True, command.controller_id, command.heartbeat)
        change = None
        if command.setpoints:
            (demand,) = command.setpoints
            self.unasked_rises += demand > max(self.demand, self.allowed) + 1e-3
            change, self.demand = demand - self.demand, demand
        self.writes.append(Write(time.monotonic(), command.controller_id, change))

    def lower_locally(self, demand: float) -> None:
        self.demand = self.allowed = demand
