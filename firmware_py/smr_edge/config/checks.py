"""Bands on named channels, bound to their places in a frame."""

from collections.abc import Collection, Mapping, Sequence

from smr_edge.config.plant import PlantConfig
from smr_edge.config.schema import Band


class Checks:
    """Tests the values of a frame against a set of bands, such as permissives or arrival bands."""

    def __init__(self, plant: PlantConfig, bands: Mapping[str, Band]) -> None:
        self._rows = [
            (plant.channel_index[name], band.min, band.max, f"{name} must be {band}")
            for name, band in bands.items()
        ]

    def unmet(self, values: Sequence[float], excused: Collection[int] = ()) -> str | None:
        """The first band that does not hold, in words, or None if all hold.

        A missing reading fails its band, unless its channel's place is among the `excused`.
        """
        for index, low, high, words in self._rows:
            if not low <= values[index] <= high and index not in excused:
                return words
        return None

    def refuted(self, values: Sequence[float]) -> bool:
        """Whether a reading that is present lies outside its band."""
        return any(values[index] < low or values[index] > high for index, low, high, _ in self._rows)
