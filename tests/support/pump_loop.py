"""A small made-up process with labelled faults, and a classifier trained on it."""

from functools import cache

import numpy as np

from smr_edge.config.plant import PlantConfig
from smr_edge.tables.table import Table
from smr_training.classifier.recipe import Recipe
from smr_training.classifier.runs import ColumnRoles, from_table, split_runs
from smr_training.classifier.training import train

CHANNELS = ("flow", "head", "current", "level", "sump", "bearing", "motor", "ambient")
NOMINAL = np.array([100.0, 40, 25, 60, 5, 50, 70, 20])
EFFECTS = {
    "normal": np.zeros(8),
    "leak": np.array([-4, -2, 0, -6, 2, 0, 0, 0]),
    "clog": np.array([-10, 4, -2, 0, 0, 0, 2, 0]),
    "seizure": np.array([0, 0, 4, 0, 0, 12, 8, 0]),
}
ONSET = 40


def run(kind, seed, rows=100, onset=ONSET):
    """Readings and labels, a second apart."""
    rng = np.random.default_rng(seed)
    grown = -np.expm1(-np.maximum(np.arange(rows) - onset + 1, 0) / 2)
    values = NOMINAL + grown[:, None] * EFFECTS[kind] * rng.uniform(0.7, 1.5)
    values *= 1 + 0.002 * rng.standard_normal(values.shape)
    return values, np.where(grown > 0, kind, "normal")


def columns(kinds=("normal", "leak", "clog"), runs=10, rows=100):
    made = [run(kind, [index, seed], rows) for index, kind in enumerate(kinds) for seed in range(runs)]
    values, labels = (np.concatenate(part) for part in zip(*made, strict=True))
    table = {"run": np.repeat(np.arange(len(made)), rows), "time_s": np.tile(np.arange(rows), len(made))}
    return table | {"label": labels} | dict(zip(CHANNELS, values.T, strict=True))


def labelled(**options):
    return from_table(Table("loop", columns(**options)), ColumnRoles())


@cache
def bundle(kinds=("normal", "leak", "clog")):
    data = labelled(kinds=kinds)
    return train(data, split_runs(data, 0), Recipe(epochs=12, hidden=(24,)))


def plant(reference: PlantConfig, names=CHANNELS):
    channels = tuple(reference.channels[0].model_copy(update={"name": name}) for name in names)
    return PlantConfig(name="loop", identity=1, devices=reference.devices, channels=channels)
