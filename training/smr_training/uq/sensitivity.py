"""Which inputs matter: Spearman's rank correlation, and Sobol indices."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from SALib.analyze import sobol as sobol_analysis
from SALib.sample import sobol as sobol_design
from scipy import stats

from smr_edge.core.frame import Floats
from smr_training.uq.study import Study

_SIGNIFICANCE = 0.05
_FEWEST_KEPT = 0.5  # share of the Sobol design; less would describe other distributions than those stated


@dataclass(frozen=True)
class Sensitivity:
    """The effect of one input. NaN where the output is constant, or where there are no Sobol indices."""

    spearman: float = math.nan
    p_value: float = math.nan
    first: float = math.nan
    first_margin: float = math.nan  # half of a 95 % bootstrap interval
    total: float = math.nan
    total_margin: float = math.nan

    @property
    def trend(self) -> str:
        return ("+" if self.spearman > 0 else "-") if self.p_value < _SIGNIFICANCE else "none shown"


@dataclass(frozen=True)
class Sobol:
    """What the runs for the Sobol indices gave."""

    runs: int = 0
    failed_runs: int = 0
    kept_share: float = 1.0  # of the design. A failed run takes the runs that it is compared with along
    indices: dict[str, tuple[float, ...]] = field(default_factory=dict)  # in the order of Sensitivity


def _varies(values: Floats) -> bool:
    return bool(np.ptp(values) > 1e-9 * np.abs(values).max())


def _sobol(study: Study, run: Callable[[Floats], Floats]) -> Sobol:
    """Correlated inputs cannot be varied one at a time, so each set of them gets one index."""
    names, sets = list(study.inputs), study.copula().sets
    set_count = max(sets) + 1
    problem = {"num_vars": len(names), "names": names, "bounds": [[0.0, 1.0]] * len(names)}
    if set_count < len(names):
        if set_count == 1:
            return Sobol()
        problem["groups"] = [str(number) for number in sets]
    seed = study.seed + 1  # SALib takes a seed of 0 for none
    shares = sobol_design.sample(problem, study.sobol_samples, calc_second_order=False, seed=seed)
    # Each row holds the runs that are compared with each other.
    values = run(study.inputs_at(shares)).reshape(study.sobol_samples, set_count + 2)
    complete = values[~np.isnan(values).any(axis=1)]
    kept_share = len(complete) / len(values)
    indices = {}
    if kept_share >= _FEWEST_KEPT and _varies(complete):
        found = sobol_analysis.analyze(problem, complete.ravel(), calc_second_order=False, seed=seed)
        keys = ("S1", "S1_conf", "ST", "ST_conf")
        indices = {
            name: tuple(float(found[key][number]) for key in keys)
            for name, number in zip(names, sets, strict=True)
        }
    return Sobol(values.size, int(np.isnan(values).sum()), kept_share, indices)


def sensitivities(
    study: Study, inputs: Floats, values: Floats, run: Callable[[Floats], Floats]
) -> tuple[dict[str, Sensitivity], Sobol]:
    """Correlate the samples that have a result, and `run` the further rows that Sobol indices need."""
    known = ~np.isnan(values)
    if not _varies(values[known]):
        return dict.fromkeys(study.inputs, Sensitivity()), Sobol()
    sobol = _sobol(study, run) if study.sobol_samples else Sobol()
    found = {}
    for name, column in zip(study.inputs, inputs[known].T, strict=True):
        spearman, p_value = stats.spearmanr(column, values[known])
        found[name] = Sensitivity(float(spearman), float(p_value), *sobol.indices.get(name, ()))
    return found, sobol
