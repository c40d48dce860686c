"""The full-rate record around an incident, as arrays in which measured, estimated and missing stay apart."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.findings import Margin
from smr_edge.core.frame import Codes, Floats, Quality
from smr_edge.incident.finding import CONTEXT_S, Incident
from smr_edge.journal.cycles import Recorded, restored
from smr_edge.journal.reader import Reader

_LONGEST_LEAD_IN_S = 900.0  # frames are read for at most this long before the main event


@dataclass(frozen=True)
class Frames:
    """One row for each recorded cycle. Columns follow `channels` or `setpoints`; NaN stands for none."""

    channels: list[str]
    setpoints: list[str]
    times_s: Floats
    raw: Floats  # what the instruments sent, trusted or not
    quality: Codes  # after validation
    set_aside: NDArray[np.bool_]  # a detector blamed the sensor
    commanded: Floats  # the set points that were written
    advised: Floats  # those that passed the guard while nothing was written
    read_back: Floats
    confidence: Floats
    margins: list[tuple[Margin, ...]]
    blamed: list[str]  # the channel that each anomaly blamed most

    @property
    def trusted(self) -> NDArray[np.bool_]:
        return (self.quality == Quality.GOOD) & ~self.set_aside

    @property
    def measured(self) -> Floats:
        """The readings that the controller trusted."""
        return np.where(self.trusted, self.raw, np.nan)

    @property
    def rejected(self) -> Floats:
        """The readings that the controller did not trust."""
        return np.where(self.trusted, np.nan, self.raw)


def window_s(incident: Incident) -> tuple[float, float]:
    """The times between which every cycle is looked at."""
    main_s = incident.main.time_s
    return max(incident.from_s, main_s - _LONGEST_LEAD_IN_S), main_s + CONTEXT_S


def read_frames(reader: Reader, incident: Incident) -> Frames | None:
    """The recorded cycles around an incident, or None if the journal no longer keeps them."""
    setup = incident.main.setup
    cycles = list(_cycles(reader, setup, *window_s(incident)))
    if not cycles:
        return None
    channels = reader.point_names(setpoints=False)[setup]
    setpoints = reader.point_names()[setup][len(channels) :]
    passed = np.array([cycle.setpoints for cycle in cycles])
    wrote = np.array([[_wrote_setpoints(cycle.outline)] for cycle in cycles])
    set_aside = np.zeros((len(cycles), len(channels)), bool)
    blamed: dict[str, None] = {}
    for row, cycle in enumerate(cycles):
        for name in cycle.outline.get("set_aside", ()):
            set_aside[row, channels.index(name)] = True
        for _, suspects, *_ in cycle.outline["anomalies"]:
            blamed |= dict.fromkeys(suspects[:1])
    return Frames(
        channels=channels,
        setpoints=setpoints,
        times_s=np.array([cycle.frame.time_s for cycle in cycles]),
        raw=np.array([cycle.frame.values for cycle in cycles]),
        quality=np.array([cycle.quality for cycle in cycles]),
        set_aside=set_aside,
        commanded=np.where(wrote, passed, np.nan),
        advised=np.where(wrote, np.nan, passed),
        read_back=np.array([cycle.frame.readbacks for cycle in cycles]),
        confidence=np.array([cycle.confidence for cycle in cycles]),
        margins=[tuple(restored(Margin, item) for item in cycle.outline["margins"]) for cycle in cycles],
        blamed=list(blamed),
    )


def _cycles(reader: Reader, setup: str, from_s: float, to_s: float) -> Iterator[Recorded]:
    """The cycles in the range that have the same points as `setup`."""
    points = reader.point_names()
    for block in reader.blocks(from_s, to_s):
        if points[block.setup] == points[setup] and (loaded := reader.load(block)):
            yield from (cycle for cycle in loaded[1] if from_s <= cycle.frame.time_s <= to_s)


def _wrote_setpoints(outline: dict[str, Any]) -> bool:
    """False if the cycle wrote nothing, or only a heartbeat."""
    wrote_setpoints, _ = outline["writes"] or (False, None)
    return bool(wrote_setpoints)
