"""A bundle of learned estimates, applied to one set of features: what is over its limit, and by how much."""

from typing import NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat, ValidationError

from smr_edge.bundles.bundle import Bundle
from smr_edge.config.schema import Schema, first_problem
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Flags, Floats
from smr_edge.diagnosis.estimation.model import Mixture
from smr_edge.diagnosis.estimation.smoothing import FEATURES

JUDGED_EVERY = 5  # samples
# A test alarms once it has been over its limit in so many judgements on end. Each has limits of its own.
PERSISTENCE = np.array([2, 12])
QUICK, SLOW = range(2)
CALM, MOVING = range(2)
VOUCHED_SHARE = 0.15  # an estimate is good if its error is under this share of the channel's own spread
_WIDER_WITH_LOSSES = 1.25  # the limits were set with every channel present
_RANGE_MARGIN = 0.05
_CHANNELS_OUTSIDE = 3


class Settings(Schema):
    """The `settings` of the bundle's manifest."""

    calm_activity: float  # the plant is calm below this
    ageing_limits: float = Field(ge=0)  # how far ageing is followed, in each channel's tolerances
    ageing_days: PositiveFloat  # the least time in which one tolerance is followed
    checked_against_faults: bool


class Judgement(NamedTuple):
    """Arrays have one entry for each channel. `scores` has one more, for the misfit."""

    scores: Floats  # (2, channels + 1): quick and slow, where 1 is the limit; 0 for an unused channel
    estimated_features: Floats
    errors: Floats  # (channels, 3)
    explained: Floats
    vouched: Flags  # the channels that are left give a good estimate of it
    strain: float  # the worst test over its tightest limit, wherever the plant is and however it moves
    calm: bool  # and at a point that training knew well, so the tight limits apply


def _shapes(channels: int, regions: int) -> dict[str, tuple[int, ...]]:
    size = FEATURES * channels
    return {
        **dict.fromkeys(["centres", "scales", "point_weights"], (channels, FEATURES)),
        **dict.fromkeys(["lowest", "highest", "tolerances", "vouched", "blame_after_s"], (channels,)),
        **dict.fromkeys(["weights", "well_known", "reaches"], (regions,)),
        "witnesses": (channels, channels),
        "anchors": (regions, channels, FEATURES),
        "means": (regions, size),
        "factors": (regions, size, size),
        "limits": (regions, 2, len(PERSISTENCE), size + 1),  # the second axis is CALM or MOVING
    }


class Judge:
    """Holds a bundle's mixture and limits. It has no state."""

    def __init__(self, bundle: Bundle) -> None:
        regions, channels = np.size(bundle.arrays.get("weights", ())), len(bundle.input_names)
        optional = {"reaches": np.full(regions, np.inf), "witnesses": np.zeros((channels, channels), bool)}
        arrays = {**optional, **bundle.arrays}
        try:
            self.settings = Settings.model_validate(bundle.manifest.settings)
        except ValidationError as error:
            raise InputError(f"{bundle.source}: settings.{first_problem(error)}") from None
        for name, shape in _shapes(channels, regions).items():
            if name not in arrays or arrays[name].shape != shape:
                raise InputError(f"{bundle.source}: the array {name!r} is missing or has the wrong shape")
        self._mixture = Mixture(arrays)
        self._limits = arrays["limits"]
        # How far from each region's centre the tight limits apply. Nowhere, if it is not well known.
        self._reaches = np.where(arrays["well_known"], arrays["reaches"], -np.inf)
        self._tightest_limits = self._limits[:, CALM, SLOW].min(axis=0)
        self._first_tests = np.arange(0, self._limits.shape[-1], FEATURES)  # of each channel, and the misfit
        self.tolerances: Floats = arrays["tolerances"]  # the usual steady error that raises an alarm
        self.blame_after_s: Floats = arrays["blame_after_s"]
        # For each sensor, the channels without which a fault of the process looks like its failure.
        self.witnesses: Flags = arrays["witnesses"].astype(bool)
        self._vouched = arrays["vouched"].astype(bool)
        self._channels_outside = min(_CHANNELS_OUTSIDE, max(int(self._vouched.sum()), 2))
        self._widest_spreads = VOUCHED_SHARE * arrays["scales"][:, 0]
        margins = _RANGE_MARGIN * (arrays["highest"] - arrays["lowest"])
        self._lowest, self._highest = arrays["lowest"] - margins, arrays["highest"] + margins

    def judge(self, features: Floats, unused: tuple[int, ...], settled: bool) -> Judgement:
        """Judge all channels but `unused`. Until the averages have settled, the wide limits apply."""
        comparison = self._mixture.compare(features, unused)
        region = comparison.region
        is_known = comparison.distance <= self._reaches[region]
        calm = bool(settled and is_known and comparison.activity <= self.settings.calm_activity)
        ratios = comparison.statistics / self._limits[region, CALM if calm else MOVING]
        scores = np.maximum.reduceat(ratios, self._first_tests, axis=1)
        return Judgement(
            scores / _WIDER_WITH_LOSSES if unused else scores,
            self._mixture.estimated_features(features, comparison),
            comparison.errors,
            comparison.explained,
            self._vouched & (comparison.spreads < self._widest_spreads),
            float((comparison.statistics / self._tightest_limits).max()),
            calm,
        )

    def is_outside(self, values: Floats) -> bool:
        """Whether several of the channels that move with the operating point are beyond all training rows."""
        beyond = self._vouched & ((values < self._lowest) | (values > self._highest))
        return bool(np.count_nonzero(beyond) >= self._channels_outside)
