"""Tolerance bounds from order statistics (Wilks)."""

import math
from functools import lru_cache


@lru_cache
def wilks_rank(samples: int, coverage: float = 0.95, confidence: float = 0.95) -> int:
    """The largest k for which the k-th largest sample is such a bound. Zero if the samples are too few."""
    # This sums the binomial distribution by hand, because the box has no scipy.
    chance_of_no_more = 0.0  # that at most `beyond` samples lie beyond the covered share
    for beyond in range(samples):
        log_ways = math.lgamma(samples + 1) - math.lgamma(beyond + 1) - math.lgamma(samples - beyond + 1)
        chance_of_no_more += math.exp(
            log_ways + beyond * math.log1p(-coverage) + (samples - beyond) * math.log(coverage)
        )
        if 1 - chance_of_no_more < confidence:
            return beyond
    return samples
