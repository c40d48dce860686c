"""Tolerance bounds from order statistics (Wilks)."""

import math


def wilks_rank(samples: int, coverage: float = 0.95, confidence: float = 0.95) -> int:
    """The largest k for which the k-th largest sample is such a bound. Zero if the samples are too few."""
    fewer_beyond = 0.0
    for beyond in range(samples):
        ways = math.lgamma(samples + 1) - math.lgamma(beyond + 1) - math.lgamma(samples - beyond + 1)
        fewer_beyond += math.exp(
            ways + beyond * math.log1p(-coverage) + (samples - beyond) * math.log(coverage)
        )
        if 1 - fewer_beyond < confidence:
            return beyond
    return samples
