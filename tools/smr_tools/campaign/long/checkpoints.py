"""The end of one day of a long campaign's plant, from which a stopped run goes on.

A model cannot save its state. So a checkpoint holds the day's commands, and a new model is given them again.
"""

import gzip
import json
import zlib
from dataclasses import dataclass
from pathlib import Path

from smr_edge.core.errors import InputError
from smr_edge.core.files import replacing
from smr_edge.core.frame import Command
from smr_edge.core.state import Snapshot
from smr_tools.rig.command_log import CommandLog


@dataclass(frozen=True)
class Checkpoint:
    """All that the next day starts from."""

    command_log: CommandLog
    readings: list[float]  # the plant's last, which show whether the commands brought it back to its state
    controller: Snapshot
    standing_alarms: list[str]


def checkpoint_path(folder: Path, day: int) -> Path:
    return folder / f"day-{day:03}.json.gz"


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    document = vars(checkpoint) | {"command_log": vars(checkpoint.command_log)}
    with replacing(path) as scratch:
        scratch.write_bytes(gzip.compress(json.dumps(document).encode(), compresslevel=1))


def read_checkpoint(path: Path) -> Checkpoint:
    """Raises an InputError if the file is missing or damaged."""
    try:
        document = json.loads(gzip.decompress(path.read_bytes()))
        log = document.pop("command_log")
        commands = [row and Command(row[0] and tuple(row[0]), *row[1:]) for row in log["commands"]]
        return Checkpoint(CommandLog(commands, log["repeats"]), **document)
    except (OSError, EOFError, zlib.error, ValueError, TypeError, LookupError, AttributeError):
        raise InputError(
            f"{path}: is missing or damaged; remove {path.parent} to run this plant from its first day"
        ) from None
