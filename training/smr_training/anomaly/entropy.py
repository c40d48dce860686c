"""A cause-to-effect ranking of channels by the transfer entropy between their residuals."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import chi2

from smr_edge.core.frame import Floats

BINS = 4  # each residual is reduced to a symbol: its quartile
DELAYS = (1, 2, 3)  # in rows, from a source to its effect; the strongest counts
OWN_PAST = 4  # rows of a channel's own past from which it is predicted
SIGNIFICANCE = 0.001  # for the whole table of pairs and delays

Symbols = NDArray[np.uint8]


class Rank(NamedTuple):
    """How much information a channel passes to the others, and how much it receives from them."""

    channel: str
    out_bits: float
    in_bits: float
    drives: str  # the channel that it tells most about


def transfer_entropy_bits(source: Symbols, target: Symbols, delay: int = 1) -> float:
    """How much the source's past helps to predict the target's next symbol, beyond the target's last."""
    # The joint distribution has the axes: the target's next symbol, its last one, and the source's.
    cells = (target[delay:] * BINS + target[delay - 1 : -1]) * BINS + source[:-delay]
    joint = np.bincount(cells, minlength=BINS**3).reshape(BINS, BINS, BINS) / len(cells)

    def entropy(*summed_out: int) -> float:
        shares = joint.sum(axis=summed_out)
        return float(-(shares * np.log2(np.where(shares > 0, shares, 1.0))).sum())

    return entropy(0) + entropy(2) - entropy() - entropy(0, 2)


def _symbols(series: Floats) -> Symbols:
    """The quartile of what the channel's own past does not explain."""
    windows = np.lib.stride_tricks.sliding_window_view(series - series.mean(), OWN_PAST + 1)
    residuals = windows[:, -1] - windows[:, :-1] @ np.linalg.lstsq(windows[:, :-1], windows[:, -1])[0]
    return np.searchsorted(np.quantile(residuals, np.arange(1, BINS) / BINS), residuals).astype(np.uint8)


def rank_causes(names: list[str], values: Floats) -> list[Rank]:
    """Rank the channels by net outgoing transfer entropy. A flow that chance could give counts as none."""
    symbols = [_symbols(column) for column in values.T]
    # Without any flow, 2 N ln 2 times the estimate is chi-squared.
    tests = len(names) ** 2 * len(DELAYS)
    chance = chi2.isf(SIGNIFICANCE / tests, BINS * (BINS - 1) ** 2) / (2 * len(symbols[0]) * np.log(2))
    flows = np.array(
        [
            [max(transfer_entropy_bits(a, b, d) for d in DELAYS) * (a is not b) for b in symbols]
            for a in symbols
        ]
    )
    flows[flows < chance] = 0.0
    ranks = [
        Rank(name, float(out.sum()), float(into.sum()), names[out.argmax()] if out.any() else "")
        for name, out, into in zip(names, flows, flows.T, strict=True)
    ]
    return sorted(ranks, key=lambda rank: rank.in_bits - rank.out_bits)
