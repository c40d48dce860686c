"""A small plant for testing the supervisor by itself: a kiln with a burner switch."""

import math
from pathlib import Path

import numpy as np
import yaml

from smr_edge.config.controller import load_config
from smr_edge.controller.controller import Controller
from smr_edge.core.decision import Inputs, Request
from smr_edge.core.frame import Frame, Handshake, Quality
from smr_edge.stages.stage import Stage


def _node(heat, burner=1):
    return {
        "condition": "lit" if burner else "cold",
        "setpoints": {"demand": heat, "burner": burner},
        "arrive": {"heat": {"min": heat - 2, "max": heat + 2}},
        "settle_s": 2,
    }


def _edges(low, high, name="", ramp=1.0, time=30, energy=1, overshoot=1):
    edge = {"name": name, "time": time, "energy": energy, "overshoot": overshoot, "ramps": {"demand": ramp}}
    return [
        {"from": low, "to": high, "permissives": {"draught": {"min": 1}}, "time_limit_s": 120, **edge},
        {"from": high, "to": low, "time_limit_s": 120, **edge},
    ]


def _point(name, offset, **rest):
    return {"name": name, "unit": "%", "address": {"offset": offset, "node": name}, **rest}


KILN = {
    "period_s": 0.5,
    "plant": {
        "name": "kiln",
        "identity": 77,
        "devices": {"plc": {"url": "modbus://127.0.0.1:1502"}},
        "handshake": {
            name: {"offset": 20 + index, "type": "uint16", "node": name}
            for index, name in enumerate(["identity", "remote", "controller_id", "heartbeat"])
        },
        "channels": [
            _point(name, 2 * index, low=-10, high=200)
            for index, name in enumerate(["heat", "draught", "smoke"])
        ],
        "setpoints": [
            _point("demand", 10, low=0, high=100, rate_per_s=2),
            _point("burner", 12, low=0, high=1, discrete=True),
        ],
    },
    "graph": {
        "nodes": {"off": _node(0, 0), "low": _node(20), "mid": _node(60), "high": _node(100)},
        "edges": [
            *_edges("off", "low"),
            *_edges("low", "mid", time=45),
            *_edges("mid", "high", time=45),
            *_edges("low", "high", "fast", ramp=2, time=45, energy=9, overshoot=9),
        ],
    },
    "supervision": {
        "limits": {
            "smoky": {"kind": "smoky", "channel": "smoke", "max": 50, "deadband": 10},
            "fire": {"kind": "trip", "channel": "smoke", "max": 150},
        },
        "consequences": {"smoky": {"consequence": "run_back", "clear_s": 2}},
        "hold": {"longest_s": 60},
        "run_back": {"dwell_s": 20, "longest_s": 200, "retries": 1},
        "costs": {"energy": {"heat": 1}, "overshoot": {"heat": 1}},
    },
    "guard": {
        "fresh": ["heat"],
        "permissives": {"demand": {"draught": {"min": 0.5}}, "burner": {"smoke": {"max": 40}}},
        "run_back": {"demand": 20},
        "shutdown": {"demand": 0, "burner": 0},
    },
}


def kiln_config(folder: Path, overrides=None):
    path = folder / "controller.yaml"
    path.write_text(yaml.safe_dump(KILN))
    return load_config(path, overrides)


def recognise_with(controller, recognition):
    """Add a stage that reports whatever the function `recognition` gives, as a classifier would."""

    class Told(Stage):
        name = "recognition"

        def step(self, findings):
            findings.recognition = recognition()

    controller.pipeline.stages[Told.name] = Told(controller.config)


class Kiln:
    def __init__(self, heat=20.0):
        self.time_s = 0.0
        self.heat, self.draught, self.smoke = heat, 5.0, 0.0
        self.setpoints = (float(heat), float(heat > 0))
        self.identity, self.remote, self.owner, self.beat = 77, True, 0, 0
        self.ceiling = math.inf
        self.lost, self.unread = set(), set()

    def frame(self):
        values = np.array([self.heat, self.draught, self.smoke])
        quality = np.zeros(3, np.uint8)
        for index in self.lost:
            values[index], quality[index] = np.nan, Quality.MISSING
        handshake = Handshake(self.identity, self.remote, self.owner, self.beat)
        readbacks = tuple(math.nan if i in self.unread else value for i, value in enumerate(self.setpoints))
        return Frame(self.time_s, values, quality, readbacks, handshake)

    def apply(self, command):
        if command:
            self.owner, self.beat = command.controller_id, command.heartbeat
            if command.setpoints and self.remote:
                pairs = zip(command.setpoints, self.setpoints, strict=True)
                self.setpoints = tuple(old if math.isnan(new) else new for new, old in pairs)

    def advance(self):
        self.time_s += 0.5
        self.heat += 0.4 * (min(self.setpoints[0] * self.setpoints[1], self.ceiling) - self.heat)


class Loop:
    """The kiln under a controller, or under anything else with the same `step`."""

    def __init__(self, config, kiln=None, authority="autonomous", step=None):
        self.kiln = kiln or Kiln()
        self.controller = None if step else Controller(config, authority)
        self.step = step or (lambda frame, inputs: self.controller.step(frame, inputs))
        self.decisions = []
        self.facts = ()

    def cycle(self, *requests):
        decision = self.step(self.kiln.frame(), Inputs(requests, self.facts))
        self.kiln.apply(decision.command)
        self.kiln.advance()
        self.decisions.append(decision)
        return decision

    def ask(self, *fields, **named):
        return self.cycle(Request(*fields, **named)).replies[-1]

    def run(self, duration_s):
        for _ in range(round(duration_s / 0.5)):
            self.cycle()
        return self.last

    @property
    def last(self):
        return self.decisions[-1]

    @property
    def active(self):
        return [alarm.name for alarm in self.last.alarms if alarm.active]

    def events(self, kind):
        return [
            event.subject for decision in self.decisions for event in decision.events if event.kind == kind
        ]
