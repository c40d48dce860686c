"""Tolerance bounds: Wilks' for the sampled inputs, and an allowance for the model's own error."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.margins.wilks import wilks_rank
from smr_training.uq.study import Side, Wilks

# With fewer, not even the largest error is a 95/95 bound, so the allowance rests on a normal shape.
FEW_EXPERIMENTS = 59


@dataclass(frozen=True)
class Bound:
    """The side that is not bounded is infinite."""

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
    # Sampling goes on until enough samples have fallen beyond the coverage: a negative binomial.
    beyond = order * _ends(wilks.side)
    return beyond + int(stats.nbinom.ppf(wilks.confidence, beyond, 1 - wilks.coverage))


def highest_order(samples: int, wilks: Wilks) -> int:
    """Zero when the samples are too few for any."""
    return wilks_rank(samples, wilks.coverage, wilks.confidence) // _ends(wilks.side)


def order_for(samples: int, wilks: Wilks) -> int:
    order = wilks.order or max(highest_order(samples, wilks), 1)
    if samples < samples_needed(order, wilks):
        sides = "two" if wilks.side == "both" else "one"
        raise InputError(
            f"{samples} samples are too few: a {sides}-sided {level(wilks)} "
            f"bound of order {order} needs {samples_needed(order, wilks)}"
        )
    return order


def level(wilks: Wilks) -> str:
    return f"{100 * wilks.coverage:g}/{100 * wilks.confidence:g}"


def wilks_bound(values: Floats, wilks: Wilks) -> Bound:
    """`values` must be independent draws: a Latin hypercube or a Sobol sequence would not do."""
    order, ranked = order_for(len(values), wilks), np.sort(values)
    lower = -math.inf if wilks.side == "upper" else float(ranked[order - 1])
    upper = math.inf if wilks.side == "lower" else float(ranked[-order])
    return Bound(wilks.side, order, confidence_of(len(values), order, wilks), lower, upper)


def allowance(errors: Sequence[float], wilks: Wilks) -> float:
    """A tolerance limit on a model's error, from experiments that it was not tuned to.

    The errors are taken as normal about zero. A bias thus widens the allowance and earns no credit.
    """
    highest_sigma = math.sqrt(np.square(errors).sum() / stats.chi2.ppf(1 - wilks.confidence, len(errors)))
    return float(highest_sigma * stats.norm.isf((1 - wilks.coverage) / _ends(wilks.side)))
