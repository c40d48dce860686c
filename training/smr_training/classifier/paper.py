"""The baseline: section 3.1 of "Intelligent path planning for small modular reactors based on improved
reinforcement learning" (Dong et al., 2025).

The paper trains for 1,500 full-batch epochs of scaled conjugate gradients. scikit-learn has no such
optimiser, so this uses Adam on mini-batches. The layers and the squared-error loss are the paper's.
"""

import warnings

import numpy as np
from imblearn.over_sampling import SMOTE
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from smr_edge.bundles.bundle import Bundle
from smr_edge.diagnosis.recognition.classifier import ConditionClassifier
from smr_edge.diagnosis.recognition.familiarity import FamiliarityGate
from smr_edge.diagnosis.recognition.features import FeatureMap, Mask
from smr_training.classifier.network import export_network
from smr_training.classifier.recipe import Recipe
from smr_training.classifier.runs import LabelledRuns
from smr_training.classifier.training import make_bundle, with_scores

_TRAINING_SHARE = 0.8
# At a constant learning rate Adam never settles, which would be unfair to the baseline.
_RATES = (3e-3, 2e-3, 1e-3, 3e-4, 1e-4)
_ROWS_PER_EPOCH = 100_000  # a large table gets fewer passes


def train_paper(data: LabelledRuns, chosen: Mask, recipe: Recipe) -> Bundle:
    """Train the paper's network on the chosen rows.

    The score `shuffled_row_accuracy` is the paper's own measure: that on a random fifth of those rows.
    """
    rng = np.random.default_rng(recipe.seed)
    values, labels = np.ma.masked_invalid(data.values[chosen]), data.labels[chosen]
    mean, spread = values.mean(axis=0).filled(0), values.std(axis=0).filled(0)
    spread[spread == 0] = 1
    standard = ((values - mean) / spread).filled(0).astype(np.float32)
    training, test = np.split(rng.permutation(len(labels)), [int(_TRAINING_SHARE * len(labels))])

    rows, targets = standard[training], labels[training]
    counts = np.bincount(targets)
    wanted = {
        label: int(counts.mean()) for label, count in enumerate(counts) if 5 < count < int(counts.mean())
    }
    if wanted:
        rows, targets = SMOTE(sampling_strategy=wanted, random_state=recipe.seed).fit_resample(rows, targets)
    passes = int(np.clip(recipe.epochs * _ROWS_PER_EPOCH / len(rows), 1, 5 * recipe.epochs))
    network = MLPRegressor(
        hidden_layer_sizes=(50, 50, 50),
        activation="tanh",
        alpha=0,
        max_iter=1 + passes // len(_RATES),
        warm_start=True,
        tol=0,
        random_state=recipe.seed,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for rate in _RATES:
            network.set_params(learning_rate_init=rate).fit(
                rows, np.eye(len(data.classes), dtype=np.float32)[targets]
            )

    outputs, unused = network.predict(standard[test]), np.zeros(0)
    model = ConditionClassifier(
        recipe.settings_for(data).model_copy(update={"recipe": "paper"}),
        data.period_s,
        export_network(network, standard[test], outputs),
        FeatureMap(mean, spread, unused, unused),
        FamiliarityGate(np.zeros(0, np.intp), unused, unused, unused, unused),
        transitions=unused,
        calibration=unused,
    )
    accuracy = float((outputs.argmax(axis=1) == labels[test]).mean())
    return with_scores(make_bundle(model, data, recipe, {}), {"shuffled_row_accuracy": accuracy})
