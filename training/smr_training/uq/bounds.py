"""Tolerance bounds: Wilks' for the sampled inputs, with a surrogate's error and the model's own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.margins.surrogate import Z_95
from smr_edge.margins.wilks import wilks_rank
from smr_training.uq.study import Side, Wilks

# With fewer, not even the largest error is a 95/95 bound, so the allowance rests on a normal shape.
FEW_EXPERIMENTS = 59
# Of the share that a bound may miss, the part that is given to a surrogate's error. It takes more than the
# usual part when its left-out groups are too few to vouch for less.
_USUAL_SURROGATE_PART, _LARGEST_SURROGATE_PART = 0.2, 0.6


@dataclass(frozen=True)
class Bound:
    """A tolerance bound. The side that is not bounded is infinite."""

    side: Side
    order: int
    confidence: float  # as reached, which is at least as asked
    lower: float
    upper: float


def _ends(side: Side) -> int:
    return 2 if side == "both" else 1


def confidence_of(samples: int, order: int, wilks: Wilks) -> float:
    """The chance that the `order`-th most extreme samples enclose the coverage."""
    return float(stats.binom.sf(order * _ends(wilks.side) - 1, samples, 1 - wilks.coverage))


def samples_needed(order: int, wilks: Wilks) -> int:
    """The fewest samples that give a bound of this order."""
    # Sampling goes on until enough samples have fallen beyond the coverage: a negative binomial.
    beyond = order * _ends(wilks.side)
    return beyond + int(stats.nbinom.ppf(wilks.confidence, beyond, 1 - wilks.coverage))


def highest_order(samples: int, wilks: Wilks) -> int:
    """The highest order that so many samples allow, or zero if they are too few for any."""
    return wilks_rank(samples, wilks.coverage, wilks.confidence) // _ends(wilks.side)


def order_for(samples: int, wilks: Wilks) -> int:
    """The order that was asked for, or else the highest. Refuses too few samples."""
    order = wilks.order or max(highest_order(samples, wilks), 1)
    if samples < samples_needed(order, wilks):
        sides = "two" if wilks.side == "both" else "one"
        raise InputError(
            f"{samples} samples are too few: a {sides}-sided {level(wilks)} "
            f"bound of order {order} needs {samples_needed(order, wilks)}"
        )
    return order


def level(wilks: Wilks) -> str:
    """Coverage and confidence in the usual short form, such as 95/95."""
    return f"{100 * wilks.coverage:g}/{100 * wilks.confidence:g}"


def wilks_bound(values: Floats, wilks: Wilks) -> Bound:
    """The bound from independent draws. A Latin hypercube or a Sobol sequence would not do.

    NaN stands for a sample without a result. It could lie anywhere, so it counts as beyond either end. With
    as many such samples as the order, the bound is infinite.
    """
    order = order_for(len(values), wilks)
    unknown = np.isnan(values)
    lower, upper = -math.inf, math.inf
    if wilks.side != "upper":
        lower = float(np.sort(np.where(unknown, -math.inf, values))[order - 1])
    if wilks.side != "lower":
        upper = float(np.sort(np.where(unknown, math.inf, values))[-order])
    return Bound(wilks.side, order, confidence_of(len(values), order, wilks), lower, upper)


def allowance(errors: Sequence[float], wilks: Wilks) -> float:
    """A tolerance limit on a model's error, from experiments that it was not tuned to.

    The errors are taken as normal about zero. A bias thus widens the allowance and earns no credit.
    """
    highest_sigma = math.sqrt(np.square(errors).sum() / stats.chi2.ppf(1 - wilks.confidence, len(errors)))
    return float(highest_sigma * stats.norm.isf((1 - wilks.coverage) / _ends(wilks.side)))


@dataclass(frozen=True)
class SurrogateShare:
    """How a bound's risk is divided between the sampled inputs and a surrogate's error.

    A true result can pass the bound in two ways: its interval passes the bound, or it lies outside its
    interval. The two shares add up to the share that the bound may miss, and so do the two risks of being
    wrong. That holds however the errors depend on the inputs.
    """

    half_width: float  # in the surrogate's spreads
    interval_coverage: float  # of intervals that wide
    wilks: Wilks  # to be taken on the ends of those intervals
    groups: int  # left-out groups that the width rests on
    assumes_normal: bool  # they were too few for an order statistic


def share_with_surrogate(
    wilks: Wilks, group_errors: Floats, half_width_95: float, groups: int
) -> SurrogateShare:
    """Widen a surrogate's interval and tighten the bound on its ends, so that together they meet `wilks`.

    `group_errors` has the largest error of each of the left-out `groups`, or is empty if those are not known.
    """
    may_miss = 1 - wilks.coverage
    confidence = 1 - (1 - wilks.confidence) / 2
    # The surrogate's part depends on the number of its errors alone. Looking at their sizes would bias it.
    misses = _USUAL_SURROGATE_PART * may_miss
    if len(group_errors):
        beyond_largest = 1 - (1 - confidence) ** (1 / len(group_errors))
        if beyond_largest <= _LARGEST_SURROGATE_PART * may_miss:
            misses = max(misses, beyond_largest * (1 + 1e-6))  # the margin is for rounding
    rank = wilks_rank(len(group_errors), 1 - misses, confidence)
    if rank:
        half_width = float(np.sort(group_errors)[-rank])
    else:
        highest_sigma = half_width_95 / Z_95
        if groups:
            highest_sigma *= math.sqrt(groups / stats.chi2.ppf(1 - confidence, groups))
        half_width = max(highest_sigma * stats.norm.isf(misses / 2), group_errors.max(initial=0.0))
    on_ends = Wilks(coverage=wilks.coverage + misses, confidence=confidence, side=wilks.side)
    return SurrogateShare(float(half_width), 1 - misses, on_ends, groups, assumes_normal=not rank)
