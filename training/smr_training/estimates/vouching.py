"""Which channels vouch for which, and how long a fault of the process can look like one sensor's."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from smr_edge.bundles.bundle import Bundle
from smr_edge.core.frame import Flags, Floats
from smr_edge.diagnosis.estimation.judge import JUDGED_EVERY, PERSISTENCE, SLOW, VOUCHED_SHARE
from smr_edge.diagnosis.estimation.model import Mixture
from smr_edge.diagnosis.estimation.monitor import EstimateMonitor
from smr_edge.diagnosis.estimation.prediction import judgements
from smr_edge.diagnosis.estimation.smoothing import FEATURES
from smr_training.estimates.mixture import Arrays

_MOST_VOUCHERS = 4
_WORTH_NAMING = 0.8  # a voucher must bring the variance of the error under this share
_ALIKE = 0.9  # the partial correlation above which two channels' drifts look the same
_WAIT_MARGIN = 2.0
# A fault that looked like one sensor's for minutes would do so for ever if it were smaller or slower.
_LONGEST_WAIT_SAMPLES = 300
_MOST_WITNESSES_TRIED = 4  # a fault run is judged again without each of the channels that it moves most


def _correlations(matrices: Floats) -> Floats:
    roots = np.sqrt(np.einsum("kii->ki", matrices))
    return np.asarray(matrices / roots[:, :, None] / roots[:, None])


def vouchers(arrays: Arrays) -> list[list[int]]:
    """For each channel, the few others that its estimate leans on most, by forward selection."""
    # Within a region, since between regions everything goes with everything. As correlations, so that a rare
    # and violent region does not decide.
    covariances = np.asarray(np.linalg.inv(Mixture(arrays).precisions), np.float64)
    covariance = np.einsum("k,kij->ij", arrays["weights"], _correlations(covariances))
    channels = len(covariance) // FEATURES
    blocks = np.arange(len(covariance)).reshape(channels, FEATURES)
    found = []
    for channel in range(channels):
        left, level, chosen = covariance, blocks[channel, 0], list[int]()
        while len(chosen) < min(_MOST_VOUCHERS, channels - 1):
            others = [other for other in range(channels) if other != channel and other not in chosen]
            shared, own = left[level, blocks[others]], left[blocks[others, :, None], blocks[others, None]]
            gains = (shared * np.linalg.solve(own, shared[..., None])[..., 0]).sum(axis=1)
            if chosen and left[level, level] - gains.max() > _WORTH_NAMING * left[level, level]:
                break
            chosen.append(others[int(gains.argmax())])
            block = blocks[chosen[-1]]
            left = left - left[:, block] @ np.linalg.solve(left[np.ix_(block, block)], left[block])
        found.append(chosen)
    return found


def look_alikes(arrays: Arrays) -> list[list[int]]:
    """For each channel, the others whose small drift in the opposite sense usually looks the same."""
    levels = Mixture(arrays).precisions[:, ::FEATURES, ::FEATURES]
    correlations = np.einsum("k,kij->ij", arrays["weights"], abs(_correlations(levels)))
    np.fill_diagonal(correlations, 0.0)
    return [np.flatnonzero(row > _ALIKE).tolist() for row in correlations]


def has_second_witness(arrays: Arrays) -> Flags:
    """Which channels still have a good estimate without any one other channel.

    If two channels are each other's only witness, nothing can tell which of them is wrong.
    """
    mixture, count = Mixture(arrays), len(arrays["centres"])
    worst = np.max([arrays["weights"] @ mixture.spreads((other,)) for other in range(count)], axis=0)
    return np.asarray(worst < VOUCHED_SHARE * arrays["scales"][:, 0])


def unchecked_wait_s(period_s: float) -> float:
    """The least wait: the other channels get as long to answer as the slow test takes.

    Fault runs only lengthen it, since a dozen of them can miss the size at which an accident begins alone.
    """
    return float(PERSISTENCE[SLOW] * JUDGED_EVERY * period_s)


def _follow_fault(bundle: Bundle, times_s: Floats, values: Floats) -> tuple[Floats, list[int]]:
    """How long the fault looked like each sensor's, and the channels that it moved, the furthest first.

    The time is infinite if it still looked so at the end.
    """
    monitor = EstimateMonitor(bundle, float(np.median(np.diff(times_s))))
    longest_s, furthest = np.zeros((2, len(monitor.names)))
    for _ in judgements(monitor, times_s, values):
        furthest = np.fmax(furthest, abs(monitor.residuals[:-1]) / monitor.judge.tolerances)
        for each in monitor.departures:
            if each.looks_like_sensor:
                longest_s[each.channel] = max(longest_s[each.channel], each.alone_s)
    longest_s[[each.channel for each in monitor.departures if each.looks_like_sensor]] = np.inf
    return longest_s, [channel for channel in np.argsort(-furthest).tolist() if furthest[channel] > 1]


def blame_rules_from_faults(bundle: Bundle, runs: Iterable[tuple[Floats, Floats]]) -> Arrays:
    """The arrays that keep a sensor's blame from hiding a fault. `runs` yields times and readings.

    `blame_after_s` is how long each sensor must be wrong alone: twice as long as any fault of the process
    looked like that sensor's. It is infinite if a fault never stopped looking so.

    `witnesses` marks, for each sensor, the channels without which a fault would be blamed on it.
    """
    period_s, count = bundle.manifest.sample_period_s or 1.0, len(bundle.input_names)
    blaming_nobody = replace(bundle, arrays={**bundle.arrays, "blame_after_s": np.full(count, np.inf)})
    longest_s, longest_without_s = np.zeros(count), np.zeros((count, count))
    for times_s, values in runs:
        looked_s, moved = _follow_fault(blaming_nobody, times_s, values)
        longest_s = np.maximum(longest_s, looked_s)
        for lost in moved[:_MOST_WITNESSES_TRIED]:
            others = np.where(np.arange(count) == lost, np.nan, values)
            looked_s, _ = _follow_fault(blaming_nobody, times_s, others)
            longest_without_s[:, lost] = np.maximum(longest_without_s[:, lost], looked_s)
    waits_s = np.maximum(_WAIT_MARGIN * longest_s, unchecked_wait_s(period_s))
    waits_s[waits_s > _LONGEST_WAIT_SAMPLES * period_s] = np.inf
    witnesses = longest_without_s > waits_s[:, None]
    # A fault that two channels show needs each to confirm the other, also if only one loss was tried.
    return {"blame_after_s": waits_s, "witnesses": witnesses | witnesses.T}
