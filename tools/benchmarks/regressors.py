"""The default surrogate beside scikit-learn's usual regressors, all judged on the same held-out rows."""

import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from benchmarks.chf import LookUpTable
from smr_edge.core.frame import Floats
from smr_edge.margins.surrogate import Surrogate
from smr_edge.margins.surrogate_tables import accuracy
from smr_edge.tables.reader import read_table
from smr_training.surrogate.intervals import fifths
from smr_training.surrogate.samples import SurrogateSamples, samples_of
from smr_training.surrogate.training import FitOptions, train_surrogate

_BISON_OUTPUTS = ("fis_gas_produced", "max_fuel_centerline_temp", "max_fuel_surface_temp", "radial_clad_dia")
_SVR_MOST_ROWS = 6000  # its cost grows with the square of the rows
_TUBES = 25_000
_TUBE_NOISE = 0.05


class PublicTable(NamedTuple):
    """A table, divided into `folds` by group, of which the first `folds_scored` are held out in turn."""

    name: str
    samples: SurrogateSamples
    folds: int
    folds_scored: int


class RivalComparison(NamedTuple):
    """The surrogate's scores on the held-out rows, and the rival with the lowest error on those rows."""

    rmse: float
    r2: float
    best_rival: str
    best_rival_rmse: float
    covered: float
    covered_by_fifth: list[float]  # of the true values, from the lowest
    cpu_s: float  # to train the surrogate once


def _rivals(rows: int, seed: int) -> dict[str, Any]:
    """Each with scikit-learn's default settings. Those that need it get standardised inputs and target."""

    def standardised(regressor: Any) -> Any:
        pipeline = make_pipeline(StandardScaler(), regressor)
        return TransformedTargetRegressor(pipeline, transformer=StandardScaler())

    rivals = {
        "linear": standardised(LinearRegression()),
        "neighbours": standardised(KNeighborsRegressor()),
        "network": standardised(MLPRegressor(random_state=seed)),
        "random forest": standardised(RandomForestRegressor(random_state=seed)),
        "extra trees": standardised(ExtraTreesRegressor(random_state=seed)),
        "boosting": standardised(GradientBoostingRegressor(random_state=seed)),
        "histogram boosting": standardised(HistGradientBoostingRegressor(random_state=seed)),
    }
    return rivals | ({"support vectors": standardised(SVR())} if rows <= _SVR_MOST_ROWS else {})


def compare(case: PublicTable, seed: int) -> RivalComparison:
    """Train the surrogate and each rival without a fold, and score them on it."""
    samples = case.samples
    labels = np.arange(len(samples.y)) if samples.groups is None else samples.groups
    groups = np.unique(labels, return_inverse=True)[1]
    folds = (np.random.default_rng(seed).permutation(groups.max() + 1) % case.folds)[groups]
    ours = np.empty((3, len(folds)))
    theirs: dict[str, Floats] = {}
    cpu_s = 0.0
    for fold in range(case.folds_scored):
        kept, held_out = folds != fold, folds == fold
        kept_groups = None if samples.groups is None else samples.groups[kept]
        training = replace(samples, x=samples.x[kept], y=samples.y[kept], groups=kept_groups)
        started_s = time.process_time()
        model = Surrogate(train_surrogate(training, FitOptions(seed=seed)))
        cpu_s += (time.process_time() - started_s) / case.folds_scored
        ours[:, held_out] = model.predict(samples.x[held_out])[:3]
        for name, rival in _rivals(len(training.y), seed).items():
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                predicted = rival.fit(training.x, training.y).predict(samples.x[held_out])
            theirs.setdefault(name, np.empty(len(folds)))[held_out] = predicted

    scored = folds < case.folds_scored
    truth, (mean, lower, upper) = samples.y[scored], ours[:, scored]
    errors = {name: accuracy(truth, predicted[scored])["rmse"] for name, predicted in theirs.items()}
    best = min(errors, key=errors.__getitem__)
    covered = (lower <= truth) & (truth <= upper)
    by_fifth = [float(covered[fifth].mean()) for fifth in fifths(truth)]
    own = accuracy(truth, mean)
    return RivalComparison(own["rmse"], own["r2"], best, errors[best], float(covered.mean()), by_fifth, cpu_s)


def _bison(folder: Path) -> Iterator[PublicTable]:
    table = read_table(folder / "fuel_performance.csv")
    for samples in samples_of(table, _BISON_OUTPUTS, independent=True):
        yield PublicTable(f"BISON, {samples.target}", samples, 5, 5)


def _chf(folder: Path) -> Iterator[PublicTable]:
    (grid,) = samples_of(read_table(folder / "lut.csv"), ["chf_kw_m2"], independent=True)
    yield PublicTable("CHF look-up table", grid, 2, 1)
    yield PublicTable("CHF in simulated tubes", _tubes(LookUpTable(folder / "lut.csv")), 5, 1)


def _tubes(table: LookUpTable) -> SurrogateSamples:
    """Stands in for a large table of measurements: the table's heat flux in random tubes, with noise."""
    random = np.random.default_rng(0)

    def log_uniform(low: float, high: float) -> Floats:
        return np.exp(random.uniform(np.log(low), np.log(high), _TUBES))

    inputs = {
        "pressure_mpa": random.uniform(0.2, 20, _TUBES),
        "mass_flux_kg_m2s": log_uniform(100, 7500),
        "inlet_quality": random.uniform(-0.5, 0, _TUBES),
        "diameter_m": log_uniform(0.003, 0.016),
        "length_m": log_uniform(0.1, 10),
    }
    flux_kw_m2 = table.heat_balance_kw_m2(*inputs.values()) * random.lognormal(0, _TUBE_NOISE, _TUBES)
    found = np.isfinite(flux_kw_m2)
    x = np.column_stack(list(inputs.values()))
    return SurrogateSamples(list(inputs), x[found], flux_kw_m2[found], "chf_kw_m2")


def _feba(folder: Path) -> Iterator[PublicTable]:
    inputs = ["pressure_bar", "flooding_rate_cm_s", "elevation_m", "time_s"]
    tables = (
        ("FEBA, measured", "measured.csv", "clad_temperature_k", [*inputs, "trace_nominal_k"]),
        ("FEBA, TRACE", "trace_simulated.csv", "trace_nominal_k", inputs),
    )
    for name, file, target, columns in tables:
        (samples,) = samples_of(read_table(folder / file), [target], columns, "test")
        yield PublicTable(name, samples, 4, 4)


CASES: dict[str, Callable[[Path], Iterator[PublicTable]]] = {"bison": _bison, "chf": _chf, "feba": _feba}
