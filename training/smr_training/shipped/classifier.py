"""The reference plant's condition classifier: seven normal conditions and the accidents."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from smr_edge.bundles.bundle import Input, save_bundle
from smr_sim.missions import Mission
from smr_sim.pwr.physics.labels import CONDITIONS, LABELS
from smr_sim.pwr.reference import reference_plant
from smr_training.classifier.recipe import cautious_recipe
from smr_training.classifier.runs import UNLABELLED, LabelledRuns, consecutive, encode_labels
from smr_training.classifier.study import run_study
from smr_training.dataset import late_accident_missions, missions, restless_missions, simulate

# The weather has no bearing on the condition, and a hot summer must not make it unknown.
_WEATHER = ("room_temp_c", "outdoor_temp_c")
# At first these look like one faulty dose monitor, or like the start of a fast ramp. Learning from those
# rows would name them sooner, and would name accidents that are not there.
_FIRST_SIGN_ROWS = {"coolant_leak": 6, "tube_rupture": 8, "rod_withdrawal": 8}
RECIPE = replace(cautious_recipe(period_s=1.0), epochs=130, rows_per_epoch=80_000)


def plant_runs(
    planned: Sequence[Mission],
    period_s: float = 1.0,
    channels: Sequence[str] = (),
    classes: Sequence[str] = LABELS,
) -> LabelledRuns:
    """Simulate the missions on the reference plant, and return them as labelled runs."""
    units = {channel.name: channel.unit for channel in reference_plant().channels}
    names = channels or [name for name in units if name not in _WEATHER]
    runs = list(simulate(planned, period_s, jobs=1))  # a worker would spend longer compiling than simulating
    return LabelledRuns(
        source="the reference plant",
        inputs=tuple(Input(name=name, unit=units[name]) for name in names),
        classes=tuple(classes),
        healthy=CONDITIONS,
        period_s=period_s,
        values=np.vstack([np.array([run[name] for name in names]).T for run in runs], dtype=float),
        times_s=np.concatenate([run["time_s"] for run in runs]),
        labels=np.concatenate([encode_labels(run["label"], classes)[1] for run in runs]),
        runs=consecutive([len(run["label"]) for run in runs]),
    )


def _drop_first_signs(data: LabelledRuns) -> None:
    for name, rows_dropped in _FIRST_SIGN_ROWS.items():
        for rows in data.runs:
            data.labels[rows[data.labels[rows] == LABELS.index(name)][:rows_dropped]] = UNLABELLED


def build(models_dir: Path) -> None:
    planned = missions(seed=0, short=500, long=16, per_accident=90)
    data = plant_runs(planned + late_accident_missions(0, 150) + restless_missions(0, 400))
    _drop_first_signs(data)
    save_bundle(run_study(data, RECIPE, ["default"]).bundles["default"], models_dir / "classifier")
