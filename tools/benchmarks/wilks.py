"""Whether a study's bound through a surrogate is 95/95 for the true model, which is known here."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from smr_edge.core.frame import Floats
from smr_training.surrogate.methods import FitOptions
from smr_training.surrogate.samples import SurrogateSamples
from smr_training.surrogate.training import train_surrogate
from smr_training.uq.analysis import run_study
from smr_training.uq.bounds import wilks_bound
from smr_training.uq.models import SurrogateModel
from smr_training.uq.study import Study

TRAINING_ROWS = 300
_TRUE_SAMPLES = 200_000
_UNIFORM = {"distribution": "uniform", "min": 0, "max": 1}

# The true result, from the surrogate's two inputs and from a third that it cannot see.
TrueModel = Callable[[Floats, Floats, Floats], Floats]
TRUE_MODELS: dict[str, TrueModel] = {
    "a rare jump from a hidden input": lambda a, b, hidden: a + 0.1 * b + 2 * (hidden < 0.01),
    "a curve": lambda a, b, _: np.exp(2 * a) + a * b,
}


class Holding(NamedTuple):
    """For one way to a bound: the share of studies in which it covered 95 %, and its median coverage."""

    share: float
    median_coverage: float


def measure(true_model: TrueModel, studies: int) -> tuple[Holding, Holding]:
    """The study's own bound, and Wilks' bound on the upper ends of the surrogate's 95 % intervals.

    Each study has training rows and samples of its own. The surrogate is linear, so it has real errors.
    """
    truth = true_model(*np.random.default_rng(studies).random((3, _TRUE_SAMPLES)))
    coverages = []
    for seed in range(studies):
        rows = np.random.default_rng([1, seed]).random((3, TRAINING_ROWS))
        samples = SurrogateSamples(["a", "b"], rows[:2].T, true_model(*rows), "result")
        model = SurrogateModel(train_surrogate(samples, FitOptions(model="linear", seed=seed)))
        inputs = dict.fromkeys(samples.inputs, _UNIFORM)
        study = Study.model_validate(
            {"model": {"surrogate": "linear"}, "inputs": inputs, "sobol_samples": 0, "seed": seed}
        )
        result = run_study(study, model, jobs=1)
        bounds = result.total[1], wilks_bound(result.outputs.upper, study.wilks).upper
        coverages.append([np.mean(truth <= bound) for bound in bounds])
    own, plain = (
        Holding(float(np.mean(column >= 0.95)), float(np.median(column))) for column in np.array(coverages).T
    )
    return own, plain
