"""Sets the alarm limits from rows that the mixture was not fitted to."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import minimum_filter1d

from smr_edge.core.frame import Floats
from smr_edge.diagnosis.estimation.judge import PERSISTENCE, SLOW
from smr_edge.diagnosis.estimation.model import Comparison, Mixture
from smr_edge.diagnosis.estimation.smoothing import FEATURES
from smr_training.estimates.mixture import Regions
from smr_training.estimates.rows import FOLDS, Rows

CALM_SHARE = 0.75  # of the healthy rows
# Limits over the worst held-out row. A manoeuvre can bring what no healthy run has shown, such as a valve
# that reaches its stop, so only gross departures count while the plant moves.
CALM_MARGIN, MOVING_MARGIN = 1.8, 6.0
# The least that counts as the worst, for the quick and the slow test: what noise alone reaches in years.
_LEAST_DEVIATIONS, _LEAST_MISFIT = (7.0, 4.5), 2.0
_USUAL_PIECES = 0.9  # every region's limit covers this share of the pieces, wherever they were
_CHUNK_ROWS = 512


class Calibration(NamedTuple):
    limits: Floats  # (regions + 1, 2, tests)
    calm_activity: float
    tolerances: Floats  # the steady error of each channel that usually raises an alarm, in its unit
    errors: Floats  # the root mean square of each channel less its estimate, without the worst 1 %


def _held_out(rows: Rows, regions: Regions) -> Comparison:
    """Each row compared with a mixture that was fitted without its fold."""
    parts, places = [], []
    for fold in range(FOLDS):
        mixture, own = Mixture(regions.fit(rows.folds != fold)), np.flatnonzero(rows.folds == fold)
        places.append(own)
        for start in range(0, len(own), _CHUNK_ROWS):
            part = mixture.compare(rows.features[own[start : start + _CHUNK_ROWS]])
            parts.append([each.astype(np.float32) if each.ndim > 1 else each for each in part])
    order = np.argsort(np.concatenate(places))
    return Comparison._make(np.concatenate(each)[order] for each in zip(*parts, strict=True))


def _lasting(statistics: Floats, judgements: int) -> Floats:
    """The level that each test has stayed above for so many judgements, centred on each row."""
    return np.asarray(minimum_filter1d(statistics, judgements, axis=0, mode="constant"))


def calibrate(rows: Rows, regions: Regions, region_count: int) -> Calibration:
    """Limits for a calm plant in each region, and for a moving one."""
    held_out = _held_out(rows, regions)
    statistics = held_out.statistics
    calm_activity = float(np.quantile(held_out.activity[rows.settled], CALM_SHARE))
    calm = rows.settled & (held_out.activity < calm_activity)
    limits = np.empty((region_count + 1, len(PERSISTENCE), statistics.shape[1]))
    for test, judgements in enumerate(PERSISTENCE.tolist()):
        least = np.append(np.full(statistics.shape[1] - 1, _LEAST_DEVIATIONS[test]), _LEAST_MISFIT)
        limits[-1, test] = MOVING_MARGIN * np.maximum(_lasting(statistics, judgements).max(axis=0), least)
        lasting = _lasting(statistics * calm[:, None], judgements)
        by_piece = [lasting[rows.pieces == piece].max(axis=0) for piece in np.unique(rows.pieces)]
        usual = np.maximum(np.quantile(by_piece, _USUAL_PIECES, axis=0), least)
        for region in range(region_count):
            worst = lasting[held_out.region == region].max(axis=0, initial=0.0)
            limits[region, test] = CALM_MARGIN * np.maximum(worst, usual)
        limits[-1, test] = np.maximum(limits[-1, test], limits[:-1, test].max(axis=0))

    # A steady error moves the first of a channel's three tests, whose deviation is the slow feature's.
    steady_limits = limits[held_out.region[calm], SLOW, :-1:FEATURES]
    deviations = np.maximum(statistics[calm, :-1:FEATURES], 1e-12)
    tolerances = np.median(abs(held_out.errors[calm, :, 0]) / deviations * steady_limits, axis=0)
    squares = np.sort(held_out.errors[rows.settled].sum(axis=2) ** 2, axis=0)
    errors = np.sqrt(squares[: int(0.99 * len(squares))].mean(axis=0, dtype=np.float64))
    return Calibration(limits, calm_activity, np.maximum(tolerances, 1e-12), errors)
