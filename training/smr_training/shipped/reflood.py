"""Surrogates of the reflood physics: the plant's peak for the live margin, and RBHT's peak and history."""

from dataclasses import replace
from pathlib import Path

from smr_edge.bundles.bundle import Bundle, save_bundle
from smr_training.reflood_runs import PLANT, RBHT, ConditionRanges, run_physics
from smr_training.surrogate.samples import SurrogateSamples
from smr_training.surrogate.training import FitOptions, train_surrogate
from smr_training.uq.models import REFLOOD_ERROR

SEED = 0
PLANT_RUNS = 15_000
RBHT_PEAK_RUNS = 1000
RBHT_HISTORY_RUNS = 2500
ROWS_PER_HISTORY = 40
_ADAM_STEPS = 35_000


def _train(samples: SurrogateSamples, conditions: ConditionRanges) -> Bundle:
    """Train a network. A Gaussian process is as accurate, but takes ten times as long to predict."""
    origin = f"simulator-labelled: runs of {conditions.physics().description}"
    bundle = train_surrogate(samples, FitOptions(model="network", seed=SEED, steps=_ADAM_STEPS), origin)
    # The interval is only the surrogate's distance from the physics. A study adds the physics' own error.
    scores = bundle.manifest.scores | {
        "model_error": REFLOOD_ERROR.model_dump(mode="json", exclude_none=True)
    }
    return replace(bundle, manifest=bundle.manifest.model_copy(update={"scores": scores}))


def build(models_dir: Path) -> None:
    """Run the physics, and train and write the three bundles."""
    plant = run_physics(PLANT, PLANT.spread(PLANT_RUNS, SEED))
    save_bundle(_train(plant.peaks(), PLANT), models_dir / "reflood-peak")
    rbht = run_physics(RBHT, RBHT.spread(RBHT_PEAK_RUNS, SEED))
    save_bundle(_train(rbht.peaks(), RBHT), models_dir / "reflood-rbht-peak")
    rbht = run_physics(RBHT, RBHT.spread(RBHT_HISTORY_RUNS, SEED))
    save_bundle(_train(rbht.histories(ROWS_PER_HISTORY), RBHT), models_dir / "reflood-rbht-history")
