"""Labelled runs of the reference plant, on which a classifier can be tried."""

from collections.abc import Sequence

import numpy as np

from smr_edge.bundles.bundle import Bundle, Input
from smr_edge.diagnosis.recognition.classifier import ClassifierSettings
from smr_sim.definition import load_definition
from smr_sim.missions import Mission
from smr_sim.pwr.physics.labels import CONDITIONS, LABELS
from smr_sim.pwr.reference import reference_plant
from smr_training.classifier.runs import LabelledRuns, consecutive, encode_labels
from smr_training.dataset import simulate


def plant_runs(
    planned: Sequence[Mission],
    period_s: float = 1.0,
    channels: Sequence[str] = (),
    classes: Sequence[str] = LABELS,
) -> LabelledRuns:
    """Simulate the missions on the reference plant, and return them as labelled runs."""
    units = {channel.name: channel.unit for channel in reference_plant().channels}
    names = channels or [name for name in units if name not in load_definition().model.seasonal]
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


def runs_for(classifier: Bundle, planned: Sequence[Mission]) -> LabelledRuns:
    """The same with a classifier's inputs, and with its order of the classes."""
    classes = ClassifierSettings.model_validate(classifier.manifest.settings).classes
    return plant_runs(planned, channels=classifier.input_names, classes=classes)
