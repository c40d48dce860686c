"""Surrogates of BISON fuel performance runs, judged on rows that training never saw."""

from pathlib import Path

import numpy as np

from smr_edge.core.frame import Floats
from smr_edge.margins.surrogate import Surrogate
from smr_edge.margins.surrogate_tables import accuracy
from smr_edge.tables.reader import read_table
from smr_training.parallel import parallel_map
from smr_training.surrogate.samples import Samples, samples_of
from smr_training.surrogate.training import Options, train_surrogate

OUTPUTS = ("fis_gas_produced", "max_fuel_centerline_temp", "max_fuel_surface_temp", "radial_clad_dia")
_FOLDS = 5


def _left_out(samples: Samples, options: Options) -> tuple[Floats, str]:
    """Mean, lower and upper for each row. Choice, fit and calibration are all repeated without its fold."""
    folds = np.random.default_rng(options.seed).permutation(len(samples.y)) % _FOLDS
    predicted, methods = np.empty((3, len(folds))), set()
    for fold in range(_FOLDS):
        kept = folds != fold
        part = Samples(
            samples.inputs, samples.x[kept], samples.y[kept], samples.target, source=samples.source
        )
        model = Surrogate(train_surrogate(part, options))
        predicted[:, ~kept] = model.predict(samples.x[~kept])[:3]
        methods.add(model.settings.method)
    return predicted, "/".join(sorted(methods))


def _score(job: tuple[Samples, int]) -> tuple[str, str, float, float, float]:
    samples, seed = job
    (mean, lower, upper), methods = _left_out(samples, Options(seed=seed))
    linear = _left_out(samples, Options(model="linear", seed=seed))[0][0]
    covered = float(np.mean((lower <= samples.y) & (samples.y <= upper)))
    return (
        samples.target,
        methods,
        accuracy(samples.y, mean)["r2"],
        covered,
        accuracy(samples.y, linear)["r2"],
    )


def bison_samples(folder: Path) -> list[Samples]:
    """The runs in `folder`, once for each output."""
    return samples_of(read_table(folder / "fuel_performance.csv"), OUTPUTS, independent=True)


def measure(folder: Path, seed: int, jobs: int | None) -> list[tuple[str, str, float, float, float]]:
    """For each output: its name, the methods chosen, R², the share covered, and R² of linear regression."""
    work = [(samples, seed) for samples in bison_samples(folder)]
    return list(parallel_map(_score, work, "Outputs", jobs))
