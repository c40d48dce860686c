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


def waits_from_faults(bundle: Bundle, runs: Iterable[tuple[Floats, Floats]]) -> Floats:
    """How long each sensor must be wrong alone before it is blamed. `runs` yields times and readings.

    That is twice as long as any fault of the process looked like that sensor's. It is infinite if a fault
    never stopped looking so: such a sensor is the only witness of that fault.
    """
    period_s, count = bundle.manifest.sample_period_s or 1.0, len(bundle.input_names)
    blaming_nobody = replace(bundle, arrays={**bundle.arrays, "blame_after_s": np.full(count, np.inf)})
    longest_s = np.zeros(count)
    for times_s, values in runs:
        monitor = EstimateMonitor(blaming_nobody, float(np.median(np.diff(times_s))))
        for _ in judgements(monitor, times_s, values):
            for each in monitor.departures:
                if each.looks_like_sensor:
                    longest_s[each.channel] = max(longest_s[each.channel], each.alone_s)
        longest_s[[each.channel for each in monitor.departures if each.looks_like_sensor]] = np.inf
    waits_s = np.maximum(_WAIT_MARGIN * longest_s, unchecked_wait_s(period_s))
    return np.where(waits_s > _LONGEST_WAIT_SAMPLES * period_s, np.inf, waits_s)
