"""The journal's samples and events as MQTT messages, in the order in which they happened."""

import logging
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from smr_edge.api.mqtt_position import LastRow, Position
from smr_edge.api.status import QUALITIES, SET_ASIDE, encoded, plain
from smr_edge.journal.reader import HistoryRow, LoggedEvent, Reader, read_journal
from smr_edge.journal.times import utc

_VERSION = 1
_TOPIC_OF_KIND = {"state": "state", "alarm": "alarms", "cleared": "alarms"}  # other kinds go to `events`

log = logging.getLogger(__name__)


class Message(NamedTuple):
    """One sample or event, ready to publish."""

    topic: str  # under the configured one
    payload: bytes
    position: Position  # once the broker has confirmed this message and all before it
    unix_s: float


class JournalMessages:
    """Reads what follows a position. Rows are described by the configuration under which they were made."""

    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._plants: dict[str, dict[str, Any]] = {}  # by the digest of their setup

    def after(self, position: Position, limit: int) -> list[Message]:
        """The next messages, at most `limit`. Raises an InputError if the journal cannot be read."""
        messages = []
        with read_journal(self._state_dir) as reader:
            event_id = reader.id_reached("events", *position.event)
            sample_id = reader.id_reached("history", *position.sample)
            for row in reader.stored_after(event_id, sample_id, limit):
                if isinstance(row, HistoryRow):
                    table, topic, content = "sample", "channels", _sample(row, self._plant(reader, row.setup))
                else:
                    table, topic, content = "event", _TOPIC_OF_KIND.get(row.kind, "events"), _event(row)
                last: LastRow = getattr(position, table)
                if last.id and row.id > last.id + 1:
                    log.error("the journal dropped %d %ss before they were sent", row.id - last.id - 1, table)
                position = position.model_copy(update={table: LastRow(row.id, row.time_s, row.unix_s)})
                head = {
                    "version": _VERSION,
                    "id": f"{table}-{row.id}-{round(1000 * row.unix_s)}",
                    "time": utc(row.unix_s, "milliseconds"),
                    "time_s": row.time_s,
                }
                messages.append(Message(topic, encoded(content | head), position, row.unix_s))
        return messages

    def _plant(self, reader: Reader, setup: str) -> dict[str, Any]:
        if setup not in self._plants:
            self._plants[setup] = reader.setup(setup).document["plant"]
        return self._plants[setup]


def _event(event: LoggedEvent) -> dict[str, object]:
    return plain(event.details | {"kind": event.kind, "subject": event.subject, "message": event.message})


def _number(value: np.floating[Any]) -> float | None:
    """The journal's 32-bit value with its own digits, such as 12.76 and not 12.760000228881836."""
    return float(str(value)) if math.isfinite(value) else None


def _sample(row: HistoryRow, plant: dict[str, Any]) -> dict[str, object]:
    channels = {}
    for index, channel in enumerate(plant["channels"]):
        value = _number(row.numbers[index])
        if row.quality is None:  # format 1 does not say why a reading was not good
            quality = "bad" if value is None else "good"
        else:
            quality = QUALITIES[int(row.quality[index])]
        if quality == "good" and channel["name"] in row.set_aside:
            value, quality = None, SET_ASIDE
        channels[channel["name"]] = {"value": value, "quality": quality, "unit": channel["unit"]}
    setpoints = {
        point["name"]: {
            "plant": _number(row.numbers[len(channels) + index]),
            "demand": None if row.setpoints is None else _number(row.setpoints[index]),
            "unit": point["unit"],
        }
        for index, point in enumerate(plant.get("setpoints", ()))
    }
    return {
        "state": row.state,
        "authority": row.authority,
        "condition": row.condition or None,
        "channels": channels,
        "setpoints": setpoints,
    }
