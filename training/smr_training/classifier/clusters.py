"""Fitting the gate that flags unfamiliar rows."""

import warnings
from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from smr_edge.core.frame import Floats
from smr_edge.diagnosis.recognition.familiarity import FamiliarityGate
from smr_edge.diagnosis.recognition.features import FeatureMap, Mask
from smr_training.classifier.augmentation import Examples
from smr_training.classifier.recipe import Recipe

_FACTORS = 14
_UNSEEN_SPREAD = 30.0  # so wide that a channel that was mostly missing makes no row unfamiliar
_ROWS_PER_CLUSTER = 150
_MOST_CLUSTERED_ROWS = 4_000
_LEAST_CLUSTER_ROWS = 30
_RADIUS_QUANTILE = 0.99


def fit_gate(features: FeatureMap, examples: Examples, recipe: Recipe) -> FamiliarityGate:
    """Cluster each class's examples with k-means, and fit a Gaussian to each cluster."""
    points = features.for_gate(features.deviations(examples.means))
    clusters = []
    for label in np.unique(examples.labels).tolist():
        own, missing = points[examples.labels == label], examples.missing[examples.labels == label]
        own = _filled(own, np.tile(missing, 2))
        count = int(np.clip(len(own) // _ROWS_PER_CLUSTER, 1, recipe.clusters_per_class))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            thinned = own[:: 1 + len(own) // _MOST_CLUSTERED_ROWS]
            nearest = KMeans(count, n_init=2, random_state=recipe.seed).fit(thinned).predict(own)
        sizes = np.bincount(nearest)
        for cluster in np.flatnonzero(sizes >= min(_LEAST_CLUSTER_ROWS, sizes.max())):
            clusters.append(
                _cluster(label, own[nearest == cluster], missing[nearest == cluster], recipe.least_spread)
            )
    return merged(clusters)


def merged(gates: Sequence[FamiliarityGate]) -> FamiliarityGate:
    """One gate with the clusters of all."""
    return FamiliarityGate(
        *(np.concatenate([getattr(gate, field.name) for gate in gates]) for field in fields(FamiliarityGate))
    )


def pruned(gate: FamiliarityGate, oldest: int, newest: int) -> FamiliarityGate:
    """Keep the first and the last clusters of each class, so that retraining cannot grow it for ever."""
    kept = np.zeros(len(gate.owners), dtype=bool)
    for owner in np.unique(gate.owners):
        clusters = np.flatnonzero(gate.owners == owner)
        kept[clusters[:oldest]] = kept[clusters[-newest:]] = True
    return FamiliarityGate(*(getattr(gate, field.name)[kept] for field in fields(FamiliarityGate)))


def _filled(points: Floats, missing: Mask) -> Floats:
    """Replace missing values by the mean of their column."""
    means = np.where(missing, 0, points).sum(axis=0) / np.maximum((~missing).sum(axis=0), 1)
    return np.where(missing, means, points)


def _cluster(label: int, points: Floats, missing: Mask, least_spread: float) -> FamiliarityGate:
    """A gate of one cluster: a Gaussian with a few principal factors and a spread for each feature."""
    centre = points.mean(axis=0)
    covariance = (points - centre).T @ (points - centre) / len(points)
    variances, axes = np.linalg.eigh(covariance)
    count = min(_FACTORS, len(centre) - 1)
    factors = (axes[:, -count:] * np.sqrt(variances[-count:].clip(0))).T
    spreads = np.sqrt((covariance.diagonal() - (factors**2).sum(axis=0)).clip(0) + least_spread**2)
    spreads[np.tile(missing.mean(axis=0) > 0.5, 2)] = _UNSEEN_SPREAD
    factors, spreads = factors.astype(np.float16), spreads.astype(np.float16)  # to keep the bundle small
    gate = FamiliarityGate(
        np.array([label]), centre.astype(np.float32)[None], factors[None], spreads[None], np.ones(1)
    )
    radius = np.quantile(gate.distances(points, missing, label), _RADIUS_QUANTILE)
    return replace(gate, radii=np.array([max(radius, 1.0)]))
