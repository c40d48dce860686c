"""The reference configuration in other shapes: for the baselines, and with ten times the channels."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from smr_edge.bundles.bundle import Input, save_bundle
from smr_edge.config.controller import Config
from smr_edge.config.diagnosis import DiagnosisConfig
from smr_edge.config.fieldbus import Address
from smr_edge.config.plant import Channel, PlantConfig
from smr_edge.core.frame import Frame
from smr_sim.plant import Plant

COPIES = 10


def _appended(plant: PlantConfig, channels: Sequence[Channel]) -> list[Channel]:
    """As float32, in the registers that follow the plant's last."""
    end = max((tag.address.offset or 0) + tag.address.width for tag in plant.tags())
    return [
        channel.model_copy(update={"address": Address(node=f"s={channel.name}", offset=end + 2 * index)})
        for index, channel in enumerate(channels)
    ]


def _with_channels(config: Config, channels: Sequence[Channel]) -> Config:
    document = config.plant.model_dump(exclude_unset=True) | {"channels": channels}
    return config.model_copy(update={"plant": PlantConfig.model_validate(document)})


def side_by_side(config: Config) -> Config:
    """All channels are float32 and adjacent, so that any client reads them in one request."""
    return _with_channels(config, _appended(config.plant, config.plant.channels))


class WidePlant(Plant):
    """The reference plant with each channel repeated `COPIES` times."""

    def frame(self) -> Frame:
        frame = super().frame()
        return replace(frame, values=np.tile(frame.values, COPIES), quality=np.tile(frame.quality, COPIES))


def _named(name: str, copy: int) -> str:
    return f"{name}_copy{copy}" if copy else name


def _renamed(part: Any, names: set[str], copy: int) -> Any:
    if isinstance(part, dict):
        return {
            _named(key, copy) if key in names else key: _renamed(item, names, copy)
            for key, item in part.items()
        }
    if isinstance(part, tuple):
        return [_renamed(item, names, copy) for item in part]
    if isinstance(part, str):
        return re.sub(r"\w+", lambda word: _named(word[0], copy) if word[0] in names else word[0], part)
    return part


def _wide_diagnosis(config: Config) -> DiagnosisConfig:
    diagnosis = config.diagnosis
    names = {*config.plant.channel_index, *diagnosis.terms, *diagnosis.coefficients, *diagnosis.balances}
    document = diagnosis.model_dump(exclude_unset=True)
    for section in ("terms", "sensors", "balances"):
        copies = [_renamed(document[section], names, copy) for copy in range(COPIES)]
        document[section] = {name: item for copied in copies for name, item in copied.items()}
    return DiagnosisConfig.model_validate(document)


def _train_wide_classifier(folder: Path) -> None:
    """It has the shipped one's shape on ten times the inputs. Only its cost matters, so training is brief."""
    from smr_training.classifier.runs import split_runs
    from smr_training.classifier.training import train
    from smr_training.dataset import missions
    from smr_training.shipped.classifier import RECIPE, plant_runs

    data = plant_runs(missions(seed=0, short=40, long=0, per_accident=3))
    inputs = [Input(name=_named(i.name, copy), unit=i.unit) for copy in range(COPIES) for i in data.inputs]
    data = replace(data, inputs=tuple(inputs), values=np.tile(data.values, COPIES))
    recipe = replace(RECIPE, epochs=3, rows_per_epoch=4000)
    save_bundle(train(data, split_runs(data, recipe.seed), recipe), folder)


def widened(config: Config, folder: Path) -> Config:
    """Every channel, sensor check and balance ten times, and a classifier that reads all the copies."""
    channels = config.plant.channels
    copies = [
        c.model_copy(update={"name": _named(c.name, copy)}) for copy in range(1, COPIES) for c in channels
    ]
    _train_wide_classifier(folder / "classifier")
    wide = _with_channels(config, [*channels, *_appended(config.plant, copies)])
    return wide.model_copy(update={"diagnosis": _wide_diagnosis(config), "classifier": folder / "classifier"})
