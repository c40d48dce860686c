"""Sets the alarm limits from rows that the mixture was not fitted to."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import minimum_filter1d

from smr_edge.core.frame import Flags, Floats
from smr_edge.diagnosis.estimation.judge import CALM, MOVING, PERSISTENCE, QUICK, SLOW
from smr_edge.diagnosis.estimation.model import Comparison, Mixture
from smr_edge.diagnosis.estimation.smoothing import FEATURES
from smr_training.estimates.mixture import Regions
from smr_training.estimates.rows import FOLDS, Rows

CALM_SHARE = 0.75  # of the healthy rows, at least
_NOISE_REACH = 4.0  # noise alone takes the activity up to so many times its level at rest
# Limits over the worst held-out row. A manoeuvre can bring what no healthy run has shown, such as a valve
# that reaches its stop, so only gross departures count while the plant moves.
CALM_MARGINS, MOVING_MARGIN = (6.0, 2.1), 10.0  # the first is for the quick and the slow test
# A region is well known if enough pieces were calm in it, and the misfit of held-out rows is usually small.
_FEWEST_PIECES, _FEWEST_PIECES_SHARE, _FEWEST_CALM_ROWS = 12, 0.375, 24
# Among many runs, a rare state such as a heat-up needs more: its errors are far from Gaussian.
_RAREST_PIECES_SHARE = 0.08
# A start-up or a stop moves too few channels to count as activity, but takes the plant far from the centre
# of any region. So the calm limits reach only as far as this share of a region's calm rows.
_REACHED_SHARE = 0.98
_WORST_USUAL_MISFIT, _POOR_FIT_MARGIN = 2.5, 3.0
# The least that counts as the worst, for the quick and the slow test: what noise alone reaches in years.
_LEAST_DEVIATIONS, _LEAST_MISFIT = (7.0, 4.5), 2.0
_USUAL_PIECES = 0.9  # every region's limit covers this share of the pieces, wherever they were
_CHUNK_ROWS = 512


class Calibration(NamedTuple):
    """The alarm limits that were set from healthy rows, and the accuracy that they stand for."""

    limits: Floats  # (regions, calm or moving, quick or slow, tests)
    well_known: Flags  # the regions in which the calm limits apply
    reaches: Floats  # and up to which squared distance from their centres
    fine_share: float  # of the healthy rows, in which they do
    learned_share: float  # the same with the rare states, which it is no fault of a mixture to set apart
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
            part = mixture.compare_rows(rows.features[own[start : start + _CHUNK_ROWS]])
            parts.append([each.astype(np.float32) if each.ndim > 1 else each for each in part])
    order = np.argsort(np.concatenate(places))
    return Comparison._make(np.concatenate(each)[order] for each in zip(*parts, strict=True))


def _lasting(statistics: Floats, judgements: int) -> Floats:
    """The level that each test has stayed above for so many judgements, centred on each row."""
    return np.asarray(minimum_filter1d(statistics, judgements, axis=0, mode="constant"))


def _limits(held_out: Comparison, calm: Flags, pieces: NDArray[np.intp], region_count: int) -> Floats:
    """A margin over the worst of each test: in each region for a calm plant, and in any for a moving one."""
    statistics = held_out.statistics
    limits = np.empty((region_count, 2, len(PERSISTENCE), statistics.shape[1]))
    for test in (QUICK, SLOW):
        least = np.append(np.full(statistics.shape[1] - 1, _LEAST_DEVIATIONS[test]), _LEAST_MISFIT)
        worst = _lasting(statistics, PERSISTENCE[test]).max(axis=0)
        limits[:, MOVING, test] = MOVING_MARGIN * np.maximum(worst, least)
        lasting = _lasting(statistics * calm[:, None], PERSISTENCE[test])
        by_piece = [lasting[pieces == piece].max(axis=0) for piece in np.unique(pieces)]
        usual = np.maximum(np.quantile(by_piece, _USUAL_PIECES, axis=0), least)
        for region in range(region_count):
            worst = lasting[held_out.region == region].max(axis=0, initial=0.0)
            limits[region, CALM, test] = CALM_MARGINS[test] * np.maximum(worst, usual)
    return limits


def calibrate(rows: Rows, regions: Regions, region_count: int) -> Calibration:
    """The limits, and what they mean in each channel's unit."""
    held_out = _held_out(rows, regions)
    at_rest, usual = np.quantile(held_out.activity[rows.settled], [1 - CALM_SHARE, CALM_SHARE])
    calm_activity = float(max(usual, _NOISE_REACH * at_rest))
    calm = rows.settled & (held_out.activity <= calm_activity)
    distances = (held_out.distance[calm & (held_out.region == region)] for region in range(region_count))
    reaches = np.array([np.quantile(each, _REACHED_SHARE) if len(each) else 0.0 for each in distances])
    limits = _limits(held_out, calm, rows.pieces, region_count)
    calm &= held_out.distance <= reaches[held_out.region]
    pieces = len(np.unique(rows.pieces))
    calm_pieces = np.zeros(region_count)
    for region in range(region_count):
        own = held_out.region == region
        if not own.any() or np.quantile(held_out.statistics[own, -1], 0.95) > _WORST_USUAL_MISFIT:
            limits[region] *= _POOR_FIT_MARGIN
        else:
            calm_rows = np.bincount(rows.pieces[own & calm])
            calm_pieces[region] = np.count_nonzero(calm_rows >= _FEWEST_CALM_ROWS)
    is_learned = calm_pieces >= min(_FEWEST_PIECES, _FEWEST_PIECES_SHARE * pieces)
    well_known = is_learned & (calm_pieces >= _RAREST_PIECES_SHARE * pieces)
    is_fine = calm & well_known[held_out.region]
    learned_share = float((calm & is_learned[held_out.region])[rows.settled].mean())
    calm &= (well_known == is_learned)[held_out.region]  # the tolerances are those of the usual states

    # A steady error moves the first of a channel's three tests, whose deviation is the slow feature's.
    steady_limits = limits[held_out.region, np.where(is_fine, CALM, MOVING), SLOW, :-1:FEATURES][calm]
    deviations = np.maximum(held_out.statistics[calm, :-1:FEATURES], 1e-12)
    tolerances = np.median(abs(held_out.errors[calm, :, 0]) / deviations * steady_limits, axis=0)
    squares = np.sort(held_out.errors[rows.settled].sum(axis=2) ** 2, axis=0)
    errors = np.sqrt(squares[: int(0.99 * len(squares))].mean(axis=0, dtype=np.float64))
    fine_share = float(is_fine[rows.settled].mean())
    return Calibration(
        limits,
        well_known,
        reaches,
        fine_share,
        learned_share,
        calm_activity,
        np.maximum(tolerances, 1e-12),
        errors,
    )
