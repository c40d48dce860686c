"""A candidate from recorded history, judged against the model that it would replace."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from smr_edge.bundles.bundle import Bundle
from smr_edge.core.errors import InputError
from smr_edge.diagnosis.recognition.classifier import ClassifierSettings, ConditionClassifier
from smr_edge.diagnosis.recognition.features import Mask, Rows, Singles
from smr_training.classifier.augmentation import Examples, balanced_rows, joined, smoothed_examples
from smr_training.classifier.clusters import fit_gate, merged, pruned
from smr_training.classifier.evaluation import Trial, share, try_out
from smr_training.classifier.network import fit_network, layers_of
from smr_training.classifier.recipe import Recipe
from smr_training.classifier.report import percent
from smr_training.classifier.runs import LEAST_CLASS_ROWS, LabelledRuns
from smr_training.classifier.stored_examples import (
    TRAINING_ROWS,
    TRAINING_SET,
    VALIDATION_ROWS,
    VALIDATION_SET,
    draw_evenly,
    pack,
    unpack,
)
from smr_training.classifier.training import (
    epoch_rows,
    fit_transitions,
    make_bundle,
    network_rows,
    with_scores,
)
from smr_training.report import Grid

LATER_SHARE = 0.3
_EPOCHS, _ROWS_PER_EPOCH = 10, 10_000
_LEAD_TIME_CONSTANTS = 10  # rows that lie further before a judged one have no bearing on its answer
_TOLERATED_ERRORS = 0.05
_CLEAR_PROBABILITY = 0.99


class Check(NamedTuple):
    """One comparison of the candidate with the current model, on the same rows."""

    name: str
    rows: int
    current: float  # a share of the rows; more is better
    candidate: float
    tolerance: float

    @property
    def failed(self) -> bool:
        return self.candidate < self.current - self.tolerance - 1e-9


class Retraining(NamedTuple):
    """The candidate, and the checks that decide whether it may replace the current model."""

    candidate: Bundle
    checks: list[Check]
    tuned: bool  # the network changed, and not just the gate

    @property
    def regressions(self) -> list[Check]:
        return [check for check in self.checks if check.failed]

    @property
    def changes(self) -> str:
        return f"The candidate has a wider gate, and {'a tuned' if self.tuned else 'the same'} network."

    def grid(self) -> Grid:
        """The checks as a table for the terminal and the report."""
        rows = []
        for check in self.checks:
            verdict = "worse" if check.failed else ""
            rows.append([check.name, check.rows, percent(check.current), percent(check.candidate), verdict])
        return Grid(["Check", "Rows", "Current", "Candidate", ""], rows)


def retrain(current: Bundle, history: LabelledRuns, seed: int = 0) -> Retraining:
    """Adapt the model to the history's early rows. Check it on the later ones and on its stored examples."""
    old = ConditionClassifier.of(current)
    trained_on, held_out = (
        unpack(name, current.arrays, old.features, current.source) for name in (TRAINING_SET, VALIDATION_SET)
    )
    recipe = replace(Recipe(**old.settings.training), seed=seed)
    rng = np.random.default_rng(seed)
    later = _later_rows(history, len(old.settings.classes))
    early = history.only((history.labels >= 0) & ~later)
    late = history.only(later).near_labels(_LEAD_TIME_CONSTANTS * max(old.settings.time_constants_s))

    def examples(data: LabelledRuns, rows: Rows) -> Examples:
        return smoothed_examples(data, rows, old.settings.time_constants_s, recipe, rng)

    recent = examples(early, balanced_rows(early, epoch_rows(early, recipe), rng))
    new = _with_new_clusters(old, early, recent, recipe)
    before = try_out(old, late)
    # Tuning on one plant's history risks false alarms elsewhere, so it needs a reason.
    often_wrong = share(_likeliest_classes(old, recent) != recent.labels) > _TOLERATED_ERRORS
    misses_faults = share(before.right[before.scored & ~late.is_healthy]) < 0.5
    has_new_class = early.classes != old.settings.classes
    if often_wrong or misses_faults or before.false_fault_share > 0 or has_new_class:
        tuned = _tuned(old, new.settings, recent, trained_on, recipe, rng)
        new = replace(new, onnx=tuned, layers=layers_of(tuned))
    checks = _on_later_rows(before, try_out(new, late)) + _on_earlier_examples(old, new, trained_on, held_out)

    newest = recent.at(draw_evenly(recent.labels, TRAINING_ROWS // 6, rng))
    latest = examples(late, draw_evenly(late.labels, VALIDATION_ROWS // 6, rng))
    kept = pack(TRAINING_SET, _kept(trained_on, newest, new), old.features)
    kept |= pack(VALIDATION_SET, _kept(held_out, latest, new), old.features)
    scores = {"retrained_from": current.digest} | {check.name: round(check.candidate, 5) for check in checks}
    return Retraining(
        with_scores(make_bundle(new, history, recipe, kept), scores), checks, new.onnx != old.onnx
    )


def _later_rows(history: LabelledRuns, known: int) -> Mask:
    """The last labelled rows. A class that shows only then gives its own first rows to training."""
    labelled = np.flatnonzero(history.labels >= 0)
    counts = np.bincount(history.labels[labelled], minlength=len(history.classes))
    if len(labelled) < 10 * LEAST_CLASS_ROWS:
        raise InputError(
            f"{history.source}: has {len(labelled)} labelled rows; {10 * LEAST_CLASS_ROWS} are needed"
        )
    later = np.zeros(len(history.labels), dtype=bool)
    later[labelled[round((1 - LATER_SHARE) * len(labelled)) :]] = True
    for label in range(known, len(history.classes)):
        if counts[label] < LEAST_CLASS_ROWS:
            name = history.classes[label]
            raise InputError(
                f"{history.source}: {name!r} has {counts[label]} rows; it needs {LEAST_CLASS_ROWS}"
            )
        rows = np.flatnonzero(history.labels == label)
        later[rows] = np.arange(len(rows)) >= (1 - LATER_SHARE) * len(rows)
    return later


def _tuned(
    old: ConditionClassifier,
    settings: ClassifierSettings,
    recent: Examples,
    trained_on: Examples,
    recipe: Recipe,
    rng: np.random.Generator,
) -> bytes:
    """The network as ONNX, trained further on recent rows mixed with its stored examples."""
    # A borderline example, repeated this often, would teach false alarms.
    clear = (
        _probabilities(old, trained_on)[np.arange(len(trained_on.labels)), trained_on.labels]
        > _CLEAR_PROBABILITY
    )
    first_of_each_class = np.unique(trained_on.labels, return_index=True)[1]
    has_no_clear_example = np.bincount(trained_on.labels, clear) == 0
    clear[first_of_each_class] |= has_no_clear_example
    trained_on, count = trained_on.at(clear), _ROWS_PER_EPOCH // 5

    def draw() -> tuple[Singles, Rows]:
        parts = [
            recent.at(np.unique(recent.labels, return_index=True)[1]),
            recent.at(rng.integers(len(recent.labels), size=3 * count)),
            trained_on.at(np.resize(np.arange(len(trained_on.labels)), max(count, len(trained_on.labels)))),
            _faults_with_drift(old, trained_on, recent, count, rng),
        ]
        return network_rows(old.features, settings, joined(parts), recipe, rng)

    return fit_network(draw, replace(recipe, epochs=_EPOCHS), start=old.onnx)


def _with_new_clusters(
    old: ConditionClassifier, early: LabelledRuns, recent: Examples, recipe: Recipe
) -> ConditionClassifier:
    """The model with a gate that also takes the recent rows as familiar, and with any new classes."""
    known = len(old.settings.classes)
    gate = fit_gate(old.features, recent, recipe)
    points = old.features.for_gate(old.features.deviations(recent.means))
    level = np.quantile(gate.scores(points, recent.missing, recent.labels), 1 - recipe.unknown_share)
    gate = replace(gate, radii=gate.radii * max(level, 1) * recipe.gate_margin)
    transitions = fit_transitions(early)
    transitions[:known, :known] = old.transitions
    return replace(
        old,
        settings=old.settings.model_copy(update={"classes": early.classes}),
        gate=pruned(merged([old.gate, gate]), recipe.clusters_per_class, 2 * recipe.clusters_per_class),
        transitions=transitions,
    )


def _faults_with_drift(
    old: ConditionClassifier, trained_on: Examples, recent: Examples, count: int, rng: np.random.Generator
) -> Examples:
    """Earlier faults with the plant's drift added. Without them, drift would come to mean healthy."""
    healthy = np.flatnonzero(old.healthy)
    before, faults = (
        trained_on.at(np.isin(trained_on.labels, healthy)),
        trained_on.at(~np.isin(trained_on.labels, healthy)),
    )
    now = recent.at(np.isin(recent.labels, healthy))
    if not len(now.labels) or not len(faults.labels):
        return trained_on
    now = now.at(rng.integers(len(now.labels), size=count))
    levels = [np.where(part.missing, old.features.reference, part.means[:, 2]) for part in (now, before)]
    nearest = pairwise_distances_argmin(*(level / old.features.scale for level in levels), metric="l1")
    drifts = (levels[0] - levels[1][nearest]) * ~now.missing
    faults = faults.at(rng.integers(len(faults.labels), size=count))
    return faults._replace(means=faults.means + drifts[:, None])


def _probabilities(model: ConditionClassifier, examples: Examples) -> Singles:
    features = model.features.for_network(model.features.deviations(examples.means), examples.missing)
    return model.network(features)


def _likeliest_classes(model: ConditionClassifier, examples: Examples) -> Rows:
    return _probabilities(model, examples).argmax(axis=1)


def _on_later_rows(*trials: Trial) -> list[Check]:
    """Compare two trials on the same rows: the current model's, then the candidate's."""
    scored, healthy = trials[0].scored, trials[0].data.is_healthy
    measures = [
        ("Later rows: named rightly", scored, [trial.right for trial in trials], 0.005),
        ("Later rows: not flagged unknown", scored, [~trial.answers.unknown for trial in trials], 0.005),
        ("Later healthy rows: not called a fault", healthy, [~trial.called_fault for trial in trials], 0.0),
        ("Later fault rows: named rightly", scored & ~healthy, [trial.right for trial in trials], 0.01),
    ]
    return [
        Check(name, int(rows.sum()), share(before[rows]), share(after[rows]), tolerance)
        for name, rows, (before, after), tolerance in measures
        if rows.any()
    ]


def _on_earlier_examples(
    old: ConditionClassifier, new: ConditionClassifier, trained_on: Examples, held_out: Examples
) -> list[Check]:
    """Check that the candidate still names the examples that the current model stores."""

    def check(name: str, examples: Examples, tolerance: float) -> Check:
        before, after = (
            share(_likeliest_classes(model, examples) == examples.labels) for model in (old, new)
        )
        return Check(name, len(examples.labels), before, after, tolerance)

    every, faults = joined([trained_on, held_out]), np.flatnonzero(~old.healthy)
    is_fault = np.isin(held_out.labels, faults)
    groups = {"faults": held_out.at(is_fault), "healthy rows": held_out.at(~is_fault)}
    checks = [
        check(f"Earlier {name}, never trained on", part, 0.02)
        for name, part in groups.items()
        if len(part.labels)
    ]
    return checks + [
        check(f"Earlier {old.settings.classes[label]}", every.at(every.labels == label), 0.05)
        for label in faults
    ]


def _kept(earlier: Examples, added: Examples, model: ConditionClassifier) -> Examples:
    """Every fault example stays. Of each healthy class, the oldest and the newest do."""
    every = joined([earlier, added])
    kept = ~model.healthy[every.labels]
    for label in np.flatnonzero(model.healthy):
        rows = np.flatnonzero(every.labels == label)
        kept[rows[:100]] = kept[rows[-200:]] = True
    return every.at(kept)
