"""Cycles as bytes: the numbers of every cycle, and the rest only where it changes."""

import json
import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from smr_edge.core.decision import Decision, Inputs, Request
from smr_edge.core.findings import Fact
from smr_edge.core.frame import Codes, Floats, Frame, Handshake

_HEAD = 8  # time, clock, the handshake's five fields, confidence


class Cycle(NamedTuple):
    frame: Frame
    inputs: Inputs
    decision: Decision
    unix_s: float


class Recorded(NamedTuple):
    """A cycle as it was read back."""

    frame: Frame
    inputs: Inputs
    unix_s: float
    outline: dict[str, Any]  # as `outline_of` gave it, in JSON types
    confidence: float
    setpoints: Floats
    quality: Codes  # after validation


def outline_of(decision: Decision) -> dict[str, object]:
    """The parts of a decision that seldom change from one cycle to the next."""
    recognition, command = decision.recognition, decision.command
    return {
        "authority": decision.authority,
        "state": decision.state,
        "reason": decision.reason,
        "condition": recognition and (recognition.condition, recognition.unknown),
        "anomalies": decision.detection.anomalies,
        "margins": decision.margins,
        "plan": decision.plan,
        "alarms": decision.alarms,
        "writes": command and (command.setpoints is not None, command.controller_id),
        "events": decision.events,
        "replies": decision.replies,
    }


class Encoder:
    """One for each block."""

    def __init__(self) -> None:
        self._last: dict[str, object] = {}

    def encode(self, cycles: Sequence[Cycle]) -> bytes:
        rows, changes = [], []
        for frame, inputs, decision, unix_s in cycles:
            outline = outline_of(decision) | {"inputs": inputs}
            last, self._last = self._last, outline
            changes.append(
                {key: part for key, part in outline.items() if key not in last or last[key] != part}
            )
            confidence = decision.recognition.confidence if decision.recognition else None
            rows.append(
                (frame.time_s, unix_s, *frame.handshake, confidence, *frame.readbacks, *decision.setpoints)
            )
        first = cycles[0].frame
        head = json.dumps([len(first.values), len(first.readbacks), changes], separators=(",", ":"))
        parts = [head.encode(), b"\n", np.array(rows, dtype="<f8").tobytes()]
        parts += [cycle.frame.values.astype("<f8", copy=False).tobytes() for cycle in cycles]
        parts += [
            cycle.frame.quality.tobytes() + cycle.decision.readings.quality.tobytes() for cycle in cycles
        ]
        return zlib.compress(b"".join(parts), 1)


def decode(chunks: Iterable[bytes]) -> Iterator[Recorded]:
    """The cycles of one block."""
    outline: dict[str, Any] = {}
    for chunk in chunks:
        head, _, body = zlib.decompress(chunk).partition(b"\n")
        channels, setpoints, changes = json.loads(head)
        layout = [
            ("rows", "<f8", (len(changes), _HEAD + 2 * setpoints)),
            ("values", "<f8", (len(changes), channels)),
            ("quality", "u1", (len(changes), 2, channels)),
        ]
        rows, values, quality = (
            np.frombuffer(body, np.dtype(layout))[name][0].copy() for name, _, _ in layout
        )
        for index, (row, changed) in enumerate(zip(rows.tolist(), changes, strict=True)):
            outline = outline | changed
            identity, remote, owner, beat = (None if math.isnan(field) else int(field) for field in row[2:6])
            handshake = Handshake(
                identity, None if remote is None else bool(remote), owner, beat, bool(row[6])
            )
            readbacks = tuple(row[_HEAD : _HEAD + setpoints])
            requests, facts = outline["inputs"]
            yield Recorded(
                Frame(row[0], values[index], quality[index, 0], readbacks, handshake),
                Inputs(tuple(Request(*item) for item in requests), tuple(Fact(*item) for item in facts)),
                row[1],
                outline,
                row[7],
                rows[index, _HEAD + setpoints :],
                quality[index, 1],
            )
