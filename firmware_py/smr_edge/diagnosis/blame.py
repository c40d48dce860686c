"""Who is to blame for a broken balance: one sensor, or the process.

A wrong sensor moves every balance that reads it, each by a known amount. A sensor is blamed when that
pattern explains the residuals better than a fault of the process does.
"""

from typing import NamedTuple

import numpy as np

from smr_edge.core.frame import Floats
from smr_edge.diagnosis.balances import Balances
from smr_edge.diagnosis.formulas import in_run, steady
from smr_edge.diagnosis.sequential import Flags

NUDGE = 1e-4  # of a channel's span
DOUBT = 0.15  # in squared limits: how much more a sensor must explain, so that doubt falls on the process
CHANNELS_NAMED = 3


class Verdict(NamedTuple):
    channels: tuple[int, ...]  # most to blame first
    sensor: bool


def sensitivities(balances: Balances, values: Floats, spans: Floats) -> Floats:
    """How far each balance (row) moves when a channel (column) is steadily wrong by its whole span."""
    nudged = values[:, None] + np.diag(NUDGE * spans, 1)[: len(spans)]
    with np.errstate(all="ignore"):
        residuals = balances.formulas.evaluate(nudged, steady)[: len(balances.names)]
    return np.nan_to_num((residuals[:, 1:] - residuals[:, :1]) / NUDGE, posinf=0.0, neginf=0.0)


def blame(balances: Balances, balance: int, run: tuple[int, ...], slopes: Floats, process: Flags) -> Verdict:
    """`slopes` are the sensitivities, and `process` says which balances the process can break."""
    averages, limits = balances.evidence(balance, run)
    judged = np.isfinite(in_run(balances.residuals, run))
    patterns = np.where(judged[:, None], slopes / np.where(judged, limits, 1.0)[:, None], 0.0)
    fit = averages @ patterns
    explained = fit**2 / np.maximum((patterns**2).sum(axis=0), 1e-300)
    # A candidate must push this balance the way that it has gone.
    explained[fit * patterns[balance] * averages[balance] <= 0] = 0.0

    used = np.flatnonzero(balances.formulas.uses[balance])
    ranked = sorted(used, key=lambda row: (-round(explained[row], 6), -abs(patterns[balance, row])))
    by_process = averages[balance] ** 2 * (1 + DOUBT) if process[balance] else 0.0
    sensor = bool(ranked) and (not process[balance] or explained[ranked[0]] > by_process)
    return Verdict(tuple(int(row) for row in ranked[:CHANNELS_NAMED]), bool(sensor))
