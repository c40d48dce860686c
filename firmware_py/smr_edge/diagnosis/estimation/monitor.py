"""Follows the learned estimates through time: alarms, blame, virtual values and ageing.

When a test has been over its limit for long enough, the channel that explains most of the error becomes a
*departure*, and is left out of the other channels' estimates. If the rest then agree, one sensor may be to
blame. If they do not, another departure or the misfit follows, and no one sensor can be.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from smr_edge.bundles.bundle import Bundle
from smr_edge.config.alarm_subjects import MISFIT_SOURCE, estimate_source
from smr_edge.core.findings import Anomaly
from smr_edge.core.frame import Floats
from smr_edge.core.state import Saved, Stateful
from smr_edge.core.timer import PeriodTimer
from smr_edge.diagnosis.detection.latches import CLEAR
from smr_edge.diagnosis.estimation.judge import JUDGED_EVERY, PERSISTENCE, SLOW, Judge, Judgement
from smr_edge.diagnosis.estimation.smoothing import (
    BRIEF_SAMPLES,
    FIRST_SAMPLES,
    SETTLED_SAMPLES,
    Smoother,
    features_of,
)

MOST_DEPARTURES = 3
_CHANNELS_NAMED = 3
_RULED_OUT = 25.0  # a channel that explains so many squared deviations less is not the cause
_CLEARING_JUDGEMENTS = 6
_ESTABLISHED_JUDGEMENTS = 120  # blame that has stood for so long outlasts a second fault
_OUTSIDE_JUDGEMENTS = 720  # alarms from before the plant left the known range are dropped after so many
_STRAIN_OF_DOUBT = 3.0  # above this, no estimate is offered
_AGEING_DEAD_BAND = 0.2  # in tolerances
_DAY_S = 86_400.0


@dataclass
class Departure:
    """A channel that has left its estimate. The index after the last channel stands for the misfit."""

    channel: int
    since_s: float
    alone_s: float = 0.0  # how long it has been the only thing that is wrong
    score: float = 1.0
    named: tuple[int, ...] = ()  # the channels whose failure would explain it, the likeliest first
    looks_like_sensor: bool = False
    strained_judgements: int = 0  # for how long on end the other channels have not agreed closely
    blamed: bool = False
    quiet_judgements: int = 0
    lacks_witness: bool = False  # a channel is lost that would tell this sensor from the process


class EstimateMonitor(Stateful):
    """Takes the readings of a bundle's inputs, in its order, with NaN for those that are not good."""

    _timer: Annotated[PeriodTimer, Saved("timer")]
    _smoother: Annotated[Smoother, Saved("smoother")]
    _over: Annotated[Floats, Saved("over")]  # for how many judgements each test has been over its limit
    _outside_judgements: Annotated[int, Saved("outside_judgements")]
    departures: Annotated[list[Departure], Saved("departures")]
    outside: Annotated[bool, Saved("outside")]  # the plant is where no training row was, so nothing is judged
    followed: Annotated[Floats, Saved("followed")]  # the ageing of each channel, in its unit
    estimates: Annotated[Floats, Saved("estimates")]  # NaN where there is none that can be trusted
    residuals: Annotated[Floats, Saved("residuals")]  # NaN where not judged; the last is the misfit's score
    scores: Annotated[Floats, Saved("scores")]
    judged_s: Annotated[float, Saved("judged_s")]

    def __init__(self, bundle: Bundle, cycle_s: float) -> None:
        self.names = bundle.input_names
        self.judge = Judge(bundle)
        self.sources = [*map(estimate_source, self.names), MISFIT_SOURCE]
        self.ageing_bounds = self.judge.settings.ageing_limits * self.judge.tolerances
        self._misfit = len(self.names)
        self._period_s = bundle.manifest.sample_period_s or 1.0
        self._judgement_s = JUDGED_EVERY * self._period_s
        self._timer = PeriodTimer(self._period_s, cycle_s)
        self._smoother = Smoother(len(self.names))
        self._outside_judgements, self.outside = 0, False
        self.departures = []
        self.followed = np.zeros(len(self.names))
        self.judged_s = np.nan
        self._judge_nothing()

    def is_due(self, time_s: float) -> bool:
        """Whether `sample` must be called now. Ask once in each cycle."""
        elapsed_s = self._timer.elapsed_s(time_s)
        if elapsed_s > (BRIEF_SAMPLES + 1) * self._period_s:
            self._smoother.restart()
        return elapsed_s > 0

    def sample(self, time_s: float, values: Floats, may_blame: bool = True) -> bool:
        """Take in one sample, and say whether the results may have changed."""
        smoother = self._smoother
        smoother.update(values)
        if smoother.samples != 1 and smoother.samples % JUDGED_EVERY:
            return False
        self.judged_s = time_s
        lost = [] if smoother.is_whole else smoother.lost.nonzero()[0].tolist()
        if 2 * len(lost) > len(self.names):
            smoother.restart()
        if smoother.samples < FIRST_SAMPLES:
            self._judge_nothing()
        else:
            self._judge(lost, may_blame)
        return True

    def anomalies(self) -> tuple[Anomaly, ...]:
        """An event for each departure."""
        events = []
        for departure in self.departures:
            named = tuple(self.names[channel] for channel in departure.named)
            is_misfit = departure.channel == self._misfit
            events.append(
                Anomaly(
                    self.sources[departure.channel],
                    named[:_CHANNELS_NAMED],
                    departure.since_s,
                    "sensor" if departure.blamed else "process",
                    departure.score,
                    suspects=() if is_misfit else named,
                )
            )
        return tuple(events)

    def _judge_nothing(self) -> None:
        """Standing departures stay, since nothing shows that they have ended."""
        count = len(self.names)
        self._over = np.zeros((len(PERSISTENCE), count + 1))
        self.estimates = np.full(count, np.nan)
        self.residuals, self.scores = np.full(count + 1, np.nan), np.zeros(count + 1)

    def _judge(self, lost: list[int], may_blame: bool) -> None:
        features = features_of(self._smoother.averages)
        features[:, 0] -= self.followed
        self.departures = [each for each in self.departures if each.channel not in lost]
        if self._is_outside(features, lost):
            self._judge_nothing()
            return
        now = self._judgement(features, lost)
        self._over = (self._over + 1) * (now.scores > 1)
        if self._raise_departures(features, lost, now):
            now = self._judgement(features, lost)
        for departure in list(self.departures):
            self._review(departure, features, lost, now)
        if self.departures:
            self._assign_blame(now, lost, may_blame)
        elif now.calm and now.scores[SLOW].max() < CLEAR:
            self._follow_ageing(now, lost)
        self._publish(now, lost)

    def _judgement(self, features: Floats, lost: list[int], trusting: Departure | None = None) -> Judgement:
        """Judge without the lost channels, and without those that have departed, but for `trusting`."""
        departed = [each.channel for each in self.departures if each is not trusting]
        unused = tuple(sorted({*lost, *departed} - {self._misfit}))
        return self.judge.judge(features, unused, self._smoother.samples >= SETTLED_SAMPLES)

    def _is_outside(self, features: Floats, lost: list[int]) -> bool:
        """A plant that was already in alarm as it left the known range may be in an accident. It stays so."""
        values = features.sum(axis=1)
        if lost:
            values[lost] = np.nan
        if not self.judge.is_outside(values):
            self._outside_judgements, self.outside = 0, False
            return False
        self._outside_judgements += 1
        in_alarm = self._over.any() or any(not each.blamed for each in self.departures)
        if not in_alarm or self._outside_judgements > _OUTSIDE_JUDGEMENTS:
            self.outside = True
            self.departures = [each for each in self.departures if each.blamed]
        return self.outside

    def _raise_departures(self, features: Floats, lost: list[int], now: Judgement) -> bool:
        """Add a departure if a test has been over its limit for long enough. Say if a channel was added."""
        if not np.count_nonzero(self._over):
            return False
        due = np.max(self._over >= PERSISTENCE[:, None], axis=0)
        if not due.any():
            return False
        lasted_s = float(self._over[:, due].max()) * self._judgement_s
        standing = [each.channel for each in self.departures]
        departed = len(set(standing) - {self._misfit})
        has_room = departed < MOST_DEPARTURES and len(lost) + departed < len(self.names) - 1
        if (due[self._misfit] or not has_room) and self._misfit not in standing:
            self.departures.append(Departure(self._misfit, self.judged_s - lasted_s))
        if not (has_room and due[: self._misfit].any()):
            return False
        earlier = [each for each in self.departures if each.channel != self._misfit]
        self.departures.append(Departure(int(now.explained.argmax()), self.judged_s - lasted_s, lasted_s))
        self._over[:, : self._misfit] = 0
        for departure in earlier:  # the new channel may explain an earlier departure as well
            if self._judgement(features, lost, trusting=departure).scores.max() < CLEAR:
                self.departures.remove(departure)
        return True

    def _review(self, departure: Departure, features: Floats, lost: list[int], now: Judgement) -> None:
        """Renew a departure's score and suspects, or end it."""
        channel = departure.channel
        if channel == self._misfit:
            judgement, departure.score = now, float(now.scores[SLOW].max())
            named = np.argsort(-now.explained)[:_CHANNELS_NAMED].tolist()
        else:
            judgement = self._judgement(features, lost, trusting=departure)
            # What is wrong without this channel too is not its doing.
            caused = judgement.scores[SLOW] * (now.scores[SLOW] < judgement.scores[SLOW] / 2)
            departure.score = float(caused.max())
            as_likely = judgement.explained > max(judgement.explained[channel] - _RULED_OUT, 0.0)
            rivals = [int(row) for row in np.argsort(-judgement.explained) if as_likely[row]]
            named = [channel, *(row for row in rivals if row != channel)]
        if departure.score > 1 or not departure.named:  # what is left of a fading alarm is no evidence
            departure.named = (channel,) if departure.blamed else tuple(named)
        # The limits are wide while the plant moves, so a low score then shows little.
        departure.quiet_judgements += 1 if judgement.calm else departure.score < CLEAR / 10
        if departure.score > CLEAR:
            departure.quiet_judgements = 0
        if departure.quiet_judgements >= _CLEARING_JUDGEMENTS:
            self.departures.remove(departure)

    def _assign_blame(self, now: Judgement, lost: list[int], may_blame: bool) -> None:
        """Blame a sensor that the others vouch for, once it has been the only thing wrong for long enough."""
        for departure in self.departures:
            channel = departure.channel
            if departure.blamed and departure.alone_s >= _ESTABLISHED_JUDGEMENTS * self._judgement_s:
                continue
            # The limits of a moving plant are too wide to clear the other channels, so the strain decides.
            departure.strained_judgements = departure.strained_judgements + 1 if now.strain > 1 else 0
            is_alone = len(self.departures) == 1 and departure.strained_judgements < PERSISTENCE[SLOW]
            departure.lacks_witness = channel != self._misfit and bool(
                self.judge.witnesses[channel, lost].any()
            )
            if not is_alone or channel == self._misfit or departure.lacks_witness:
                departure.alone_s, departure.looks_like_sensor, departure.blamed = 0.0, False, False
                continue
            departure.alone_s += self._judgement_s
            if now.strain <= 1 and now.vouched[channel] and departure.named == (channel,):
                departure.looks_like_sensor = True
                departure.blamed |= may_blame and bool(departure.alone_s > self.judge.blame_after_s[channel])

    def _follow_ageing(self, now: Judgement, lost: list[int]) -> None:
        tolerances = self.judge.tolerances
        errors = now.errors[:, 0]
        is_followed = abs(errors) > _AGEING_DEAD_BAND * tolerances
        if not np.count_nonzero(is_followed):
            return
        is_followed[lost] = False
        most = self._judgement_s / (self.judge.settings.ageing_days * _DAY_S)
        steps = np.sign(errors) * is_followed * most * tolerances
        self.followed = np.minimum(np.maximum(self.followed + steps, -self.ageing_bounds), self.ageing_bounds)

    def _publish(self, now: Judgement, lost: list[int]) -> None:
        estimated = now.estimated_features
        estimated[:, 0] += self.followed
        self.scores = now.scores[SLOW].copy()
        self.residuals = np.concatenate([now.errors.sum(axis=1), self.scores[self._misfit :]])
        if lost:
            self._smoother.fill_lost(estimated)
            self.residuals[lost] = np.nan
        # The estimates are those of a healthy plant, so they are withdrawn when the process is in doubt.
        in_doubt = now.strain > _STRAIN_OF_DOUBT
        for departure in self.departures:
            channel = departure.channel
            self.scores[channel] = departure.score
            in_doubt |= channel == self._misfit or (now.vouched[channel] and not departure.blamed)
        self.estimates = np.where(now.vouched & ~in_doubt, estimated.sum(axis=1), np.nan)
