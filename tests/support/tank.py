"""A heated tank as a user's plant model. Its temperature is a first-order lag, which has a closed form."""

import yaml

MODEL = """
import math, os, time

class Tank:
    def __init__(self, lag_s=100.0, flaw=None, flaw_above=0.0):
        self.lag_s, self.temp, self.tripped, self.time_s = lag_s, 40.0, False, 0.0
        self.flaw = flaw if lag_s > flaw_above else None
        self.longest_step_s = self.fastest_per_s = 0.0
        self.demand = 40.0

    def step(self, seconds, inputs):
        self.longest_step_s = max(self.longest_step_s, seconds)
        self.fastest_per_s = max(self.fastest_per_s, abs(inputs["demand"] - self.demand) / seconds)
        self.demand = inputs["demand"]
        self.tripped = self.temp > 150 or (self.tripped and not inputs["reset"])
        goal = 0 if self.tripped else inputs["demand"] + 200 * inputs["fire"]
        if not inputs["stuck:heater"]:
            self.temp = goal + (self.temp - goal) * math.exp(-seconds / self.lag_s)
        answer = {"temp": self.temp, "second_temp": self.temp, "cutout": self.tripped}
        answer |= {"fire_seen": inputs["fire"], "longest_step_s": self.longest_step_s}
        answer |= {"fastest_per_s": self.fastest_per_s}
        self.time_s += seconds
        if self.time_s > 1020:  # 20 s after time 0, for a run that starts where the model does
            match self.flaw:
                case "raise": 1 / 0
                case "exit": raise SystemExit(3)
                case "nan": answer["temp"] = math.nan
                case "text": answer["temp"] = "warm"
                case "lack": del answer["second_temp"]
                case "none": return None
                case "hang": time.sleep(1000)
                case "crash": os.kill(os.getpid(), 9)
        return answer
"""
FLAWS = ["sound", "raise", "exit", "nan", "text", "lack", "none", "hang", "crash"]
MODEL_FILE = {
    "python": "tank.py:Tank",
    "step_s": 5,
    "starts_at": "warm",
    "settle_s": 1000,
    "parameters": {"lag_s": {"min": 80, "max": 120}, "flaw": {"choices": FLAWS}, "flaw_above": 0},
    "faults": {"fire": {"accident": True, "least_severity": 0.4}, "stuck": {"targets": ["heater"]}},
    "tripped": "cutout",
    "reset": "reset",
    "delivers": "temp",
    "watchdog": {"hold_after_s": 60, "shutdown_after_s": 120},
}


def _at(offset, kind="float32"):
    return {"offset": offset, "type": kind}


def _node(demand, condition):
    arrive = {"temp": {"min": demand - 5, "max": demand + 5}}
    return {"setpoints": {"demand": demand}, "arrive": arrive, "condition": condition}


def _thermometer(name, offset):
    return {"name": name, "unit": "degC", "low": -10, "high": 300, "address": _at(offset)} | {
        "noise": 0.2,
        "uncertainty": 0.5,
    }


_WAYS = (("off", "warm"), ("warm", "hot"), ("hot", "warm"), ("warm", "off"))
_HANDSHAKE = ("identity", "remote", "controller_id", "heartbeat", "clock")
CONFIG = {
    "plant": {
        "name": "tank",
        "identity": 77,
        "devices": {"plc": {"url": "modbus://127.0.0.1:1", "life_counter": _at(5, "uint16")}},
        "handshake": {name: _at(at, "uint16") for at, name in enumerate(_HANDSHAKE)} | {"clock_tick_s": 1},
        "channels": [
            _thermometer("temp", 6),
            _thermometer("second_temp", 8),
            {"name": "cutout", "unit": "1", "low": 0, "high": 1, "discrete": True, "address": _at(10)},
        ],
        "setpoints": [
            {"name": "demand", "unit": "degC", "low": 0, "high": 80, "rate_per_s": 1, "address": _at(12)}
        ],
    },
    "graph": {
        "nodes": {"off": _node(0, "cold"), "warm": _node(40, None), "hot": _node(60, "heating")},
        "edges": [
            {"from": a, "to": b, "time": 400, "energy": 1, "overshoot": 1, "ramps": {"demand": 0.2}}
            for a, b in _WAYS
        ],
    },
    "period_s": 20,
    "supervision": {
        "limits": {
            "cutout": {"kind": "trip", "channel": "cutout", "max": 0.5},
            "fire": {"kind": "accident", "channel": "second_temp", "max": 75},
        }
    },
    "guard": {"fresh": ["temp"], "run_back": {"demand": 40}, "shutdown": {"demand": 0}}
    | {"readback_lag_s": 60, "handshake_timeout_s": 60},
}


def write_tank(folder, **model_changes):
    """Write the tank's configuration. A model key that is set to None is left out."""
    model = {key: value for key, value in (MODEL_FILE | model_changes).items() if value is not None}
    (folder / "tank.py").write_text(MODEL)
    (folder / "model.yaml").write_text(yaml.safe_dump(model, sort_keys=False))
    (folder / "controller.yaml").write_text(yaml.safe_dump(CONFIG, sort_keys=False))
    return folder
