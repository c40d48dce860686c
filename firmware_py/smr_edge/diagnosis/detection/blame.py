"""Decides whether a balance's alarm is caused by one sensor or by the process.

A wrong sensor moves every balance that reads it, each by a known amount. A sensor is blamed when that
pattern explains the residuals better than a fault of the process does.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from smr_edge.core.frame import Floats
from smr_edge.diagnosis.detection.balances import Balances
from smr_edge.formulas import in_run, steady

NUDGE = 1e-4  # of a channel's span: the step of the finite difference that gives a sensitivity
SENSOR_LEAD = 0.15  # in squared limits: a blamed sensor must explain this much more than the process
SENSITIVITY_ERROR = 0.2  # the relative error of a sensitivity
# The shares of an alarming average that a sensor's error is tried at. The rest is its healthy offset.
SHARES = np.linspace(0.4, 1.6, 13)
UNRELATED_ALARMS = 2  # this many alarms of balances that do not read the suspect point to the process
CHANNELS_NAMED = 3  # in a verdict
RULED_OUT = 0.5  # in squared limits: a sensor that explains this much less than the process is not the cause


class Verdict(NamedTuple):
    """The likely cause of one balance's alarm. Channels are given by their index."""

    channels: tuple[int, ...]  # most to blame first
    sensor: bool  # the first channel's sensor is blamed, and not the process
    suspects: tuple[int, ...] = ()  # the channels whose failure alone the other balances do not rule out
    process_possible: bool = True  # False if the balance compares instruments that measure the same thing
    withheld_reviews: int = 0  # for so many reviews on end, only an upset has kept that sensor from blame


def sensitivities(balances: Balances, values: Floats, spans: Floats) -> Floats:
    """How far each balance (row) moves when a channel (column) is steadily wrong by its whole span."""
    if not balances.names:
        return np.zeros((0, len(spans)))
    # The first column holds the values as they are. Each further one has one channel nudged.
    nudged = values[:, None] + np.diag(NUDGE * spans, 1)[: len(spans)]
    with np.errstate(all="ignore"):
        residuals = balances.formulas.evaluate(nudged, steady)[: len(balances.names)]
        return np.nan_to_num((residuals[:, 1:] - residuals[:, :1]) / NUDGE, posinf=0.0, neginf=0.0)


def blame(
    balances: Balances, balance: int, run: tuple[int, ...], slopes: Floats, failed: Collection[int]
) -> Verdict:
    """Compare an error of each channel that `balance` reads with a fault of the process.

    Each explanation has a cost: the squared residuals that it leaves unexplained, summed over the balances.
    `slopes` is the result of `sensitivities`. `run` is empty unless runs are judged side by side.
    `failed` has the channels that earlier verdicts found to be wrong.
    """
    process = in_run(balances.process, run)[balance] != 0  # true for NaN too: unknown counts as possible
    averages, limits = balances.evidence(balance, run)
    judged = np.isfinite(in_run(balances.residuals, run))
    judged[balance] = True
    used = np.flatnonzero(balances.formulas.uses[balance])
    with np.errstate(all="ignore"):
        patterns = slopes[:, used] / limits[:, None]
        # What each balance would show, if this channel's error caused that share of this alarm.
        expected = SHARES[:, None, None] * averages[balance] * (patterns / patterns[balance])[judged]
        misses = (averages[judged, None] - expected) ** 2 / (1 + (SENSITIVITY_ERROR * expected) ** 2)
    # A balance counts for one at most, so that another fault elsewhere does not decide the matter.
    costs = np.fmin(misses, 1.0).sum(axis=1).min(axis=0)
    # A fault of the process explains this balance, and leaves all the others unexplained.
    process_cost = np.fmin(averages[judged] ** 2, 1.0).sum() - min(averages[balance] ** 2, 1.0)
    # The lowest cost comes first. Among equal costs, the channel that moves this balance most does.
    order = np.lexsort((-abs(patterns[balance]), costs.round(3)))
    sensor = len(used) > 0 and (not process or costs.min() < process_cost - SENSOR_LEAD)
    if sensor and used[order[0]] not in failed:
        # When balances break that neither the suspect nor a failed sensor has a part in, the plant is upset.
        reads_suspect = balances.formulas.uses[: len(judged), [used[order[0]], *failed]].any(axis=1)
        unrelated = (abs(averages) > 1) & judged & ~reads_suspect
        sensor = unrelated.sum() < UNRELATED_ALARMS
    # A steady error says nothing about a channel of which the balance reads only the rate.
    possible = (costs < process_cost + RULED_OUT) | (patterns[balance] == 0)
    suspects = used[order][possible[order]]
    return Verdict(
        tuple(used[order[:CHANNELS_NAMED]].tolist()), bool(sensor), tuple(suspects.tolist()), bool(process)
    )
