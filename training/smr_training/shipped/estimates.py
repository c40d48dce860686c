"""The learned estimates for any reference plant, from many that differ widely from the design."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from smr_edge.bundles.bundle import Bundle, Input, save_bundle
from smr_edge.core.frame import Floats
from smr_sim.missions import random_mission, record_mission
from smr_sim.pwr.reference import reference_plant
from smr_training.anomaly.preparation import Prepared
from smr_training.estimates.fault_missions import process_fault_missions
from smr_training.estimates.training import Options, train_estimates
from smr_training.shipped.off_design import off_design

WEATHER = "outdoor_temp_c"
_RUN_LENGTHS_S = [3600] * 240 + [14_400] * 40  # short runs bring many plants, and long ones whole heat-ups
_RUNS_PER_FAULT = 12


def from_reference_runs(healthy: list[Floats], faulty: list[Floats]) -> Bundle:
    """Train on recordings of the reference plant's channels, one row a second, without the weather."""
    channels = [channel for channel in reference_plant().channels if channel.name != WEATHER]
    columns = [reference_plant().channel_index[channel.name] for channel in channels]
    runs = [values[:, columns] for values in healthy]
    prepared = Prepared([each.name for each in channels], 1.0, runs, runs=list(map(str, range(len(runs)))))
    fault_runs = [(np.arange(float(len(values))), values[:, columns]) for values in faulty]
    bundle = train_estimates(prepared, Options(), fault_runs)
    units = {channel.name: channel.unit for channel in channels}
    inputs = tuple(Input(name=name, unit=units[name]) for name in bundle.input_names)
    return replace(bundle, manifest=bundle.manifest.model_copy(update={"inputs": inputs}))


def build(models_dir: Path) -> None:
    """Train on healthy runs and on runs with every fault of the process, and save `estimates`."""
    healthy = [random_mission(seed, length_s) for seed, length_s in enumerate(_RUN_LENGTHS_S, 1)]
    runs = [
        [record_mission(off_design(mission)).values.copy() for mission in missions]
        for missions in (healthy, process_fault_missions(0, _RUNS_PER_FAULT))
    ]
    save_bundle(from_reference_runs(*runs), models_dir / "estimates")
