"""Whether a row looks like the training rows of the class that it was given."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smr_edge.core.frame import Floats, constant
from smr_edge.diagnosis.recognition.features import Mask, Rows, patterns_of, remembering_one_row

_RADIUS = constant(1.0)  # scores are in radii


class _Clusters:
    """The clusters of one class, on the first axis of each array.

    Each precision matrix is `diag(weights) - roots' roots` (Woodbury), so cost is linear in the channels.
    """

    def __init__(self, centres: Floats, factors: Floats, spreads: Floats, radii: Floats) -> None:
        self._centres = centres.astype(np.float64)[:, None]
        factors, weights = factors.astype(np.float64), spreads.astype(np.float64)[:, None] ** -2
        core = np.eye(factors.shape[1]) + (factors * weights) @ factors.mT
        roots = np.linalg.solve(np.linalg.cholesky(core), factors * weights)
        precision_diagonal = weights - (roots**2).sum(axis=1, keepdims=True)
        units = 1 / (np.sqrt(precision_diagonal) * radii[:, None, None])  # they scale an error to radii
        self._weights, self._roots_by_feature = weights, roots.mT.copy()
        self._scaled_weights, self._scaled_roots = weights * units, roots * units
        self._best_fit = remembering_one_row(self._solve_best_fit)

    def errors(self, features: Floats, missing: Mask) -> Floats:
        """The error in predicting each feature from the others, with shape (clusters, rows, features).

        Missing channels take whatever value fits best.
        """
        offsets = features - self._centres
        for rows, channels in patterns_of(missing):
            free = np.concatenate([channels, channels + missing.shape[1]], axis=1)
            offsets[:, rows[:, None], free] = 0
            projected = offsets[:, rows] @ self._roots_by_feature
            offsets[:, rows[:, None], free] = (self._best_fit(free) @ projected[..., None])[..., 0]
        return abs(offsets * self._scaled_weights - offsets @ self._roots_by_feature @ self._scaled_roots)

    def _solve_best_fit(self, free: Rows) -> Floats:
        """The matrices that turn the other features, projected on the roots, into the `free` ones."""
        own = self._roots_by_feature[:, free]
        among = self._weights[:, 0, free, None] * np.eye(free.shape[1]) - own @ own.mT
        return np.linalg.solve(among, own)


@dataclass(frozen=True)
class FamiliarityGate:
    """Each class is a few Gaussian clusters, with covariance `factors' factors + diag(spreads²)`.

    A row's distance from a cluster is the largest error made in predicting one of its features from all
    the others. A sum over features, as in the Mahalanobis distance, would hide a change in one channel.
    """

    owners: Rows  # the class of each cluster
    centres: Floats
    factors: Floats
    spreads: Floats
    radii: Floats  # the distance at which a row stops being familiar

    @cached_property
    def _clusters(self) -> dict[int, _Clusters]:
        """By class."""
        owned = {int(owner): self.owners == owner for owner in self.owners}
        return {
            owner: _Clusters(self.centres[at], self.factors[at], self.spreads[at], self.radii[at])
            for owner, at in owned.items()
        }

    def scores(self, features: Floats, missing: Mask, classes: Rows) -> Floats:
        """The distance to the nearest cluster of each row's class. Above 1 is unfamiliar."""
        owners = set(classes.tolist())
        if len(owners) == 1:
            return np.minimum.reduce(self.distances(features, missing, owners.pop()))
        scores = np.empty(len(features))
        for owner in owners:
            rows = classes == owner
            scores[rows] = self.distances(features[rows], missing[rows], owner).min(axis=0)
        return scores

    def lenient_scores(self, features: Floats, missing: Mask, classes: Rows) -> Floats:
        """Like `scores`, but an unfamiliar row is scored again without its worst channel."""
        scores = self.scores(features, missing, classes)
        if not np.count_nonzero(unfamiliar := scores > _RADIUS):
            return scores
        channels = missing.shape[1]
        for owner in set(classes[unfamiliar].tolist()):
            rows = np.flatnonzero((classes == owner) & unfamiliar)
            worst_features = self._clusters[owner].errors(features[rows], missing[rows]).argmax(axis=2)
            for worst in worst_features:
                worst_channel = worst[:, None] % channels  # each channel has two features
                excused = missing[rows] | (np.arange(channels) == worst_channel)
                without_worst = self.distances(features[rows], excused, owner).min(axis=0)
                scores[rows] = np.minimum(scores[rows], without_worst)
        return scores

    def distances(self, features: Floats, missing: Mask, owner: int) -> Floats:
        """Each row's distance from each cluster of the class `owner`, with shape (clusters, rows)."""
        return np.maximum.reduce(self._clusters[owner].errors(features, missing), axis=2)
