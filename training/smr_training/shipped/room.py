"""Simulated hourly histories of the equipment room, for the shipped model and the paper's study."""

from collections.abc import Sequence

import numpy as np

from smr_edge.core.frame import Floats
from smr_edge.tables.table import Table
from smr_sim.pwr.reference import reference_plant
from smr_sim.pwr.room import room_history

TARGET, INPUTS = "room_temp_c", ("outdoor_temp_c", "neutron_power_pct")
FILTER_S = 96 * 3600.0  # the paper's


def power_history(random: np.random.Generator, hours: int) -> Floats:
    """Mostly full power, with days at part load and outages."""
    spells = hours // 24 + 1
    levels = random.choice([100, 90, 75, 50, 20, 0], spells, p=[0.5, 0.1, 0.1, 0.1, 0.1, 0.1])
    levels[0] = 100
    return levels.repeat(random.integers(24, 500, spells))[:hours].astype(float)


def healthy_rooms(seeds: Sequence[int], hours: int) -> Table:
    """One run for each plant, with the calibration errors that its instruments may have."""
    plant, runs = reference_plant(), []
    for seed in seeds:
        random = np.random.default_rng([seed, 7])
        columns = room_history(seed, power_history(random, hours), np.zeros(hours))._asdict()
        for name in (TARGET, *INPUTS):
            columns[name] += plant.channels[plant.channel_index[name]].uncertainty * random.uniform(-2, 2)
        runs.append(columns | {"run": np.full(hours, seed)})
    return Table("simulated rooms", {name: np.concatenate([run[name] for run in runs]) for name in runs[0]})
