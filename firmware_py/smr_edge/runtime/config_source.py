"""A note in the state folder of the controller file that was last run on it, for `smr backup`."""

import logging
import os
from pathlib import Path

from smr_edge.core.errors import InputError
from smr_edge.core.files import replacing

_FILE_NAME = "config-path"

log = logging.getLogger(__name__)


def note_config_file(state_dir: Path, controller_file: Path) -> None:
    """A full disk is only logged, since the controller must start on one."""
    try:
        with replacing(state_dir / _FILE_NAME) as scratch:
            scratch.write_bytes(os.fsencode(controller_file.absolute()))
    except OSError as error:
        log.error("%s cannot be written: %s", state_dir / _FILE_NAME, error.strerror)


def noted_config_file(state_dir: Path) -> Path:
    try:
        return Path(os.fsdecode((state_dir / _FILE_NAME).read_bytes()))
    except FileNotFoundError:
        raise InputError(f"{state_dir}: does not say which configuration ran on it; name one") from None
