"""How far rounding can put a set point's read-back from the value that was written."""

from typing import NamedTuple

from smr_edge.config.fieldbus import Address, Device

# A node of unknown type whose range has fewer whole numbers than this is taken to be a float.
_FEWEST_STEPS = 10
_WHOLE_NUMBER_TOLERANCE = 1e-9


class Steps(NamedTuple):
    """The values that an integer address can hold: `origin` plus a whole number of `size`."""

    size: float
    origin: float
    certain: bool  # false for an OPC UA node whose type the plant file does not give

    def includes(self, value: float) -> bool:
        """Whether `value` can have come from this address as an integer."""
        if self.certain:
            return True
        fraction = (value - self.origin) / self.size % 1
        return min(fraction, 1 - fraction) < _WHOLE_NUMBER_TOLERANCE


def steps_of(address: Address, device: Device, unit: str, span: float) -> Steps | None:
    """An address's steps in `unit`, or None if it holds a float. `span` is the width of the point's range."""
    gain, bias = address.scaling(unit)
    if device.endpoint.protocol == "opcua" and not address.has_known_type:
        return Steps(abs(gain), bias, certain=False) if span >= _FEWEST_STEPS * abs(gain) else None
    return None if address.type.startswith("float") else Steps(abs(gain), bias, certain=True)


class Resolution(NamedTuple):
    """The places where one set point is rounded between the controller and its read-back."""

    written: Steps | None = None
    readback: Steps | None = None  # of a separate read-back address, if they differ from the written ones
    plant_step: float = 0.0  # the set point's `resolution` key

    def rounding(self, readback: float) -> float:
        """The largest distance between a written value and `readback` that rounding alone explains."""
        # The controller rounds to the nearest step. The plant may truncate, which loses up to a whole one.
        distance = self.plant_step
        if self.written and self.written.includes(readback):
            distance += self.written.size / 2
        if self.readback and self.readback.includes(readback):
            distance += self.readback.size
        return distance
