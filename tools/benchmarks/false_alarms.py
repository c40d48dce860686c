"""Whether the anomaly detector's false alarm rate holds on healthy runs that it never saw."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from smr_edge.core.frame import Floats
from smr_edge.diagnosis.detection.empirical import predict_table
from smr_edge.tables.table import Table
from smr_sim.building import build_plant
from smr_sim.definition import PlantDefinition, load_definition
from smr_training.anomaly.training import AnomalyOptions, train_anomaly

RUNS, ROWS = 32, 480
TRAINING_RUNS = (6, 16)
RATES = (0.01, 0.04)
DRAWS = 8  # of the training runs


def measure(config: Path, period_s: float) -> Iterator[str]:
    """A line for each number of training runs and each rate, with the share in alarm on the other runs."""
    definition = load_definition(config)
    names = list(definition.plant.channel_index)
    runs = np.array([_healthy_run(definition, seed, period_s) for seed in range(1, RUNS + 1)])
    for count in TRAINING_RUNS:
        for rate in RATES:
            shares = []
            for draw in range(DRAWS):
                training, test = np.split(np.random.default_rng(draw).permutation(runs), [count])
                bundle = train_anomaly(_table(names, training), AnomalyOptions(false_alarm_rate=rate))
                shares.append(predict_table(bundle, _table(names, test))["alarm"].mean())
            yield (
                f"{count} runs, {rate:.0%} asked for: mean {np.mean(shares):.2%}; "
                f"each draw: {', '.join(f'{share:.2%}' for share in sorted(shares))}"
            )


def _healthy_run(definition: PlantDefinition, seed: int, period_s: float) -> Floats:
    rows = []
    with closing(build_plant(definition, seed=seed)) as plant:
        for _ in range(ROWS):
            plant.advance(period_s)
            rows.append(plant.frame().values.copy())
    return np.array(rows)


def _table(names: list[str], runs: Floats) -> Table:
    columns = dict(zip(names, np.vstack(list(runs)).T, strict=True))
    return Table("healthy runs", columns | {"run": np.repeat(np.arange(len(runs)), ROWS)})
