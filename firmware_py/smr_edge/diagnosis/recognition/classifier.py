"""A classifier bundle, unpacked, and the filter that turns its row-by-row answers into a steady one."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, ValidationError

from smr_edge.bundles.bundle import Bundle
from smr_edge.bundles.network import Network
from smr_edge.config.schema import Schema, first_problem
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.core.state import Saved, Stateful
from smr_edge.diagnosis.recognition.familiarity import FamiliarityGate
from smr_edge.diagnosis.recognition.features import (
    BRIDGED_PERIODS,
    LARGEST_READING,
    FeatureMap,
    Mask,
    Rows,
    RunningMeans,
)

MOST_MISSING_SHARE = 0.25  # with more channels gone the condition is held, and flagged unknown
_TYPICAL_SCORE = 0.7  # up to this distance from a class's training rows, a row is typical of that class
_TYPICALITY_POWER = 4  # a row that is twice as far counts for a sixteenth
_SETTLED_CHANCE, _SETTLED_AFTER_S = 1e-9, 30.0
_LEAST_PROBABILITY = 1e-3  # bounds the evidence of a single row, since rows are not independent


class ClassifierSettings(Schema):
    """The settings in a classifier bundle's manifest."""

    version: Literal[1] = 1
    recipe: Literal["default", "paper"] = "default"
    classes: tuple[str, ...] = Field(min_length=2)
    healthy: tuple[str, ...] = Field(min_length=1)  # the classes that are no fault
    time_constants_s: tuple[PositiveFloat, PositiveFloat, PositiveFloat, PositiveFloat]
    healthy_debounce_s: float = 2.0
    fault_debounce_s: float = 4.0
    fault_certainty: float = 0.0  # the network must give a fault this chance all through its debounce
    unknown_debounce_s: float = 5.0
    excuses_one_channel: bool = False  # one odd channel alone is a sensor's fault, not an unknown condition
    training: dict[str, Any] = {}  # the recipe, which retraining reuses


class Answers(NamedTuple):
    """What the classifier concludes, with one entry for each row. Classes are given by index."""

    classes: Rows
    confidence: Floats
    unknown: Mask
    cues: Floats  # what the confidence is computed from; the last is the logarithm of the gate's score


@dataclass(frozen=True)
class ConditionClassifier:
    """A trained classifier: its features, network, familiarity gate and filter. It has no state."""

    settings: ClassifierSettings
    period_s: float
    onnx: bytes
    features: FeatureMap
    gate: FamiliarityGate
    transitions: Floats  # the chance, in one period, of going from the row's class to the column's
    calibration: Floats  # logistic weights of the cues, then the intercept

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        """Unpack a bundle. Raise an InputError if it is not a complete classifier."""
        manifest, arrays = bundle.manifest, bundle.arrays
        if manifest.kind != "classifier":
            raise InputError(f"{bundle.source}: its kind is {manifest.kind}, where classifier is needed")
        try:
            return cls(
                ClassifierSettings.model_validate(manifest.settings),
                manifest.sample_period_s or 1.0,
                bundle.networks["network"],
                FeatureMap(*(arrays[field.name] for field in fields(FeatureMap))),
                FamiliarityGate(*(arrays[field.name] for field in fields(FamiliarityGate))),
                arrays["transitions"],
                arrays["calibration"],
            )
        except ValidationError as error:
            raise InputError(f"{bundle.source}: manifest, settings.{first_problem(error)}") from None
        except KeyError as error:
            raise InputError(f"{bundle.source}: not a whole classifier: {error} is missing") from None

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The arrays to save in a bundle, under the names that `of` reads."""
        parts = (self.features, self.gate)
        named = {field.name: getattr(part, field.name) for part in parts for field in fields(part)}
        return named | {"transitions": self.transitions, "calibration": self.calibration}

    @cached_property
    def network(self) -> Network:
        return Network(self.onnx)

    @cached_property
    def healthy(self) -> Mask:
        """For each class, whether it is healthy and not a fault."""
        return np.isin(self.settings.classes, self.settings.healthy)


class Streams(Stateful):
    """The state of recognition for one or more runs, which advance about one sample period at a step."""

    _smoother: Annotated[RunningMeans, Saved("smoother")]
    _belief: Annotated[Floats, Saved("belief")]  # the chance of each class, given all rows so far
    _shown: Annotated[Rows, Saved("shown")]  # the class that is named, or -1 before the first
    _leader: Annotated[Rows, Saved("leader")]  # the class with the highest belief
    _leading_s: Annotated[Floats, Saved("leading_s")]  # how long it has led
    _unknown: Annotated[Mask, Saved("unknown")]
    _disputed_s: Annotated[Floats, Saved("disputed_s")]  # how long the gate has disagreed with `_unknown`

    def __init__(self, model: ConditionClassifier, runs: int) -> None:
        settings, classes, channels = model.settings, len(model.settings.classes), len(model.features.scale)
        self._most_missing = max(MOST_MISSING_SHARE * channels, min(1, channels - 1))
        self._model = model
        self._score = model.gate.lenient_scores if settings.excuses_one_channel else model.gate.scores
        self._debounces_s = np.where(model.healthy, settings.healthy_debounce_s, settings.fault_debounce_s)
        self._smoother = RunningMeans(settings.time_constants_s, model.period_s, runs, channels)
        self._belief = np.full((runs, classes), 1 / classes)
        self._shown = np.full(runs, -1)
        self._leader = np.full(runs, -1)
        self._leading_s = np.zeros(runs)
        self._unknown = np.zeros(runs, dtype=bool)
        self._disputed_s = np.zeros(runs)

    def step(self, values: Floats, steps_s: Floats, turns: Sequence[slice] = (slice(None),)) -> Answers:
        """Classify the next row of each of the first `len(values)` runs.

        `values` is (rows, channels), and `steps_s` is the time since each row's predecessor. To take several
        steps in one call, stack their rows and give each step's slice in `turns`. The network then runs once
        for all of them, which makes a long table quick.
        """
        model, each = self._model, np.arange(len(values))
        if model.settings.recipe == "paper":
            return self._row_by_row(values)
        means, missing, sparse = self._smoothed(values, steps_s, turns)
        blind = missing.sum(axis=1) > self._most_missing
        missing[blind] = False
        deviations = model.features.deviations(means)
        odds = model.network(model.features.for_network(deviations, missing)) + np.float64(_LEAST_PROBABILITY)
        points, row_best = model.features.for_gate(deviations), odds.argmax(axis=1)
        # The gate should score the filter's leader. That is nearly always the row's own best class, so score
        # all rows at once by that, and redo the exceptions below.
        scores = self._score(points, missing, row_best)
        doubtful = ~model.healthy & (odds < model.settings.fault_certainty)
        # Gaps, and rows with too few readings, do not count toward a debounce time.
        counted_s = np.minimum(steps_s, 1.5 * model.period_s) * ~sparse

        beliefs, shown, unknown = np.empty_like(odds), np.empty_like(row_best), np.empty_like(blind)
        for turn in turns:
            evidence = self._discounted(odds[turn], row_best[turn], points[turn], missing[turn])
            beliefs[turn] = belief = self._update_belief(evidence, sparse[turn])
            leader = belief.argmax(axis=1)
            if np.count_nonzero(other := leader != row_best[turn]):
                scores[turn][other] = self._score(points[turn][other], missing[turn][other], leader[other])
            shown[turn] = self._debounce_class(belief, leader, doubtful[turn], counted_s[turn])
            unknown[turn] = self._debounce_unknown(scores[turn] > 1, counted_s[turn])

        now, so_far = odds[each, shown], beliefs[each, shown]
        row_odds = now / (odds.sum(axis=1) - now)
        filtered_odds = (so_far + 1e-9) / (1 - so_far + 1e-9)
        cues = np.log([row_odds, filtered_odds, scores + 1e-3]).T
        logit = cues @ model.calibration[:-1] + model.calibration[-1]
        confidence = 0.5 + 0.5 * np.tanh(0.5 * logit)  # the logistic function, without overflow
        return Answers(shown, confidence * ~blind, unknown | blind, cues)

    def decisive_channels(self, values: Floats) -> Mask | None:
        """For the first run's latest row, the channels without any one of which the network sees no fault.

        None if it sees no fault even with all of them, as when a named fault lingers.
        """
        model = self._model
        left_out = np.eye(len(values) + 1, len(values), -1, bool)  # the first row leaves out nothing
        if model.settings.recipe == "paper":
            classes = self._row_by_row(np.where(left_out, np.nan, values)).classes
        else:
            deviations = model.features.deviations(self._smoother.means[:1]).repeat(len(left_out), axis=0)
            missing = left_out | (self._smoother.ages_s[0] > BRIDGED_PERIODS * model.period_s)
            classes = model.network(model.features.for_network(deviations, missing)).argmax(axis=1)
        healthy = model.healthy[classes]
        return None if healthy[0] else healthy[1:]

    def _smoothed(self, values: Floats, steps_s: Floats, turns: Sequence[slice]) -> tuple[Floats, Mask, Mask]:
        """The means, the channels that are missing from them, and the rows that have too few readings."""
        smoother = self._smoother
        means, missing = np.empty((len(values), *smoother.means.shape[1:])), np.empty(values.shape, bool)
        ages_s = np.empty(values.shape)
        for turn in turns:
            rows = values[turn]
            means[turn], missing[turn] = smoother.step(rows, steps_s[turn])
            ages_s[turn] = smoother.ages_s[: len(rows)]
        # A scan with too few readings is no evidence. If that lasts, the answer is unknown.
        return means, missing, (ages_s > 0).sum(axis=1) > self._most_missing

    def _discounted(self, odds: Floats, row_best: Rows, points: Floats, missing: Mask) -> Floats:
        """Weaken the evidence of rows whose best class is another fault than the one that is named.

        Faults look more alike after a trip than at their onset, so a named one is hard to replace. Such a
        row counts only as far as it is typical of its own best class. Once the named fault is settled the row
        does not count at all, unless that fault has stopped fitting or training showed such a sequence.
        """
        model, named = self._model, self._shown[: len(odds)]
        if not np.count_nonzero(row_best != named):
            return odds
        both_faults = (named >= 0) & ~model.healthy[named] & ~model.healthy[row_best]
        rows = np.flatnonzero(both_faults & (row_best != named))
        if not len(rows):
            return odds
        named, row_best = named[rows], row_best[rows]
        scores = model.gate.scores(points[rows], missing[rows], row_best)
        chance = np.maximum(self._belief[rows, row_best], model.transitions[named, row_best])
        unlikely = chance < _SETTLED_CHANCE
        settled = unlikely & (self._leading_s[rows] >= _SETTLED_AFTER_S) & ~self._unknown[rows]
        typicality = _TYPICAL_SCORE / np.maximum(scores, _TYPICAL_SCORE)  # 1 for a typical row, then falling
        weights = np.where(settled, 0.0, typicality**_TYPICALITY_POWER)
        discounted = odds.copy()
        discounted[rows] **= weights[:, None]  # to the power of 0, every class is as likely as any other
        return discounted

    def _update_belief(self, odds: Floats, sparse: Mask) -> Floats:
        """The forward step of a hidden Markov model whose states are the classes."""
        belief = self._belief[: len(odds)]
        updated = belief @ self._model.transitions * odds
        np.divide(updated, updated.sum(axis=1, keepdims=True), out=belief, where=~sparse[:, None])
        return belief

    def _debounce_class(self, belief: Floats, leader: Rows, doubtful: Mask, counted_s: Floats) -> Rows:
        """The class to report. It changes once another class has led for its debounce time."""
        runs = len(belief)
        shown, leading_s = self._shown[:runs], self._leading_s[:runs]
        leading_s *= leader == self._leader[:runs]
        leading_s += counted_s
        self._leader[:runs] = leader
        if not np.count_nonzero(challenged := leader != shown):
            return shown
        leading_s[challenged & doubtful[np.arange(runs), leader]] = 0
        np.copyto(shown, leader, where=leading_s > self._debounces_s[leader] - 0.1 * counted_s)
        # Until anything has lasted, say the likeliest healthy class: one sample must not name a fault.
        return np.where(shown < 0, (belief * self._model.healthy).argmax(axis=1), shown)

    def _debounce_unknown(self, unfamiliar: Mask, counted_s: Floats) -> Mask:
        """The `unknown` flag. It changes once the gate has disagreed with it for the debounce time."""
        unknown, disputed_s = self._unknown[: len(counted_s)], self._disputed_s[: len(counted_s)]
        if not np.count_nonzero(disputed := unfamiliar != unknown):
            disputed_s.fill(0)
            return unknown
        disputed_s += counted_s
        disputed_s *= disputed
        flipped = disputed_s > self._model.settings.unknown_debounce_s - 0.1 * counted_s
        unknown ^= flipped
        disputed_s[flipped] = 0
        return unknown

    def _row_by_row(self, values: Floats) -> Answers:
        """Classify by the paper's recipe, without filter or gate. A missing channel reads as its mean."""
        standard = np.where(np.abs(values) < LARGEST_READING, self._model.features.deviations(values), 0)
        outputs = self._model.network(standard.astype(np.float32))
        confidence = outputs.max(axis=1).clip(0, 1).astype(np.float64)
        blind = np.asarray(np.isnan(values).all(axis=1))
        return Answers(outputs.argmax(axis=1), confidence * ~blind, blind, np.zeros((len(values), 3)))
