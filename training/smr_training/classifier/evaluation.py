"""Scoring a model on runs that it never saw, as they are and as real sensors would show them."""

from dataclasses import dataclass, replace

import numpy as np

from smr_edge.core.frame import Floats
from smr_edge.diagnosis.recognition.classifier import ConditionClassifier
from smr_edge.diagnosis.recognition.features import Mask, Rows
from smr_edge.diagnosis.recognition.recogniser import recognise
from smr_edge.diagnosis.recognition.streams import Answers
from smr_training.classifier.augmentation import with_noise
from smr_training.classifier.runs import UNLABELLED, LabelledRuns

NOISE_SHARE = 0.005
STEADY_FRONT_S = 300.0
_MOST_SWEPT_ROWS = 20_000  # every channel is failed in turn, so large tests are thinned


@dataclass(frozen=True)
class Trial:
    """The answers of one model along some runs. Only labelled rows are scored."""

    data: LabelledRuns
    answers: Answers

    @property
    def scored(self) -> Mask:
        return self.data.labels != UNLABELLED

    @property
    def right(self) -> Mask:
        return self.answers.classes == self.data.labels

    @property
    def accuracy(self) -> float:
        return share(self.right[self.scored])

    @property
    def unknown_share(self) -> float:
        return share(self.answers.unknown[self.scored])

    @property
    def called_fault(self) -> Mask:
        return ~replace(self.data, labels=self.answers.classes).is_healthy

    @property
    def false_fault_share(self) -> float:
        """The share of healthy rows called a fault. NaN if no class is a fault."""
        has_faults = set(self.data.classes) != set(self.data.healthy)
        return share(self.called_fault[self.data.is_healthy]) if has_faults else np.nan

    def confusion(self) -> Rows:
        """Counts of rows, by label (rows) and by the class named (columns)."""
        counts = np.zeros((len(self.data.classes),) * 2, dtype=np.intp)
        np.add.at(counts, (self.data.labels[self.scored], self.answers.classes[self.scored]), 1)
        return counts

    def delays_s(self, label: int) -> Floats:
        """For each change to this class, the time until it is named. Infinite if it never is."""
        delays_s, right = [], self.right
        for rows in self.data.runs:
            labels = self.data.labels[rows]
            for spell in np.split(rows, np.flatnonzero(np.diff(labels)) + 1)[1:]:
                if self.data.labels[spell[0]] == label:
                    named_s = self.data.times_s[spell[right[spell]]]
                    delays_s.append(named_s.min(initial=np.inf) - self.data.times_s[spell[0]])
        return np.array(delays_s)

    def reliability(self) -> tuple[Floats, Floats, Rows]:
        """Mean confidence, share right and number of rows, in each tenth of confidence that has rows."""
        confidence, right = self.answers.confidence[self.scored], self.right[self.scored]
        bins = np.unique(np.minimum(confidence * 10, 9).astype(int), return_inverse=True)[1]
        counts = np.bincount(bins)
        return np.bincount(bins, confidence) / counts, np.bincount(bins, right) / counts, counts

    @property
    def calibration_error(self) -> float:
        """The mean gap between the confidence and the share of rows that were right."""
        stated, observed, counts = self.reliability()
        return float(np.average(np.abs(stated - observed), weights=counts))


def share(flags: Mask) -> float:
    """The share of true flags. NaN if there are none to count."""
    return float(flags.mean()) if len(flags) else np.nan


def try_out(model: ConditionClassifier, data: LabelledRuns) -> Trial:
    """Stream the runs through the model as the box would."""
    return Trial(data, recognise(model, data.values, data.times_s, data.runs))


def noisy(data: LabelledRuns) -> LabelledRuns:
    return replace(data, values=with_noise(data.values, NOISE_SHARE, np.random.default_rng(1)))


def with_steady_front(data: LabelledRuns) -> LabelledRuns:
    """Copies of each run's first row go in front. They are not scored."""
    count = int(np.clip(STEADY_FRONT_S / data.period_s, 1, 3000))
    longer = data.of_runs([np.r_[np.full(count, rows[0]), rows] for rows in data.runs])
    for rows in longer.runs:
        longer.times_s[rows[:count]] -= data.period_s * np.arange(count, 0, -1)
        longer.labels[rows[:count]] = UNLABELLED
    return longer


def started_midway(data: LabelledRuns) -> LabelledRuns:
    """Each run starts at a random row of its last class, with an empty smoother."""
    rng, runs = np.random.default_rng(2), []
    for rows in data.runs:
        labels = data.labels[rows]
        runs.append(rows[rng.choice(np.flatnonzero(labels == labels[labels >= 0][-1])) :])
    return data.of_runs(runs)


def with_failed(data: LabelledRuns, channel: int, stuck: bool) -> LabelledRuns:
    """The channel keeps each run's first value, or is missing throughout."""
    values = data.values.copy()
    for rows in data.runs:
        values[rows, channel] = values[rows[0], channel] if stuck else np.nan
    return replace(data, values=values)


@dataclass(frozen=True)
class Evaluation:
    """A model's trials on the test runs, as recorded and disturbed, and with each channel failed."""

    trials: dict[str, Trial]
    stuck: dict[str, float]  # accuracy, by failed channel
    missing: dict[str, float]

    @property
    def clean(self) -> Trial:
        return self.trials["As recorded"]

    def scores(self) -> dict[str, float]:
        """The figures that go in the manifest."""
        clean, noise, front, midway = self.trials.values()
        scores = {
            "accuracy": clean.accuracy,
            "accuracy_noisy": noise.accuracy,
            "accuracy_steady_front": front.accuracy,
            "accuracy_started_midway": midway.accuracy,
            "accuracy_worst_stuck": min(self.stuck.values()),
            "accuracy_worst_missing": min(self.missing.values()),
            "unknown_share": clean.unknown_share,
            "false_fault_share": clean.false_fault_share,
            "calibration_error": clean.calibration_error,
        }
        return {name: round(score, 5) for name, score in scores.items() if not np.isnan(score)}


def evaluate(model: ConditionClassifier, test: LabelledRuns) -> Evaluation:
    """Try the model on the test runs as recorded, and under each disturbance."""
    variants = {
        "As recorded": test,
        f"Noise of {100 * NOISE_SHARE:g} % of reading": noisy(test),
        f"{STEADY_FRONT_S:g} s of steady rows in front": with_steady_front(test),
        "Started in mid-transient": started_midway(test),
    }
    swept = test.only(test.labels != UNLABELLED, _MOST_SWEPT_ROWS)
    stuck, missing = (_sweep(model, swept, stuck) for stuck in (True, False))
    return Evaluation({name: try_out(model, data) for name, data in variants.items()}, stuck, missing)


def _sweep(model: ConditionClassifier, data: LabelledRuns, stuck: bool) -> dict[str, float]:
    """Accuracy with each channel failed in turn. With few runs, several channels step side by side."""
    accuracies: list[float] = []
    at_once = int(np.clip(200 / len(data.runs), 1, 1 + 500_000 / len(data.labels)))
    for first in range(0, len(data.inputs), at_once):
        channels = range(first, min(first + at_once, len(data.inputs)))
        copies = data.of_runs(list(data.runs) * len(channels))
        values = np.vstack([with_failed(data, channel, stuck).values for channel in channels])
        right = try_out(model, replace(copies, values=values)).right.reshape(len(channels), -1)
        accuracies.extend(right[:, data.labels != UNLABELLED].mean(axis=1).tolist())
    return dict(zip((item.name for item in data.inputs), accuracies, strict=True))
