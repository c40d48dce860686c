"""How much of the journal the MQTT broker has confirmed. The file keeps that across restarts."""

import logging
import os
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import ValidationError

from smr_edge.config.schema import Schema
from smr_edge.core.errors import InputError
from smr_edge.core.files import replacing

FILE_NAME = "mqtt-position.json"

log = logging.getLogger(__name__)


class LastRow(NamedTuple):
    """The newest confirmed row of a table. Its times tell it from a later row that has the same id."""

    id: int = 0
    time_s: float = 0.0
    unix_s: float = 0.0


class Position(Schema):
    """The last event and the last sample that the broker has confirmed."""

    version: Literal[1] = 1
    event: LastRow = LastRow()
    sample: LastRow = LastRow()


def load_position(state_dir: Path) -> Position:
    """The saved position. If there is none, it is the journal's start: repeats are better than a loss."""
    try:
        return Position.model_validate_json((state_dir / FILE_NAME).read_bytes())
    except FileNotFoundError:
        return Position()
    except (OSError, ValidationError):
        log.error("%s is unreadable, so the whole journal is published again", state_dir / FILE_NAME)
        return Position()


def save_position(state_dir: Path, position: Position) -> None:
    """Write the position to disk. A failure is only logged, as it just causes repeats after a restart."""
    try:
        with replacing(state_dir / FILE_NAME) as scratch, scratch.open("w", encoding="utf-8") as file:
            file.write(position.model_dump_json())
            file.flush()
            os.fsync(file.fileno())
    except (OSError, InputError) as error:
        log.error("%s cannot be written: %s", state_dir / FILE_NAME, error)
