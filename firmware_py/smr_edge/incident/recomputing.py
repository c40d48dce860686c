"""What the journal does not store of an incident, recomputed by replay: estimates and detector scores."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from smr_edge.core.frame import Quality
from smr_edge.incident.finding import Incident
from smr_edge.incident.frames import Frames, window_s
from smr_edge.journal.reader import Reader
from smr_edge.runtime.replay import Comparer, other_releases, replay


@dataclass
class Recomputed:
    """Series by name, with one value for each row of the incident's frames and NaN for none."""

    estimates: dict[str, np.ndarray] = field(default_factory=dict)  # where one stood in for the sensor
    scores: dict[str, np.ndarray] = field(default_factory=dict)  # of each balance and model; 1 alarms
    check: str = ""  # in words, how far the replay can be trusted


def recompute(reader: Reader, incident: Incident, frames: Frames) -> Recomputed:
    """Replay the frames. Another release's frames are not replayed: this one may decide otherwise."""
    if releases := other_releases(reader, *window_s(incident)):
        return Recomputed(
            check=f"Another release ({', '.join(releases)}) made this record, so it was not replayed, "
            "and estimates and detector scores are not shown."
        )
    row_at = {time_s: row for row, time_s in enumerate(frames.times_s.tolist())}
    estimates: dict[str, np.ndarray] = defaultdict(lambda: np.full(len(row_at), np.nan))
    scores: dict[str, np.ndarray] = defaultdict(lambda: np.full(len(row_at), np.nan))
    comparer, replayed, matching = Comparer(), 0, 0
    for recorded, decision in replay(reader, *window_s(incident)):
        replayed += 1
        matching += not comparer.differences(recorded, decision)
        if (row := row_at.get(recorded.frame.time_s)) is None:
            continue
        for column in np.flatnonzero(decision.readings.quality == Quality.VIRTUAL):
            estimates[frames.channels[column]][row] = decision.readings.values[column]
        for residual in decision.detection.residuals:
            scores[residual.name][row] = residual.score
    check = f"{matching:,} of {replayed:,} replayed decisions match the recorded ones."
    return Recomputed(dict(estimates), dict(scores), check)
