"""Sets the limits of the shift and pattern tests from healthy residuals, for a given false alarm rate.

The shift test watches each residual's average, and the pattern test the Mahalanobis distance of them all.
A test's score is its value over its limit. Arrays of scores have a column for each of the two.

Neighbouring rows are not independent: alarms come as episodes, and some runs have more than others. So the
rate's uncertainty is taken from whole blocks and runs, and the limits are raised until even its upper bound
is near the rate that was asked for.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.frame import Floats
from smr_edge.diagnosis.detection.predictors import Arrays
from smr_edge.diagnosis.detection.residual_tests import Latch, ResidualTests, Tuning
from smr_training.anomaly.preparation import stretches
from smr_training.anomaly.residuals import (
    LEAST_VARIANCE,
    ResidualModel,
    moving_average,
    persistence,
    spread_of_average,
)

SHIFT_SIGMAS = 4.1  # a first limit for a residual's average, in its standard deviations
SHIFT_PERSISTENCE = 0.75  # how steeply the limit of a slow residual widens
TAIL_QUANTILE, TAIL_MARGIN = 0.995, 1.3  # a limit is at least this far past its own healthy averages
PATTERN_FLOOR = 1.0  # in deviations of one row's distance, which is over four of their average
# With a rate above zero, limits may fall: to this share of their floors, and the thresholds tried to this
# share of the score that half the rate of rows pass.
LEAST_FLOOR_SHARE, LOWEST_CANDIDATE = 0.1, 0.8
FOLDS = 4
BLOCKS = 20  # of time, which are taken as independent for the rate's uncertainty
CANDIDATES = 96  # thresholds that are tried, spaced evenly on a log scale
FEWEST_PEAKS = 4  # fewer groups than this show no tail
CONFIDENCE_SIGMAS = 1.645  # a one-sided bound of 95 %
RATE_TOLERANCE = 1.5  # the upper bound may be this many times the rate that was asked for
LANE_ROWS = 4000  # long series are cut into lanes of at least this length, which run side by side
# A short table shows only part of what is normal, so fixed factors stand in for the uncertainty.
SHORT_SHIFT_WIDENING = 12.0  # limits widen by this times the share of the table that one window spans
SHORT_PATTERN_WIDENING = 30.0
SHORT_PATTERN_FLOOR = 0.5


class Thresholds(NamedTuple):
    """The arrays that `ResidualTests` needs, and the upper bound of the false alarm rate with them."""

    arrays: dict[str, Floats]
    upper_bound: float


def set_thresholds(model: ResidualModel, runs: NDArray[np.intp], tuning: Tuning, rate: float) -> Thresholds:
    """Set the limits of both tests so that at most the share `rate` of healthy rows is in alarm.

    `model.residuals` are of rows that were left out of its fit, and `runs` numbers their runs.
    """
    residuals = model.residuals
    # Limits fit the rows that they came from too well, so each fold is scored by the limits of the others.
    scores = np.empty((len(residuals), 2))
    limits = _base_limits(model, residuals, tuning)
    for fold in np.array_split(np.arange(len(residuals)), FOLDS):
        others = _base_limits(model, np.delete(residuals, fold, axis=0), tuning)
        fold_limits = limits | {"shift_limits": others["shift_limits"]}
        scores[fold] = _test_scores(model.arrays | fold_limits, residuals[fold], tuning)

    # The two tests share the rate, and one factor then raises both.
    floors = np.array([1.0, PATTERN_FLOOR]) * (1.0 if rate == 0 else LEAST_FLOOR_SHARE)
    gains = np.maximum(np.quantile(scores, 1 - rate / 2, axis=0), floors)
    scores /= gains
    factors, upper_bound = _lowest_factors(scores, runs, tuning, rate)
    return Thresholds(_scaled(limits, *(factors * gains)), upper_bound)


def set_wide_thresholds(model: ResidualModel, tuning: Tuning, rate: float) -> dict[str, Floats]:
    """The limits for a short table: the lowest that keep to the rate, widened by fixed factors."""
    limits = _base_limits(model, model.residuals, tuning)
    windows = np.array(tuning.windows)[:, None]
    limits["shift_limits"] *= 1 + SHORT_SHIFT_WIDENING * windows / len(model.residuals)
    gains = []
    scores = _test_scores(model.arrays | limits, model.residuals, tuning)
    for series, floor in zip(scores.T, (1.0, SHORT_PATTERN_FLOOR), strict=True):
        lowest = max(floor, float(np.quantile(series, 1 - rate / 2)))
        candidates = _candidates(lowest, series)
        shares = _alarms(series[:, None], candidates, tuning).mean(axis=0)
        gains.append(candidates[np.argmax(shares <= rate / 2)])
    return _scaled(limits, gains[0], gains[1] * SHORT_PATTERN_WIDENING)


def _candidates(lowest: float, scores: Floats) -> Floats:
    """Rising thresholds to try, of which the last lies just above every score."""
    return np.geomspace(lowest, max(lowest, 1.001 * scores.max()), CANDIDATES)


def _scaled(limits: dict[str, Floats], shift_gain: float, pattern_gain: float) -> dict[str, Floats]:
    return limits | {
        "shift_limits": limits["shift_limits"] * shift_gain,
        "pattern_limit": limits["pattern_limit"] * pattern_gain,
    }


def _base_limits(model: ResidualModel, residuals: Floats, tuning: Tuning) -> dict[str, Floats]:
    """Limits that weigh the residuals against each other, before any rate is aimed at."""
    distances = ((residuals @ model.arrays["whitening"].T) ** 2).sum(axis=1)
    shift_limits = np.array([_shift_limits(residuals, window) for window in tuning.windows])
    shift_limits[:, ~model.shift_tested] = np.inf
    return {
        "shift_limits": shift_limits,
        "usual_distance": distances.mean(),
        "pattern_limit": np.maximum(distances.std(), LEAST_VARIANCE),
    }


def _shift_limits(residuals: Floats, window_rows: float) -> Floats:
    """A limit for each residual's average. A slow one, or one with healthy bursts, gets a wider limit."""
    settled_from = min(int(window_rows), len(residuals) // 2)
    averages = moving_average(residuals, window_rows)[settled_from:]
    spread = spread_of_average(residuals, averages, window_rows)
    gaussian = SHIFT_SIGMAS * spread / (1 - persistence(residuals)) ** SHIFT_PERSISTENCE
    sampled = averages[:: int(window_rows) // 4 + 1]  # neighbouring averages are nearly the same
    return np.maximum(gaussian, TAIL_MARGIN * np.quantile(abs(sampled), TAIL_QUANTILE, axis=0))


def _in_lanes(rows: Floats) -> Floats:
    """(rows, columns) as (rows of a lane, columns, lanes), padded with zeros."""
    lanes = max(len(rows) // LANE_ROWS, 1)
    padded = np.pad(rows, ((0, -len(rows) % lanes), (0, 0)))
    return padded.reshape(lanes, -1, rows.shape[1]).transpose(1, 2, 0)


def _from_lanes(lanes: NDArray[Any], rows: int) -> NDArray[Any]:
    """Undo `_in_lanes`, for a series that had so many rows."""
    return lanes.transpose(2, 0, 1).reshape(-1, lanes.shape[1])[:rows]


def _test_scores(arrays: Arrays, residuals: Floats, tuning: Tuning) -> Floats:
    """For each row, the worst shift score and the pattern score, from the box's own code without its caps."""
    lanes = _in_lanes(residuals)
    tests = ResidualTests(
        arrays, tuning.model_copy(update={"cap": np.inf, "related_cap": np.inf}), lanes.shape[2:]
    )
    scores = np.empty((len(lanes), 2, lanes.shape[2]))
    for row, result in zip(lanes, scores, strict=True):
        row_scores = tests.step(row)
        shift_scores, pattern_score = row_scores[:-1], row_scores[-1]
        result[:] = shift_scores.max(axis=0), pattern_score
    return _from_lanes(scores, len(residuals))


def _alarms(scores: Floats, candidates: Floats, tuning: Tuning) -> NDArray[np.bool_]:
    """(rows, candidates): whether the box's alarm would be on, were that candidate the threshold.

    The box caps its averages, which shortens an episode. What the cap cut off fades as the average does.
    """
    lanes = _in_lanes(scores)
    latch = Latch(tuning, scores.shape[1], (len(candidates), lanes.shape[2]))
    alarms = np.empty((len(lanes), *latch.active.shape), bool)
    cut_off, kept_share = np.zeros(()), 1 - 1 / tuning.windows[0]
    for row, result in zip(lanes, alarms, strict=True):
        uncapped = row[:, None] / candidates[:, None]
        cut_off = np.maximum(cut_off * kept_share, uncapped - tuning.cap)
        latch.update(uncapped - cut_off)
        result[:] = latch.active
    return _from_lanes(alarms, len(scores))


def _group_starts(groups: NDArray[np.intp]) -> NDArray[np.intp]:
    """The first row of each group, given each row's group."""
    return np.flatnonzero(np.diff(groups, prepend=-1))


def _standard_error(alarms: NDArray[np.bool_], groups: NDArray[np.intp]) -> Floats:
    """The standard error of each candidate's alarm share, if only whole groups of rows are independent."""
    starts = _group_starts(groups)
    if len(starts) < 2:
        return np.zeros(alarms.shape[1])
    counts = np.array([part.sum(axis=0) for part in np.split(alarms, starts[1:])])
    group_rows = np.diff(starts, append=len(alarms))
    expected = group_rows[:, None] * alarms.mean(axis=0)
    count_variance = ((counts - expected) ** 2).sum(axis=0) * len(starts) / (len(starts) - 1)
    return np.sqrt(count_variance) / len(alarms)


def _upper_bounds(
    alarms: NDArray[np.bool_], blocks: NDArray[np.intp], runs: NDArray[np.intp], tuning: Tuning
) -> Floats:
    """For each candidate, the 95 % upper bound of the share of healthy rows in alarm."""
    error = np.maximum(_standard_error(alarms, blocks), _standard_error(alarms, runs))
    # Seeing no episode does not prove that there is none, so the bound allows for one more.
    # Long episodes weigh more in a rate, so this is the length of the episode that a row in alarm is in.
    lengths = np.diff(stretches(alarms[:, 0])).ravel()
    episode_rows = max((lengths**2).sum() / max(lengths.sum(), 1), tuning.hold_rows + 1)
    episode_share = episode_rows / len(alarms)
    return alarms.mean(axis=0) + CONFIDENCE_SIGMAS * np.hypot(error, episode_share)


def _lowest_factors(
    scores: Floats, runs: NDArray[np.intp], tuning: Tuning, rate: float
) -> tuple[Floats, float]:
    """For each test the lowest threshold that keeps to the rate, and the rate's upper bound with them."""
    lowest = 1.0 if rate == 0 else LOWEST_CANDIDATE
    candidates = _candidates(lowest, scores)
    alarms = _alarms(scores, candidates, tuning)
    blocks = np.arange(len(scores)) * BLOCKS // len(scores)
    bounds = _upper_bounds(alarms, blocks, runs, tuning)
    if rate == 0:
        return np.full(2, candidates[-1]), float(bounds[-1])

    # Past the highest score, alarms are taken to thin out along an exponential tail.
    tail_scales = np.maximum(_tail_scales(scores, blocks), _tail_scales(scores, runs))
    shortfall = max(bounds[-1] / (RATE_TOLERANCE * rate), 1.0)
    keeps_rate = (alarms.mean(axis=0) <= rate) & (bounds <= RATE_TOLERANCE * rate)
    if keeps_rate.any():
        first = keeps_rate.argmax()
        common, upper_bound = candidates[first], float(bounds[first])
    else:  # the rows are too few to show so low a rate
        common, upper_bound = candidates[-1] + tail_scales * np.log(shortfall), RATE_TOLERANCE * rate
    # Spikes in one test must not make the other insensitive. So each threshold goes no further past
    # that test's own highest score than is needed for half the rate.
    own = scores.max(axis=0) + tail_scales * np.log(2 * shortfall)
    return np.minimum(common, own), upper_bound


def _tail_scales(scores: Floats, groups: NDArray[np.intp]) -> Floats:
    """For each test, the scale of an exponential tail, fitted to the upper half of the groups' peaks."""
    peaks = np.maximum.reduceat(scores, _group_starts(groups))
    if len(peaks) < FEWEST_PEAKS:
        return np.zeros(scores.shape[1])
    upper_half = np.sort(peaks, axis=0)[len(peaks) // 2 - 1 :]
    return np.mean(upper_half[1:] - upper_half[0], axis=0)  # the mean excess estimates the scale
