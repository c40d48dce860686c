"""Encodes cycles as compressed bytes, and decodes them.

The numbers of every cycle are stored. The rest of a decision, its outline, is stored only where it changes.
"""

import dataclasses
import json
import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_jsonable_python

from smr_edge.core.decision import Decision, Inputs, Request
from smr_edge.core.findings import Fact
from smr_edge.core.frame import Codes, Floats, Frame, Handshake
from smr_edge.core.peer import peer_input_from

Record = TypeVar("Record", bound=tuple[Any, ...])

# A cycle's row of numbers starts with these. The read-backs and the set points follow.
_TIME = 0
_UNIX_TIME = 1
_HANDSHAKE = slice(2, 7)
_CONFIDENCE = 7
_READBACKS = 8  # the first of them

# Every other field of a decision, also one that is added later, is stored whole whenever it changes.
_STORED_OTHERWISE = ("cycle", "time_s", "findings", "setpoints", "command")
_STORED_WHOLE = [field.name for field in dataclasses.fields(Decision) if field.name not in _STORED_OTHERWISE]


class Cycle(NamedTuple):
    """One step of the controller, to be recorded."""

    frame: Frame
    inputs: Inputs
    decision: Decision
    unix_s: float


class Recorded(NamedTuple):
    """A cycle as it was read back."""

    frame: Frame
    inputs: Inputs
    unix_s: float
    outline: dict[str, Any]  # as `outline_of` gave it, in JSON types; an earlier release stored fewer parts
    confidence: float
    setpoints: Floats
    quality: Codes  # after validation


class Batch(NamedTuple):
    """Consecutive cycles, ready to be compressed. Each field has one row for each cycle."""

    changes: list[dict[str, Any]]
    numbers: Floats
    values: Floats
    quality: Codes  # as read, then after validation

    @property
    def end_s(self) -> float:
        return float(self.numbers[-1, _TIME])


def outline_of(decision: Decision) -> dict[str, object]:
    """The parts of a decision that seldom change from one cycle to the next."""
    recognition, command = decision.recognition, decision.command
    outline = {name: getattr(decision, name) for name in _STORED_WHOLE}
    outline["margins"], outline["set_aside"] = decision.margins, decision.set_aside
    outline["condition"] = recognition and (recognition.condition, recognition.unknown)
    outline["anomalies"] = decision.detection.anomalies
    outline["writes"] = command and (command.setpoints is not None, command.controller_id)
    return outline


def to_json(content: object) -> str:
    """Compact JSON, in which a named tuple is the list of its fields."""
    return json.dumps(content, separators=(",", ":"), default=_as_json_type)


def _as_json_type(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else to_jsonable_python(value)


def restored(kind: type[Record], stored: Sequence[Any]) -> Record:
    """A named tuple, such as an Alarm, from its stored list. Fields added since then take their defaults."""
    return kind(*_as_tuples(stored))


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value


class Batcher:
    """Turns the cycles of one block into batches. It remembers the last outline, to leave out repeats."""

    def __init__(self) -> None:
        self._last: dict[str, object] = {}

    def batch(self, cycles: Sequence[Cycle]) -> Batch:
        """The next cycles of the block as a batch."""
        changes, numbers, quality = [], [], []
        for frame, inputs, decision, unix_s in cycles:
            outline = outline_of(decision) | {"inputs": inputs}
            last, self._last = self._last, outline
            changes.append(
                {key: part for key, part in outline.items() if key not in last or last[key] != part}
            )
            confidence = decision.recognition.confidence if decision.recognition else None
            numbers.append(
                (frame.time_s, unix_s, *frame.handshake, confidence, *frame.readbacks, *decision.setpoints)
            )
            quality.append((frame.quality, decision.readings.quality))
        values = [cycle.frame.values for cycle in cycles]
        return Batch(changes, np.array(numbers, "<f8"), np.array(values, "<f8"), np.array(quality, "u1"))


def encode(batches: Sequence[Batch]) -> bytes:
    """One chunk: a line of JSON, then the three arrays, all compressed together."""
    changes = [change for batch in batches for change in batch.changes]
    numbers = np.concatenate([batch.numbers for batch in batches])
    values = np.concatenate([batch.values for batch in batches])
    quality = np.concatenate([batch.quality for batch in batches])
    setpoints = (numbers.shape[1] - _READBACKS) // 2
    head = to_json([values.shape[1], setpoints, changes, {"transposed": True}])
    # The high bytes of a reading hardly change from cycle to cycle, and compress well once side by side.
    planes = [array.reshape(len(changes), -1).view("u1").T.tobytes() for array in (numbers, values, quality)]
    return zlib.compress(head.encode() + b"\n" + b"".join(planes))


def _decode_chunk(chunk: bytes) -> Batch:
    head, _, body = zlib.decompress(chunk).partition(b"\n")
    channels, setpoints, changes, *options = json.loads(head)  # format 1 has no options
    transposed = bool(options) and options[0]["transposed"]
    cycles, offset = len(changes), 0

    def next_array(dtype: str, width: int) -> NDArray[Any]:
        nonlocal offset
        row_bytes = width * np.dtype(dtype).itemsize
        flat = np.frombuffer(body, "u1", cycles * row_bytes, offset)
        offset += flat.size
        rows = flat.reshape(row_bytes, cycles).T if transposed else flat.reshape(cycles, row_bytes)
        return rows.copy().view(dtype)

    numbers = next_array("<f8", _READBACKS + 2 * setpoints)
    values = next_array("<f8", channels)
    quality = next_array("u1", 2 * channels).reshape(cycles, 2, channels)
    return Batch(changes, numbers, values, quality)


def _handshake(fields: Sequence[float]) -> Handshake:
    identity, remote, owner, beat, stalled = (None if math.isnan(field) else int(field) for field in fields)
    return Handshake(identity, None if remote is None else bool(remote), owner, beat, bool(stalled))


def decode(chunks: Iterable[bytes]) -> Iterator[Recorded]:
    """The cycles of one block, from its chunks in order."""
    outline: dict[str, Any] = {}
    inputs = Inputs()
    for chunk in chunks:
        changes, numbers, values, quality = _decode_chunk(chunk)
        first_setpoint = (numbers.shape[1] + _READBACKS) // 2
        for index, (row, changed) in enumerate(zip(numbers.tolist(), changes, strict=True)):
            outline = outline | changed
            if "inputs" in changed:
                requests, facts, *others = changed["inputs"]
                inputs = Inputs(
                    tuple(restored(Request, item) for item in requests),
                    tuple(restored(Fact, item) for item in facts),
                    *_as_tuples(others),
                )
                if inputs.peer:
                    inputs = inputs._replace(peer=peer_input_from(inputs.peer))
            readbacks = tuple(row[_READBACKS:first_setpoint])
            yield Recorded(
                Frame(row[_TIME], values[index], quality[index, 0], readbacks, _handshake(row[_HANDSHAKE])),
                inputs,
                row[_UNIX_TIME],
                outline,
                row[_CONFIDENCE],
                numbers[index, first_setpoint:],
                quality[index, 1],
            )
