"""The default method, from labelled runs to a bundle."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from smr_edge.bundles.bundle import Bundle, Manifest
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.diagnosis.recognition.classifier import ClassifierSettings, ConditionClassifier
from smr_edge.diagnosis.recognition.features import FeatureMap, Mask, Rows, Singles
from smr_edge.diagnosis.recognition.recogniser import recognise
from smr_edge.diagnosis.recognition.streams import Answers
from smr_training.classifier.augmentation import (
    Examples,
    balanced_rows,
    joined,
    smoothed_examples,
    with_dropouts,
    with_false_readings,
    with_noise,
    with_other_severities,
    with_swapped_slow_means,
)
from smr_training.classifier.clusters import fit_gate
from smr_training.classifier.network import fit_network, inverse_root, layers_of
from smr_training.classifier.recipe import Recipe
from smr_training.classifier.runs import LabelledRuns, Split
from smr_training.classifier.stored_examples import (
    TRAINING_ROWS,
    TRAINING_SET,
    VALIDATION_ROWS,
    VALIDATION_SET,
    draw_evenly,
    pack,
)

_LEAST_ROWS_PER_EPOCH = 3_000
_MOST_JUDGED_ROWS = 150_000
_MOST_STREAMED_ROWS = 300_000  # in one epoch, so that a large table costs no more
_MOST_SCATTER_ROWS = 15_000
_GATE_COPIES = 3
_ENOUGH_EPISODES = 6
_CERTAINTY_WITH_FEW_EPISODES, _GATE_MARGIN_WITH_FEW_EPISODES = 0.98, 2.0
_SMALL_TABLE_ROWS = 2_000
# Chances of a change of class that training never showed. A fault takes ten rows of evidence to end.
_UNSEEN_FROM_HEALTHY, _UNSEEN_FROM_FAULT = 1e-6, 1e-30
_BETWEEN_HEALTHY = 0.03  # a wrong change of this kind costs little, so it need not wait


def train(data: LabelledRuns, split: Split, recipe: Recipe) -> Bundle:
    """Fit the features, network, gate and filter on the training rows, and calibrate on validation rows."""
    rng = np.random.default_rng(recipe.seed)
    training, validation = data.only(split.training), data.only(split.validation)
    has_few_episodes = np.median(training.episodes()) < _ENOUGH_EPISODES
    if has_few_episodes:
        # The table lacks most manoeuvres. They must not be named a fault, and should seldom be `unknown`.
        recipe = replace(
            recipe,
            fault_certainty=max(recipe.fault_certainty, _CERTAINTY_WITH_FEW_EPISODES),
            gate_margin=max(recipe.gate_margin, _GATE_MARGIN_WITH_FEW_EPISODES),
        )
    settings = recipe.settings_for(training)
    features = fit_features(training, recipe.noise_share)
    count = epoch_rows(training, recipe)

    def examples(runs: LabelledRuns, rows: Rows, failing: bool = False) -> Examples:
        return smoothed_examples(runs, rows, settings.time_constants_s, recipe, rng, failing)

    def balanced(failing: bool = False) -> Examples:
        runs = training.sample(_MOST_STREAMED_ROWS, rng)
        return examples(runs, balanced_rows(runs, count, rng), failing)

    def draw() -> tuple[Singles, Rows]:
        drawn = balanced(failing=True)
        # With few episodes, the slow means would tell the network when a row was taken, and so its class.
        if has_few_episodes:
            drawn = with_swapped_slow_means(drawn, rng)
        return network_rows(features, settings, drawn, recipe, rng)

    familiar = joined([balanced() for _ in range(_GATE_COPIES)])
    gated = familiar
    if has_few_episodes and recipe.severity_spread:  # a fault of another size must not be `unknown`
        is_fault = ~np.isin(settings.classes, settings.healthy)[familiar.labels]
        gated = with_other_severities(familiar, features, is_fault, recipe.severity_spread, rng)
    network = fit_network(draw, recipe)
    model = ConditionClassifier(
        settings,
        data.period_s,
        network,
        features,
        fit_gate(features, gated, recipe),
        fit_transitions(training),
        calibration=np.zeros(4),
        layers=layers_of(network),
    )
    model = _calibrated(model, training.only(training.labels >= 0, _MOST_JUDGED_ROWS), validation, recipe)
    trained_on = familiar.at(draw_evenly(familiar.labels, TRAINING_ROWS, rng))
    held_out = examples(validation, draw_evenly(validation.labels, VALIDATION_ROWS, rng))
    kept = pack(TRAINING_SET, trained_on, features) | pack(VALIDATION_SET, held_out, features)
    return make_bundle(model, data, recipe, kept)


def make_bundle(
    model: ConditionClassifier, data: LabelledRuns, recipe: Recipe, kept: Mapping[str, NDArray[Any]]
) -> Bundle:
    """The model as a bundle. `kept` holds further arrays to store: the examples for retraining."""
    manifest = Manifest(
        kind="classifier",
        inputs=data.inputs,
        sample_period_s=model.period_s,
        data_digest=data.digest,
        seed=recipe.seed,
        settings=model.settings.model_copy(update={"training": asdict(recipe)}).model_dump(warnings=False),
    )
    return Bundle(manifest, model.arrays() | dict(kept), {"network": model.onnx})


def with_scores(bundle: Bundle, scores: Mapping[str, Any]) -> Bundle:
    return replace(bundle, manifest=bundle.manifest.model_copy(update={"scores": dict(scores)}))


def epoch_rows(data: LabelledRuns, recipe: Recipe) -> int:
    return min(max(int((data.labels >= 0).sum()), _LEAST_ROWS_PER_EPOCH), recipe.rows_per_epoch)


def network_rows(
    features: FeatureMap,
    settings: ClassifierSettings,
    examples: Examples,
    recipe: Recipe,
    rng: np.random.Generator,
) -> tuple[Singles, Rows]:
    """Augment the examples as the recipe asks, and give the network's inputs and their labels."""
    if recipe.severity_spread:
        faults = ~np.isin(settings.classes, settings.healthy)[examples.labels]
        examples = with_other_severities(examples, features, faults, recipe.severity_spread, rng)
    if recipe.false_readings:
        examples = with_false_readings(examples, features.scale, settings.time_constants_s, rng)
    means, missing, labels = with_dropouts(examples, rng)
    return features.for_network(features.deviations(means), missing), labels


def fit_features(data: LabelledRuns, noise_share: float) -> FeatureMap:
    """Each channel's healthy reference level and noise scale, and how the channels vary together."""
    healthy = np.ma.masked_invalid(data.values[data.is_healthy])
    every = np.ma.masked_invalid(data.values[data.labels >= 0])
    for item, count in zip(data.inputs, healthy.count(axis=0), strict=True):
        if count < 2:
            raise InputError(f"{data.source}: {item.name} has no reading in the healthy training rows")
    reference = np.ma.median(healthy, axis=0).filled()
    spread = every.std(axis=0).filled()
    # The median of the steps between rows measures noise, and ignores transients.
    measured = np.ma.median(np.abs(np.ma.diff(healthy, axis=0)), axis=0).filled(0) * 1.05
    scale = np.hypot(measured, noise_share * np.where(reference == 0, 0.1 * spread, reference))
    scale_without_noise = np.where(spread > 0, 0.01 * spread, 1e-3 * np.abs(reference) + 1e-9)
    scale = np.where(scale > 0, scale, scale_without_noise)
    thinned = every[:: 1 + len(every) // _MOST_SCATTER_ROWS]
    deviations = ((thinned - reference) / scale).filled(0)
    return FeatureMap(reference, scale, np.maximum(measured, scale / 30), inverse_root(_scatter(deviations)))


def _scatter(deviations: Floats) -> Floats:
    """A covariance that weighs directions, not sizes, so that small faults count as much as large ones."""
    weights, unit = np.ones(len(deviations)), np.eye(deviations.shape[1])
    for _ in range(8):
        scatter = (deviations.T * weights) @ deviations / weights.sum()
        scatter += unit * (0.1 + 1e-12 * scatter.trace())
        weights = 1 / (len(unit) + (deviations @ np.linalg.inv(scatter) * deviations).sum(axis=1))
    return scatter


def fit_transitions(data: LabelledRuns) -> Floats:
    """The probability of each class in the next row (columns), given the present one (rows)."""
    counts = np.zeros((len(data.classes), len(data.classes)))
    for rows in data.runs:
        labels = data.labels[rows][data.labels[rows] >= 0]
        np.add.at(counts, (labels[:-1], labels[1:]), 1)
    healthy = np.isin(data.classes, data.healthy)
    floors = np.where(healthy, _UNSEEN_FROM_HEALTHY, _UNSEEN_FROM_FAULT)[:, None]
    floors = np.where(np.outer(healthy, healthy) & (counts > 0), _BETWEEN_HEALTHY, floors)
    if counts.sum() < _SMALL_TABLE_ROWS:  # too few rows to conclude that faults never end
        floors[:, healthy] = np.maximum(floors[:, healthy], _UNSEEN_FROM_HEALTHY)
    counts += np.eye(len(counts))
    return np.maximum(counts / counts.sum(axis=1, keepdims=True), floors)


def _calibrated(
    model: ConditionClassifier, training: LabelledRuns, validation: LabelledRuns, recipe: Recipe
) -> ConditionClassifier:
    """Set the gate's threshold, and fit the confidence to how often validation rows were right."""
    rng = np.random.default_rng(recipe.seed)

    def streamed(data: LabelledRuns) -> list[tuple[Answers, Mask]]:
        """The answers on labelled rows, and which are right: as recorded, and with the recipe's noise."""
        noisy = with_noise(data.values, recipe.noise_share, rng)
        labelled = data.labels >= 0
        streams = []
        for values in [data.values, noisy] if recipe.noise_share > 0 else [data.values]:
            answers = recognise(model, values, data.times_s, data.runs)
            right = answers.classes == data.labels
            streams.append((Answers._make(column[labelled] for column in answers), right[labelled]))
        return streams

    def quantile(streams: list[tuple[Answers, Mask]], share: float) -> float:
        return float(np.quantile([answers.cues[:, -1] for answers, _ in streams], 1 - share))

    held_out = streamed(validation)
    # Validation runs are few, so they raise the threshold only if the gate is plainly overfitted.
    level = max(
        quantile(streamed(training), recipe.unknown_share), quantile(held_out, 2 * recipe.unknown_share)
    )
    level += np.log(recipe.gate_margin)
    cues = np.vstack([answers.cues for answers, _ in held_out]) - [0, 0, level]
    right = np.concatenate([right for _, right in held_out])
    gate = replace(model.gate, radii=model.gate.radii * np.exp(level))
    return replace(model, gate=gate, calibration=fit_calibration(cues, right))


def fit_calibration(cues: Floats, right: Mask) -> Floats:
    """The weights and intercept of a logistic fit of being right to the confidence cues.

    Nine prior cases keep the fit sound when validation has no error: weak cues must lower the confidence.
    """
    prior_cues = np.repeat([[-5.0, -10, -1], [5, 20, 3], [5, 20, -1]], 3, axis=0)
    fit = LogisticRegression(max_iter=500).fit(
        np.vstack([cues, prior_cues]), np.r_[right, np.repeat([0, 0, 1], 3)]
    )
    return np.r_[fit.coef_[0], fit.intercept_]
