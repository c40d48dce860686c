"""Whether a row looks like the training rows of the class that it was given."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smr_edge.core.frame import Floats
from smr_edge.diagnosis.recognition.features import Mask, Rows, patterns_of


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
    def _clusters(self) -> dict[int, tuple[Floats, Floats, Floats, Floats]]:
        """For each class: its clusters' centres, weights, roots, and the factors that scale errors to radii.

        Each precision matrix is `diag(weights) - roots' roots` (Woodbury), so cost is linear in the channels.
        """
        factors, weights = self.factors.astype(np.float64), self.spreads.astype(np.float64)[:, None] ** -2
        core = np.eye(factors.shape[1]) + (factors * weights) @ factors.mT
        roots = np.linalg.solve(np.linalg.cholesky(core), factors * weights)
        precision_diagonal = weights - (roots**2).sum(axis=1, keepdims=True)
        units = 1 / (np.sqrt(precision_diagonal) * self.radii[:, None, None])
        owned = {int(owner): self.owners == owner for owner in self.owners}
        return {key: (self.centres[at, None], weights[at], roots[at], units[at]) for key, at in owned.items()}

    def scores(self, features: Floats, missing: Mask, classes: Rows) -> Floats:
        """The distance to the nearest cluster of each row's class. Above 1 is unfamiliar."""
        scores = np.empty(len(features))
        for owner in set(classes.tolist()):
            rows = classes == owner
            scores[rows] = self.distances(features[rows], missing[rows], owner).min(axis=0)
        return scores

    def lenient_scores(self, features: Floats, missing: Mask, classes: Rows) -> Floats:
        """Like `scores`, but an unfamiliar row is scored again without its worst channel."""
        scores = self.scores(features, missing, classes)
        channels = missing.shape[1]
        for owner in set(classes[scores > 1].tolist()):
            rows = np.flatnonzero((classes == owner) & (scores > 1))
            for worst in self._errors(features[rows], missing[rows], owner).argmax(axis=2):
                worst_channel = worst[:, None] % channels  # each channel has two features
                excused = missing[rows] | (np.arange(channels) == worst_channel)
                without_worst = self.distances(features[rows], excused, owner).min(axis=0)
                scores[rows] = np.minimum(scores[rows], without_worst)
        return scores

    def distances(self, features: Floats, missing: Mask, owner: int) -> Floats:
        """Each row's distance from each cluster of the class `owner`, with shape (clusters, rows)."""
        return self._errors(features, missing, owner).max(axis=2)

    def _errors(self, features: Floats, missing: Mask, owner: int) -> Floats:
        """The error in predicting each feature from the others, with shape (clusters, rows, features).

        Missing channels take whatever value fits best.
        """
        centres, weights, roots, units = self._clusters[owner]
        offsets = features - centres
        for rows, channels in patterns_of(missing):
            free = np.hstack([channels, channels + missing.shape[1]])
            offsets[:, rows[:, None], free] = 0
            own = roots.mT[:, free]
            among = weights[:, 0, free, None] * np.eye(free.shape[1]) - own @ own.mT
            pull = own @ (offsets[:, rows] @ roots.mT)[..., None]
            offsets[:, rows[:, None], free] = np.linalg.solve(among, pull)[..., 0]
        return np.abs((offsets * weights - offsets @ roots.mT @ roots) * units)
