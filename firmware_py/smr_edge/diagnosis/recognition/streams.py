"""The filter that turns a classifier's row-by-row answers into a steady one."""

import math
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np

from smr_edge.core.frame import Floats, constant
from smr_edge.core.state import Saved, Stateful
from smr_edge.diagnosis.recognition.classifier import ConditionClassifier
from smr_edge.diagnosis.recognition.features import BRIDGED_PERIODS, LARGEST_READING, Mask, Rows, RunningMeans

MOST_MISSING_SHARE = 0.25  # with more channels gone the condition is held, and flagged unknown
_TYPICAL_SCORE = 0.7  # up to this distance from a class's training rows, a row is typical of that class
_TYPICALITY_POWER = 4  # a row that is twice as far counts for a sixteenth
_SETTLED_CHANCE, _SETTLED_AFTER_S = 1e-9, 30.0
_LEAST_PROBABILITY = constant(1e-3)  # bounds the evidence of a single row, since rows are not independent
_LONGEST_STEP_PERIODS = 1.5  # a longer gap does not count toward a debounce time
_JITTER = 0.1  # of a step: a debounce time that is all but over does not take another step

# One row's class, confidence and `unknown` flag, and then its three cues. See `Answers`.
Answer = tuple[int, float, bool, float, float, float]


class Answers(NamedTuple):
    """What the classifier concludes, with one entry for each row. Classes are given by index."""

    classes: Rows
    confidence: Floats
    unknown: Mask
    cues: Floats  # what the confidence is computed from; the last is the logarithm of the gate's score


class Streams(Stateful):
    """The state of recognition for one or more runs, which advance about one sample period at a step."""

    _smoother: Annotated[RunningMeans, Saved("smoother")]
    _belief: Annotated[Floats, Saved("belief")]  # the chance of each class, given all rows so far
    _shown: Annotated[list[int], Saved("shown")]  # the class that is named, or -1 before the first
    _leader: Annotated[list[int], Saved("leader")]  # the class with the highest belief
    _leading_s: Annotated[list[float], Saved("leading_s")]  # how long it has led
    _unknown: Annotated[list[bool], Saved("unknown")]
    _disputed_s: Annotated[list[float], Saved("disputed_s")]  # how long the gate has disputed `_unknown`

    def __init__(self, model: ConditionClassifier, runs: int) -> None:
        settings, classes, channels = model.settings, len(model.settings.classes), len(model.features.scale)
        self._most_missing = max(int(MOST_MISSING_SHARE * channels), min(1, channels - 1))
        self._model, self._settings = model, settings
        self._score = model.gate.lenient_scores if settings.excuses_one_channel else model.gate.scores
        self._healthy: list[bool] = model.healthy.tolist()
        self._calibration: list[float] = model.calibration.tolist()
        self._smoother = RunningMeans(settings.time_constants_s, model.period_s, runs, channels)
        self._belief = np.full((runs, classes), 1 / classes)
        self._shown, self._leader, self._leading_s = [-1] * runs, [-1] * runs, [0.0] * runs
        self._unknown, self._disputed_s = [False] * runs, [0.0] * runs

    def step(self, values: Floats, steps_s: Floats, turns: Sequence[slice] | None = None) -> Answers:
        """The answers of `classify`, as arrays."""
        table = np.array(self.classify(values, steps_s, turns), float)
        return Answers(table[:, 0].astype(np.intp), table[:, 1], table[:, 2].astype(bool), table[:, 3:])

    def classify(self, values: Floats, steps_s: Floats, turns: Sequence[slice] | None = None) -> list[Answer]:
        """Classify the next row of each of the first `len(values)` runs.

        `values` is (rows, channels), and `steps_s` is the time since each row's predecessor. To take several
        steps in one call, stack their rows and give each step's slice in `turns`. The network then runs once
        for all of them, which makes a long table quick.
        """
        model = self._model
        if self._settings.recipe == "paper":
            return self._row_by_row(values)
        means, missing, ages_s = self._smoothed(values, steps_s, turns)
        # A row with too few readings is sparse, and no evidence. If that lasts it is blind, and unknown.
        sparse = blind = [False] * len(values)
        if np.count_nonzero(ages_s) > self._most_missing:
            sparse = ((ages_s > 0).sum(axis=1) > self._most_missing).tolist()
            blind = (missing.sum(axis=1) > self._most_missing).tolist()
            missing[blind] = False
        deviations = model.features.deviations(means)
        odds = model.network(model.features.for_network(deviations, missing)).astype(float)
        odds += _LEAST_PROBABILITY
        points, row_best = model.features.for_gate(deviations), odds.argmax(axis=1)
        # The gate should score the filter's leader. That is nearly always the row's own best class, so score
        # all rows at once by that, and redo the exceptions below.
        scores = self._score(points, missing, row_best).tolist()
        listed_best, listed_odds, listed_steps_s = row_best.tolist(), odds.tolist(), steps_s.tolist()

        answers = []
        for turn in turns or (slice(0, len(values)),):
            evidence, best = odds[turn], listed_best[turn]
            if best != self._shown[: len(best)]:
                evidence = self._discounted(evidence, row_best[turn], points[turn], missing[turn])
            belief = self._update_belief(evidence, sparse[turn])
            leaders = belief.argmax(axis=1)
            if leaders.tolist() != best:
                others = np.flatnonzero(leaders != best)
                rows = turn.start + others
                redone = self._score(points[rows], missing[rows], leaders[others])
                for row, score in zip(rows.tolist(), redone.tolist(), strict=True):
                    scores[row] = score
            for run, chances in enumerate(belief.tolist()):
                row = turn.start + run
                longest_s = 0.0 if sparse[row] else _LONGEST_STEP_PERIODS * model.period_s
                counted_s = min(listed_steps_s[row], longest_s)
                shown = self._debounce_class(run, leaders.item(run), chances, listed_odds[row], counted_s)
                unknown = self._debounce_unknown(run, scores[row] > 1, counted_s)
                answers.append(
                    self._answer(shown, unknown, blind[row], chances, listed_odds[row], scores[row])
                )
        return answers

    def decisive_channels(self, values: Floats) -> Mask | None:
        """For the first run's latest row, the channels without any one of which the network sees no fault.

        None if it sees no fault even with all of them, as when a named fault lingers.
        """
        model = self._model
        left_out = np.eye(len(values) + 1, len(values), -1, bool)  # the first row leaves out nothing
        if model.settings.recipe == "paper":
            classes = np.array([answer[0] for answer in self._row_by_row(np.where(left_out, np.nan, values))])
        else:
            deviations = model.features.deviations(self._smoother.means[:1]).repeat(len(left_out), axis=0)
            missing = left_out | (self._smoother.ages_s[0] > BRIDGED_PERIODS * model.period_s)
            classes = model.network(model.features.for_network(deviations, missing)).argmax(axis=1)
        healthy = model.healthy[classes]
        return None if healthy[0] else healthy[1:]

    def _smoothed(
        self, values: Floats, steps_s: Floats, turns: Sequence[slice] | None
    ) -> tuple[Floats, Mask, Floats]:
        """The means, the channels that are missing from them, and the time since each channel was read."""
        smoother = self._smoother
        if turns is None:
            means, missing = smoother.step(values, steps_s)
            return means, missing, smoother.ages_s[: len(values)]
        means, missing = np.empty((len(values), *smoother.means.shape[1:])), np.empty(values.shape, bool)
        ages_s = np.empty(values.shape)
        for turn in turns:
            means[turn], missing[turn], ages_s[turn] = self._smoothed(values[turn], steps_s[turn], None)
        return means, missing, ages_s

    def _discounted(self, odds: Floats, row_best: Rows, points: Floats, missing: Mask) -> Floats:
        """Weaken the evidence of rows whose best class is another fault than the one that is named.

        Faults look more alike after a trip than at their onset, so a named one is hard to replace. Such a
        row counts only as far as it is typical of its own best class. Once the named fault is settled the row
        does not count at all, unless that fault has stopped fitting or training showed such a sequence.
        """
        model, named = self._model, np.array(self._shown[: len(odds)])
        both_faults = (named >= 0) & ~model.healthy[named] & ~model.healthy[row_best]
        rows = np.flatnonzero(both_faults & (row_best != named))
        if not len(rows):
            return odds
        named, row_best = named[rows], row_best[rows]
        scores = model.gate.scores(points[rows], missing[rows], row_best)
        chance = np.maximum(self._belief[rows, row_best], model.transitions[named, row_best])
        unlikely = chance < _SETTLED_CHANCE
        has_led = [self._leading_s[run] >= _SETTLED_AFTER_S and not self._unknown[run] for run in rows]
        settled = unlikely & np.array(has_led)
        typicality = _TYPICAL_SCORE / np.maximum(scores, _TYPICAL_SCORE)  # 1 for a typical row, then falling
        weights = np.where(settled, 0.0, typicality**_TYPICALITY_POWER)
        discounted = odds.copy()
        discounted[rows] **= weights[:, None]  # to the power of 0, every class is as likely as any other
        return discounted

    def _update_belief(self, odds: Floats, sparse: list[bool]) -> Floats:
        """The forward step of a hidden Markov model whose states are the classes."""
        belief = self._belief[: len(odds)]
        updated = belief.dot(self._model.transitions) * odds
        if any(sparse):
            updated[sparse] = belief[sparse]
        return np.divide(updated, np.add.reduce(updated, axis=1, keepdims=True), out=belief)

    def _debounce_class(
        self, run: int, leader: int, belief: list[float], odds: list[float], counted_s: float
    ) -> int:
        """The class to report. It changes once another class has led for its debounce time."""
        settings = self._settings
        leading_s = counted_s + (self._leading_s[run] if leader == self._leader[run] else 0.0)
        if leader != self._shown[run]:
            is_fault = not self._healthy[leader]
            if is_fault and odds[leader] < settings.fault_certainty:
                leading_s = 0.0
            debounce_s = settings.fault_debounce_s if is_fault else settings.healthy_debounce_s
            if leading_s > debounce_s - _JITTER * counted_s:
                self._shown[run] = leader
        self._leader[run], self._leading_s[run] = leader, leading_s
        if self._shown[run] >= 0:
            return self._shown[run]
        # Until anything has lasted, say the likeliest healthy class: one sample must not name a fault.
        return int((belief * self._model.healthy).argmax())

    def _debounce_unknown(self, run: int, unfamiliar: bool, counted_s: float) -> bool:
        """The `unknown` flag. It changes once the gate has disagreed with it for the debounce time."""
        disputed_s = 0.0
        if unfamiliar != self._unknown[run]:
            disputed_s = self._disputed_s[run] + counted_s
            if disputed_s > self._settings.unknown_debounce_s - _JITTER * counted_s:
                self._unknown[run], disputed_s = unfamiliar, 0.0
        self._disputed_s[run] = disputed_s
        return self._unknown[run]

    def _answer(
        self, shown: int, unknown: bool, blind: bool, belief: list[float], odds: list[float], score: float
    ) -> Answer:
        """One row's answer. Its confidence comes from the row's odds, the filter's, and the gate's score."""
        row_cue = math.log(odds[shown] / (sum(odds) - odds[shown]))
        filter_cue = math.log((belief[shown] + 1e-9) / (1 - belief[shown] + 1e-9))
        gate_cue = math.log(score + 1e-3)
        row_weight, filter_weight, gate_weight, intercept = self._calibration
        logit = row_weight * row_cue + filter_weight * filter_cue + gate_weight * gate_cue + intercept
        confidence = 0.5 + 0.5 * math.tanh(0.5 * logit)  # the logistic function, without overflow
        return shown, 0.0 if blind else confidence, unknown or blind, row_cue, filter_cue, gate_cue

    def _row_by_row(self, values: Floats) -> list[Answer]:
        """Classify by the paper's recipe, without filter or gate. A missing channel reads as its mean."""
        standard = np.where(np.abs(values) < LARGEST_READING, self._model.features.deviations(values), 0)
        outputs = self._model.network(standard.astype(np.float32))
        confidence = outputs.max(axis=1).clip(0, 1).astype(np.float64)
        blind = np.asarray(np.isnan(values).all(axis=1))
        rows = zip(
            outputs.argmax(axis=1).tolist(), (confidence * ~blind).tolist(), blind.tolist(), strict=True
        )
        return [(*row, 0.0, 0.0, 0.0) for row in rows]
