"""What the next start on a state folder would change. The journal, the models and the keys are only read.

The installer runs this module with a configuration and a state folder, to learn whether the box would start.
"""

import sys
from pathlib import Path

from smr_edge.config.controller import Config, load_config
from smr_edge.core.errors import InputError, OperationError
from smr_edge.journal.reader import read_journal
from smr_edge.journal.schema import FILE_NAME
from smr_edge.journal.setup import Setup
from smr_edge.runtime.model_store import ModelStore


def last_setup(state_dir: Path) -> Setup | None:
    """The configuration and models that run, or last ran, on the state folder."""
    if not (state_dir / FILE_NAME).exists():
        return None
    with read_journal(state_dir, salvage=True) as reader:
        return reader.last_setup()


def next_setup(config: Config, state_dir: Path, last: Setup | None) -> Setup:
    """The setup with its promoted bundles. Raises an OperationError if the box would refuse a bundle."""
    return Setup.of(ModelStore(state_dir, config).startup_config(last))


def main(config: Path, state_dir: Path) -> None:
    try:
        next_setup(load_config(config), state_dir, last_setup(state_dir))
    except (InputError, OperationError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
