"""The default surrogate on made-up tables of awkward kinds, judged on fresh rows."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from smr_edge.margins.surrogate import Surrogate
from smr_edge.margins.surrogate_tables import accuracy
from smr_training.surrogate.samples import SurrogateSamples
from smr_training.surrogate.training import train_surrogate

_FRESH = 2000
_ROWS_PER_EXPERIMENT = 30


def friedman(random: Generator, rows: int) -> SurrogateSamples:
    """Friedman's function of five inputs, with noise."""
    x = random.random((rows, 5))
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    return SurrogateSamples(list("abcde"), x, y + 0.5 * random.normal(size=rows), "y")


def decades(random: Generator, rows: int) -> SurrogateSamples:
    """A target over eight decades, with 5 % noise."""
    a, b = 10 ** random.uniform(-2, 2, rows), random.uniform(1, 5, rows)
    y = a**2 / np.sqrt(1 + a) * np.exp(b + 0.05 * random.normal(size=rows))
    return SurrogateSamples(["a", "b"], np.column_stack([a, b]), y, "y")


def experiments(random: Generator, count: int) -> SurrogateSamples:
    """Histories, each with two settings and an offset that nothing explains."""
    labels = np.repeat(np.arange(count), _ROWS_PER_EXPERIMENT)
    a, b = random.random((2, count))[:, labels]
    t = np.tile(np.linspace(0, 1, _ROWS_PER_EXPERIMENT), count)
    errors = 0.3 * random.normal(size=count)[labels] + 0.03 * random.normal(size=len(t))
    return SurrogateSamples(
        list("abt"), np.column_stack([a, b, t]), 3 * a + np.sin(4 * t) * (1 + b) + errors, "y", labels
    )


class TableKind(NamedTuple):
    """A kind of table: how to make one, its size, and how many to average over."""

    name: str
    make: Callable[[Generator, int], SurrogateSamples]
    size: int
    repeats: int
    by_row: bool = False  # ignore the groups, to show what that costs


CASES = (
    TableKind("30 rows", friedman, 30, 10),
    TableKind("200,000 rows", friedman, 200_000, 1),
    TableKind("8 decades, 200 rows", decades, 200, 3),
    TableKind("8 experiments", experiments, 8, 6),
    TableKind("25 experiments", experiments, 25, 3),
    TableKind("25 experiments, by row", experiments, 25, 3, by_row=True),
)


def measure(case: TableKind) -> list[float]:
    """Means over the repeats: R², the median relative error, the share covered, CPU seconds to train."""
    results = []
    for seed in range(case.repeats):
        random = np.random.default_rng(seed)
        samples, fresh = case.make(random, case.size), case.make(random, _FRESH)
        started_s = time.process_time()
        model = Surrogate(train_surrogate(replace(samples, groups=None) if case.by_row else samples))
        cost_s = time.process_time() - started_s
        rows = random.permutation(len(fresh.y))[: 2 * _FRESH]
        (mean, lower, upper, _), y = model.predict(fresh.x[rows]), fresh.y[rows]
        covered = np.mean((lower <= y) & (y <= upper))
        results.append((accuracy(y, mean)["r2"], np.median(np.abs(mean / y - 1)), covered, cost_s))
    return np.array(results).mean(0).tolist()
