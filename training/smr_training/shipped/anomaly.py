"""The reference plant's empirical model: the paper's autoregressive network for the equipment room."""

from dataclasses import replace
from pathlib import Path

from smr_edge.bundles.bundle import Input, save_bundle
from smr_sim.reference import reference_plant
from smr_training.anomaly.room import FILTER_S, INPUTS, TARGET, healthy_rooms
from smr_training.anomaly.training import Options, train_anomaly

PLANTS = range(1, 25)
HOURS = 3000


def build(models_dir: Path) -> None:
    options = Options("autoregressive", INPUTS, (TARGET,), FILTER_S, false_alarm_rate=0.0)
    bundle = train_anomaly(healthy_rooms(PLANTS, HOURS), options)
    units = {channel.name: channel.unit for channel in reference_plant().channels}
    inputs = tuple(Input(name=name, unit=units[name]) for name in bundle.input_names)
    save_bundle(
        replace(bundle, manifest=bundle.manifest.model_copy(update={"inputs": inputs})),
        models_dir / "anomaly-room",
    )
