"""One commissioning: its inputs, its folder and its record."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from smr_edge.config.controller import Config
from smr_edge.tables.options import ReadOptions
from smr_edge.tables.reader import read_table
from smr_edge.tables.table import Table
from smr_sim.definition import PlantDefinition
from smr_tools.commission.history import History
from smr_tools.commission.record import LeftOut, Record
from smr_tools.commission.runs import RunGroup
from smr_tools.commission.sizing import Sizes
from smr_training.dataset import Columns

_AS_WRITTEN = ReadOptions(time="time_s", group="run", usual_bad_values=False)


@dataclass(frozen=True)
class Job:
    """All that the steps work from. It has a model, a history, or both."""

    config: Config  # as the user gave it
    definition: PlantDefinition | None
    history: History | None
    channels: Sequence[str]  # those that the models read
    out: Path
    record: Record
    minutes: float
    seed: int
    jobs: int | None

    def require_model(self) -> PlantDefinition:
        """The plant's model, for a step that cannot do without one."""
        if self.definition is None:
            raise LeftOut("it needs a model of the plant, named in model.yaml")
        return self.definition

    @property
    def sizes(self) -> Sizes:
        assert self.record.sizes  # the first step sets them
        return self.record.sizes

    @property
    def runs_folder(self) -> Path:
        return self.out / "runs"

    def bundle_folder(self, name: str) -> Path:
        return self.out / "models" / name

    def simulated(self, *groups: RunGroup) -> list[Columns]:
        """The simulated runs of these groups, in batches."""
        paths = [
            path for group in groups for path in sorted((self.runs_folder / group).glob("[0-9]*.parquet"))
        ]
        return [dict(read_table(path, _AS_WRITTEN).columns) for path in paths]

    def training_table(self, *groups: RunGroup) -> Table:
        """The simulated runs of these groups, and the part of the history that is learned from."""
        recorded = [self.history.parts(self.sizes.period_s)[0]] if self.history else []
        return table_of([*self.simulated(*groups), *recorded], self.config)


def table_of(parts: Sequence[Columns], config: Config) -> Table:
    """One table of the columns that all parts have, with the plant file's units."""
    names = [name for name in parts[0] if all(name in part for part in parts)]
    units = {point.name: point.unit for point in (*config.plant.channels, *config.plant.setpoints)}
    columns = {name: np.concatenate([part[name] for part in parts]) for name in names}
    return Table("the training data", columns, options=_AS_WRITTEN, units=units)
