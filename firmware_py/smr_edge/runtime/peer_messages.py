"""The message that the boxes of a pair send each other, and how their configurations are compared."""

import hashlib
import json
import math
from dataclasses import dataclass
from functools import cache

from pydantic import TypeAdapter, ValidationError

from smr_edge.config.controller import Config, with_paths
from smr_edge.config.schema import first_problem
from smr_edge.core.errors import InputError
from smr_edge.core.peer import PeerReport
from smr_edge.journal.cycles import to_json
from smr_edge.journal.setup import Setup

MESSAGE_VERSION = 1


@dataclass(frozen=True)
class PeerMessage:
    """A report, and what the receiver's runtime needs beside it. A field that it does not know is ignored."""

    version: int
    run: str  # differs with each start of the sender
    number: int  # rises within a run
    identity: int  # of the sender's plant
    release: str
    settings: dict[str, str]  # as `settings_of` gives them
    scheduled_unix_s: float  # when the schedule's entry was due that was requested last
    report: PeerReport

    def encoded(self) -> str:
        return to_json(self)


@cache
def _adapter() -> TypeAdapter[PeerMessage]:
    return TypeAdapter(PeerMessage)


def decoded(text: str) -> PeerMessage:
    """The message in a text, or an InputError that says why it holds none."""
    try:
        content = json.loads(text)
        if (version := content["version"]) != MESSAGE_VERSION:
            raise InputError(f"its messages have version {version!r:.20}, not {MESSAGE_VERSION}")
        message = _adapter().validate_python(content)
    except ValidationError as error:
        raise InputError(f"its message is faulty: {first_problem(error)}") from None
    except (ValueError, LookupError, TypeError, RecursionError):
        raise InputError("what it sends is not a peer's message") from None
    if not math.isfinite(message.report.time_s + message.report.most_unreported_beats):
        raise InputError("its message is faulty: a number is not finite")
    return message


def settings_of(config: Config, setup: Setup) -> dict[str, str]:
    """A digest of each section that both boxes should share. How each reaches the plant may differ."""
    plant = {key: value for key, value in setup.document["plant"].items() if key != "devices"}
    schedule = with_paths(config.as_written().get("schedule", ()), str)
    sections = setup.document | {"plant": plant, "schedule": schedule}
    return {
        name: hashlib.sha256(json.dumps(section, sort_keys=True).encode()).hexdigest()[:16]
        for name, section in sections.items()
        if name != "version"
    }
