"""A pump, a pipe and a tank: the smallest plant with balances, for the tests of diagnosis."""

import numpy as np

from smr_edge.config.diagnosis import DiagnosisConfig
from smr_edge.config.plant import PlantConfig
from smr_edge.core.frame import Frame, Handshake

NAMES = ("speed", "flow", "head", "outflow", "valve", "running")
SPEED, FLOW, HEAD, OUTFLOW, VALVE, RUNNING = range(6)
NOISE = np.array([0.1, 0.1, 0.1, 0.1, 0.0, 0.0])

PLANT = PlantConfig.model_validate(
    {
        "name": "pipework",
        "identity": 1,
        "devices": {"plc": {"url": "modbus://127.0.0.1:5020"}},
        "channels": [
            {"name": name, "unit": "%", "low": 0, "high": 100, "noise": noise, "address": {"offset": 2 * row}}
            | {"discrete": name == "running"}
            for row, (name, noise) in enumerate(zip(NAMES, NOISE, strict=True))
        ],
    }
)
SETTINGS = {
    "terms": {"pumped": "k_pump * speed"},
    "sensors": {
        "flow": {"estimates": ["pumped", "sqrt(head / k_pipe)"], "tolerance": 5, "max_rate_per_s": 20}
    },
    "balances": {
        "pump": {"residual": "flow - pumped", "coefficients": {"k_pump": 0.8}, "limits": {20: 0.3}},
        "pipe": {
            "residual": "head - k_pipe * flow ** 2",
            "coefficients": {"k_pipe": 0.01},
            "limits": {20: 0.3},
        },
        "mass": {
            "residual": "lag(flow - outflow, 2)",
            "when": "running == 1",
            "settle_s": 10,
            "limits": {5: 2.0, 20: 0.3},
        },
    },
}
CONFIG = DiagnosisConfig.model_validate(SETTINGS)


def healthy(rows, speed=60.0, seed=0):
    speed = np.broadcast_to(speed, rows)
    flow = 0.8 * speed
    exact = np.column_stack([speed, flow, 0.01 * flow**2, flow, np.full(rows, 40.0), np.ones(rows)])
    return exact + NOISE * np.random.default_rng(seed).standard_normal(exact.shape)


def frames(values, period_s=1.0, missing=1):
    for row, sample in enumerate(values):
        yield Frame(row * period_s, sample, (np.isnan(sample) * missing).astype(np.uint8), (), Handshake())
