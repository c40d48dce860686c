"""From a table to a surrogate bundle, for one target or for several."""

from pathlib import Path

from smr_edge.bundles.bundle import Bundle
from smr_edge.margins.surrogate_targets import join_targets
from smr_edge.tables.table import Table
from smr_training.surrogate import methods
from smr_training.surrogate.samples import samples_of
from smr_training.surrogate.training import train_surrogate


class SurrogateOptions(methods.FitOptions):
    """Which columns to learn from, beside how to fit."""

    targets: tuple[str, ...]
    inputs: tuple[str, ...] = ()  # every other column of numbers or of categories if empty
    categorical: tuple[str, ...] = ()  # inputs whose numbers are codes, not quantities
    baselines: tuple[str, ...] = ()  # none, or one for each target
    group: str | None = None
    independent_rows: bool = False


def train(table: Table, options: SurrogateOptions) -> Bundle:
    """Train a surrogate of each target, with its own method and interval, and put them in one bundle."""
    samples = samples_of(
        table,
        options.targets,
        options.inputs,
        options.group,
        options.baselines,
        options.categorical,
        independent=options.independent_rows,
    )
    return join_targets([train_surrogate(one, options, origin=Path(table.source).name) for one in samples])
