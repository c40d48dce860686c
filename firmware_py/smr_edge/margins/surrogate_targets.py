"""A surrogate bundle of several targets, as one bundle for each target and back."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from smr_edge.bundles.bundle import Bundle, digest_of
from smr_edge.core.errors import InputError
from smr_edge.margins.regressors import Parameters


def join_targets(bundles: Sequence[Bundle]) -> Bundle:
    """Put surrogates of the same inputs into one bundle. A single surrogate stays as it is."""
    if len(bundles) == 1:
        return bundles[0]
    manifests = [bundle.manifest for bundle in bundles]
    manifest = manifests[0].model_copy(
        update={
            "data_digest": digest_of(np.array([one.data_digest for one in manifests])),
            "settings": {"version": 2, "targets": [one.settings for one in manifests]},
            "scores": {"targets": {one.settings["target"]: one.scores for one in manifests}},
        }
    )
    parts = {str(index): Parameters(one.arrays, one.networks) for index, one in enumerate(bundles)}
    joined = Parameters.joined(parts)
    return Bundle(manifest, joined.arrays, joined.networks)


def split_targets(bundle: Bundle) -> dict[str, Bundle]:
    """Undo `join_targets`: a bundle for each target, by its name."""
    settings = bundle.manifest.settings
    scores: Any = bundle.manifest.scores
    joined = Parameters(bundle.arrays, bundle.networks)
    try:
        if "targets" not in settings:
            return {settings["target"]: bundle}
        bundles = {}
        for index, own_settings in enumerate(settings["targets"]):
            target = own_settings["target"]
            own = {"settings": own_settings, "scores": scores["targets"][target]}
            part = joined.part(str(index))
            manifest = bundle.manifest.model_copy(update=own)
            bundles[target] = Bundle(manifest, part.arrays, part.networks, bundle.source)
    except (LookupError, TypeError):
        raise InputError(f"{bundle.source}: its settings and arrays are not those of a surrogate") from None
    return bundles
