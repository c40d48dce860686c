"""Whether a row looks like the training rows of the class that it was given."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smr_edge.core.frame import Floats
from smr_edge.diagnosis.features import Mask, Rows, patterns_of


@dataclass(frozen=True)
class Gate:
    """Each class is a few Gaussian clusters, with covariance `factors' factors + diag(spreads²)`.

    A row's distance from a cluster is the largest error made in predicting one of its features from all
    the others. A sum over features, as in the Mahalanobis distance, would drown a change in one channel.
    """

    owners: Rows  # the class of each cluster
    centres: Floats
    factors: Floats
    spreads: Floats
    radii: Floats  # the distance at which a row stops being familiar

    @cached_property
    def _clusters(self) -> dict[int, tuple[Floats, Floats, Floats]]:
        factors, spreads = self.factors.astype(np.float64), self.spreads.astype(np.float64)
        precisions = np.linalg.inv(factors.mT @ factors + spreads[:, None] ** 2 * np.eye(spreads.shape[1]))
        units = 1 / (np.sqrt(precisions.diagonal(axis1=1, axis2=2)) * self.radii[:, None])
        owned = {int(owner): self.owners == owner for owner in self.owners}
        return {key: (self.centres[at, None], precisions[at], units[at, None]) for key, at in owned.items()}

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
        for owner in set(classes[scores > 1].tolist()):
            rows = np.flatnonzero((classes == owner) & (scores > 1))
            for worst in self._errors(features[rows], missing[rows], owner).argmax(axis=2):
                excused = missing[rows] | (np.arange(missing.shape[1]) == worst[:, None] % missing.shape[1])
                scores[rows] = np.minimum(
                    scores[rows], self.distances(features[rows], excused, owner).min(axis=0)
                )
        return scores

    def distances(self, features: Floats, missing: Mask, owner: int) -> Floats:
        """Shape (clusters of this class, rows)."""
        return self._errors(features, missing, owner).max(axis=2)

    def _errors(self, features: Floats, missing: Mask, owner: int) -> Floats:
        """Missing channels take whatever value fits best."""
        centres, precisions, units = self._clusters[owner]
        errors = (features - centres) @ precisions
        for rows, channels in patterns_of(missing):
            free = np.hstack([channels, channels + missing.shape[1]])
            among = precisions[:, free[:, :, None], free[:, None]]
            shift = np.linalg.solve(among, errors[:, rows[:, None], free, None])
            errors[:, rows] -= (shift.mT @ precisions[:, free])[:, :, 0]
        return np.abs(errors * units)
