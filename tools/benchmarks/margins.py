"""The shipped margins against simulated plants at full power, for each fuel."""

import time
from typing import Any, Literal, NamedTuple

import numpy as np

from smr_edge.config.controller import load_config
from smr_edge.config.loading import shipped
from smr_edge.core.findings import Readings
from smr_edge.margins.monitor import MarginMonitor
from smr_sim.plant import Plant

Fuel = Literal["uo2", "u3si2", "un"]
FUELS: dict[Fuel, dict[str, float]] = {"uo2": {}, "u3si2": {}, "un": {"porosity": 0.05}}
_SECONDS = 20


class MarginFigures(NamedTuple):
    """The margins of one fuel over many plants, against the simulator's true fuel temperature."""

    truth_k: float  # the simulator's centre temperature, on average
    covered: float  # the share of plants in which the fuel bound was never below it
    safe: float  # the share in which every margin was always safe
    margins: dict[str, tuple[float, float]]  # the mean estimate and bound
    step_us: float


def measure(fuel: Fuel, plants: int) -> MarginFigures:
    """Compute the margins on so many simulated plants, and compare the fuel's bound with the truth."""
    rod: dict[str, Any] = {"conductivity": shipped("models", f"fuel-{fuel}"), "conductivity_at": FUELS[fuel]}
    config = load_config(None, {"margins": {"rod": rod}})
    monitor = MarginMonitor(config.plant, config.margins)
    unstarted, seen, truths_k, cost_s = monitor.snapshot(), [], [], 0.0
    for seed in range(1, plants + 1):
        plant = Plant(seed=seed, fuel=fuel)
        readings = []
        for _ in range(_SECONDS):
            plant.advance(1.0)
            frame = plant.frame()
            readings.append(Readings(frame.time_s, frame.values, frame.quality))
            truths_k.append(plant.truth()["fuel_centre_temp_k"])
        monitor.restore(unstarted)
        started_s = time.process_time()
        seen += [monitor.step(reading) for reading in readings]
        cost_s += time.process_time() - started_s
    figures = np.array([[(margin.estimate, margin.bound) for margin in margins] for margins in seen])
    covered = figures[:, 0, 1] >= truths_k
    safe = np.array([all(margin.status == "safe" for margin in margins) for margins in seen])
    return MarginFigures(
        float(np.mean(truths_k)),
        float(np.mean(covered.reshape(plants, -1).all(1))),
        float(np.mean(safe.reshape(plants, -1).all(1))),
        {margin.name: tuple(mean) for margin, mean in zip(seen[0], figures.mean(0).tolist(), strict=True)},
        1e6 * cost_s / len(seen),
    )
