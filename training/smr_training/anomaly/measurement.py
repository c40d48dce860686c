"""Measures a trained model's false alarms on raw rows, for its manifest and its report."""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from typing import Any

import numpy as np

from smr_edge.bundles.bundle import Bundle
from smr_training.anomaly.held_out import Flags, RawRows, row_ranges
from smr_training.anomaly.preparation import stretches

PROFILE_BLOCKS = 120
MOST_RANGES = 200  # of held-out rows that the manifest lists


class Basis(StrEnum):
    """The rows on which the false alarms were measured."""

    CALIBRATION = "calibration"  # the whole calibration table
    HELD_OUT = "held_out"  # the part of the training table that the model was not fitted on
    FOLDS = "folds"  # every training row, each by a model that was fitted without it
    FITTED = "fitted"  # the very rows of the fit, in a table too short to spare any


def measure(raw: RawRows, basis: Basis, trials: Sequence[tuple[Bundle, Flags]]) -> dict[str, Any]:
    """Stream each trial's rows through its model, as `smr predict` does, and sum up the results."""
    scores = np.zeros(len(raw.values))
    alarms, outside, tried = np.zeros((3, len(raw.values)), bool)
    channels: Counter[str] = Counter()
    for bundle, rows in trials:
        result = raw.predict(bundle, rows)
        scores[rows], alarms[rows] = result["score"][rows], result["alarm"][rows]
        outside[rows] = result["outside"][rows]
        channels.update(result["channel"][alarms & rows].tolist())
        tried |= rows
    episodes = np.concatenate([stretches(alarms[rows]) for rows in raw.runs.values()])
    blocks = np.array_split(np.flatnonzero(tried), min(PROFILE_BLOCKS, int(tried.sum())))
    ranges = row_ranges(tried)
    return {
        "basis": basis.value,
        "held_out_rows": int(tried.sum()),
        "held_out_ranges": ranges if len(ranges) <= MOST_RANGES else None,
        "held_out_alarm_share": float(alarms[tried].mean()),
        "held_out_outside_share": float(outside[tried].mean()),
        "alarm_episodes": len(episodes),
        "longest_episode_rows": int(np.diff(episodes).max(initial=0)),
        "alarm_rows_by_channel": dict(channels.most_common()),
        "profile": {
            "peak_score": [round(float(scores[rows].max()), 3) for rows in blocks],
            "alarm_share": [round(float(alarms[rows].mean()), 4) for rows in blocks],
            "outside_share": [round(float(outside[rows].mean()), 4) for rows in blocks],
        },
    }
