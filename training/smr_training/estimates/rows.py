"""Healthy stretches as the features that the box would judge, in pieces that can be held out."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from smr_edge.core.errors import InputError
from smr_edge.core.frame import Flags, Floats
from smr_edge.diagnosis.estimation.judge import JUDGED_EVERY
from smr_edge.diagnosis.estimation.smoothing import FIRST_SAMPLES, GAINS, SETTLED_SAMPLES, features_of
from smr_training.anomaly.preparation import Prepared

FOLDS = 4
FEWEST_SAMPLES = 2_000  # after each stretch's first `SETTLED_SAMPLES`
_FEWEST_RUNS, _TIME_BLOCKS = 8, 16


class Rows(NamedTuple):
    """One row for each judgement, in order of time."""

    features: Floats  # (rows, channels, 3)
    settled: Flags
    pieces: NDArray[np.intp]  # whole runs if there are many, and otherwise blocks of time

    @property
    def folds(self) -> NDArray[np.intp]:
        return self.pieces % FOLDS


def judged_features(stretch: Floats) -> Floats:
    """What the box's `Smoother` holds at each judgement of a stretch without gaps."""
    samples = np.arange(FIRST_SAMPLES, len(stretch) + 1, JUDGED_EVERY)
    changes, averages = stretch - stretch[0], []
    for gain in GAINS:
        sums = lfilter([gain], [1, gain - 1], changes, axis=0)[samples - 1]
        averages.append(stretch[0] + sums / (1 - (1 - gain) ** samples)[:, None])
    return features_of(np.stack(averages, axis=2))


def rows_of(healthy: Prepared) -> Rows:
    """Refuses data that is too short to learn from."""
    usable = sum(max(len(stretch) - SETTLED_SAMPLES, 0) for stretch in healthy.values)
    if usable < FEWEST_SAMPLES:
        raise InputError(
            f"the estimates need {FEWEST_SAMPLES:,} healthy rows beyond the first {SETTLED_SAMPLES} of each "
            f"run, and there are {usable:,}; give more or longer runs"
        )
    features = [judged_features(stretch.astype(np.float64)) for stretch in healthy.values]
    counts = [len(each) for each in features]
    first_settled = (SETTLED_SAMPLES - FIRST_SAMPLES) // JUDGED_EVERY
    settled = np.concatenate([np.arange(count) >= first_settled for count in counts])
    pieces = np.unique(np.repeat(healthy.runs, counts), return_inverse=True)[1]
    fold_shares = np.bincount(pieces[settled] % FOLDS, minlength=FOLDS) / settled.sum()
    if pieces.max() + 1 < _FEWEST_RUNS or fold_shares.max() > 0.5:
        pieces = np.maximum(np.cumsum(settled) - 1, 0) * _TIME_BLOCKS // settled.sum()
    return Rows(np.concatenate(features), settled, pieces)
