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
ESTABLISHED_REVIEWS = 30  # blame that has stood for so many reviews on end is remembered


class Verdict(NamedTuple):
    """The likely cause of one balance's alarm. Channels are given by their index."""

    channels: tuple[int, ...]  # most to blame first
    sensor: bool  # the first channel's sensor is blamed, and not the process
    suspects: tuple[int, ...] = ()  # the channels whose failure alone the other balances do not rule out
    process_possible: bool = True  # False if the balance compares instruments that measure the same thing
    withheld_reviews: int = 0  # for so many reviews on end, only an upset has kept that sensor from blame
    blamed_reviews: int = 0  # for so many reviews on end, that sensor has been blamed

    @property
    def is_established(self) -> bool:
        return self.blamed_reviews >= ESTABLISHED_REVIEWS


def known_wrong(verdicts: Collection[Verdict]) -> list[int]:
    """The channels whose sensors these verdicts have long blamed."""
    return [verdict.channels[0] for verdict in verdicts if verdict.is_established]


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
    balances: Balances, balance: int, run: tuple[int, ...], slopes: Floats, standing: Collection[Verdict]
) -> Verdict:
    """Compare an error of each channel that `balance` reads with a fault of the process.

    Each explanation has a cost: the squared residuals that it leaves unexplained, summed over the balances.
    `slopes` is the result of `sensitivities`. `run` is empty unless runs are judged side by side.
    `standing` has the verdicts on the alarms that were active before.
    """
    process = in_run(balances.process, run)[balance] != 0  # true for NaN too: unknown counts as possible
    averages, limits = balances.evidence(balance, run)
    process &= balances.process_signs[balance] * averages[balance] >= 0
    judged = np.isfinite(in_run(balances.residuals, run))
    judged[balance] = True
    used = np.flatnonzero(balances.formulas.uses[balance])
    with np.errstate(all="ignore"):
        patterns = slopes[:, used] / limits[:, None]
        # What each balance would show, if this channel's error caused that share of this alarm.
        expected = SHARES[:, None, None] * averages[balance] * (patterns / patterns[balance])[judged]
        misses = (averages[judged, None] - expected) ** 2 / (1 + (SENSITIVITY_ERROR * expected) ** 2)
    # A balance counts for one at most, so that another fault elsewhere does not decide the matter.
    unexplained = np.fmin(averages**2, 1.0)
    # One that reads another wrong sensor is no evidence either way, since the two errors may cancel.
    wrong = np.array(known_wrong(standing), np.intp)
    reads_another = balances.formulas.uses[: len(judged), wrong] @ (wrong[:, None] != used)
    reads_another[balance] = False
    misses = np.where(reads_another[judged], unexplained[judged, None], np.fmin(misses, 1.0))
    costs = misses.sum(axis=1).min(axis=0)
    # A fault of the process explains this balance, and leaves all the others unexplained.
    process_cost = unexplained[judged].sum() - unexplained[balance]
    # A sensor that is known to be wrong needs no new proof: it wins unless something else explains more.
    costs -= 2 * SENSOR_LEAD * np.isin(used, wrong) * (patterns[balance] != 0)
    # The lowest cost comes first. Among equal costs, the channel that moves this balance most does.
    order = np.lexsort((-abs(patterns[balance]), costs.round(3)))
    sensor = len(used) > 0 and (not process or costs.min() < process_cost - SENSOR_LEAD)
    failed = {each.channels[0] for each in standing if each.sensor or each.withheld_reviews}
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
