"""Recomputing the decisions in a journal."""

import json
import math
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from smr_edge.config.controller import Config
from smr_edge.controller.controller import Controller
from smr_edge.core.decision import Decision
from smr_edge.core.errors import InputError
from smr_edge.core.release import this_release
from smr_edge.journal.cycles import Recorded, outline_of, to_json
from smr_edge.journal.reader import Block, Reader
from smr_edge.journal.setup import Setup

# Another processor rounds a network's sums differently.
_TOLERANCE = 1e-4


class ReplayDifference(NamedTuple):
    """A part of a decision that came out otherwise in the replay."""

    part: str
    recorded: object
    replayed: object


def replay(
    reader: Reader,
    from_s: float = -math.inf,
    to_s: float = math.inf,
    change: Callable[[Config], Config] | None = None,
) -> Iterator[tuple[Recorded, Decision]]:
    """Each recorded cycle beside its recomputed decision. `change` replaces the recorded configuration."""
    controller: Controller | None = None
    previous: Block | None = None
    with tempfile.TemporaryDirectory() as folder:
        for block in reader.blocks(from_s, to_s):
            if (loaded := reader.load(block)) is None:
                continue
            state, cycles = loaded
            # Between consecutive blocks the state is not restored, as that would hide a growing difference.
            follows_on = previous is not None and block.continues and block.id == previous.id + 1
            if controller is None or not follows_on:
                try:
                    controller = _restored(reader.setup(block.setup), block, state, Path(folder), change)
                except (InputError, LookupError, TypeError, ValueError) as error:
                    if block.release == this_release():
                        raise
                    raise InputError(
                        f"another release ({block.release}) made the record at {block.start_s:.1f} s, and "
                        f"this one cannot take it up; replay it with that release. The cause: {error}"
                    ) from None
            previous = block
            for recorded in cycles:
                if recorded.frame.time_s > to_s:
                    return
                decision = controller.step(recorded.frame, recorded.inputs)
                if recorded.frame.time_s >= from_s:
                    yield recorded, decision


def other_releases(reader: Reader, from_s: float, to_s: float) -> dict[str, float]:
    """Each release but this one that recorded cycles in the range, with the time of its last cycle."""
    blocks = reader.blocks(from_s, to_s)
    return {block.release: block.end_s for block in blocks if block.release != this_release()}


def _restored(
    setup: Setup, block: Block, state: dict[str, Any], folder: Path, change: Callable[[Config], Config] | None
) -> Controller:
    """A controller at a block's checkpoint, with the recorded configuration unpacked into `folder`."""
    config = setup.unpack_into(folder)
    changed_stages: list[str] = []
    if change:
        recorded, config = config.plant, change(config).model_copy(update={"controller_id": None})
        for points in ("channel_index", "setpoint_index"):
            if getattr(recorded, points) != getattr(config.plant, points):
                raise InputError("the configuration's channels or set points are not the recorded ones")
        changed_stages = Setup.of(config).changed_stages(setup.stage_digests)
    controller = Controller(config, block.authority, block.controller_id)
    controller.restore(state, changed_stages)
    return controller


class Comparer:
    """Compares recorded and replayed decisions. It remembers the parts that matched, which seldom change."""

    def __init__(self) -> None:
        self._matched: dict[str, tuple[object, object]] = {}

    def differences(self, recorded: Recorded, decision: Decision) -> list[ReplayDifference]:
        """The parts of one cycle's decision that differ by more than rounding."""
        found = []
        for part, replayed in outline_of(decision).items():
            if part not in recorded.outline:  # an earlier release did not have it
                continue
            pair = (recorded.outline[part], replayed)
            if self._matched.get(part) != pair:
                if _same(pair[0], json.loads(to_json(_without_later_fields(replayed, pair[0])))):
                    self._matched[part] = pair
                else:
                    found.append(ReplayDifference(part, *pair))
        setpoints = list(decision.setpoints)
        confidence = decision.recognition.confidence if decision.recognition else math.nan
        if not _same(recorded.setpoints.tolist(), setpoints, tolerance=1e-12):
            found.append(ReplayDifference("setpoints", recorded.setpoints.tolist(), setpoints))
        if not _same(recorded.confidence, float(confidence)):
            found.append(ReplayDifference("confidence", recorded.confidence, confidence))
        if not np.array_equal(recorded.quality, decision.readings.quality):
            found.append(
                ReplayDifference("quality", recorded.quality.tolist(), decision.readings.quality.tolist())
            )
        return found


def _without_later_fields(replayed: Any, recorded: object) -> Any:
    """Cut each named tuple to the fields that were recorded. A later release adds its own at the end."""
    if not (isinstance(replayed, tuple) and isinstance(recorded, list)):
        return replayed
    if hasattr(replayed, "_fields"):
        replayed = replayed[: len(recorded)]
    if len(replayed) != len(recorded):
        return replayed
    return [_without_later_fields(*pair) for pair in zip(replayed, recorded, strict=True)]


def _same(one: object, other: object, tolerance: float = _TOLERANCE) -> bool:
    """Whether two JSON values are equal, with a tolerance for numbers at any depth."""
    if one == other:
        return True
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(_same(a, b, tolerance) for a, b in zip(one, other, strict=True))
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key], tolerance) for key in one)
    if isinstance(one, float) and isinstance(other, float):
        both_nan = math.isnan(one) and math.isnan(other)
        return both_nan or math.isclose(one, other, rel_tol=tolerance, abs_tol=tolerance)
    return False
