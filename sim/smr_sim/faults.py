"""What can go wrong. The lab has faults of sensors and links for any plant; a model declares its own."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from smr_edge.config.schema import Schema

SENSOR_FAULTS = (
    "sensor_bias",
    "sensor_drift",
    "sensor_stuck",
    "sensor_noisy",
    "sensor_spike",
    "sensor_dropout",
)
SIGNED_SENSOR_FAULTS = ("sensor_bias", "sensor_drift", "sensor_spike")
LINK_FAULTS = ("link_delay", "link_loss", "link_disconnect", "link_frozen")
_UNBOUNDED = (*SENSOR_FAULTS, "link_delay")

# A fault as compiled code takes it, with its kind and its target as numbers.
FAULT_RECORD = np.dtype(
    [("kind", "i8"), ("target", "i8"), *((name, "f8") for name in ("onset_s", "end_s", "ramp_s", "severity"))]
)


class Fault(Schema):
    """One fault. It grows from nothing at `onset_s` to its severity over `ramp_s`.

    Severity runs from 0 to 1, except for a sensor, where it is in the channel's unit (per hour for
    a drift), and for a link delay, where it is in seconds. `PlantDefinition.check_fault` says whether
    a given plant has this kind and this target.
    """

    kind: str
    onset_s: float = Field(0.0, ge=0)
    severity: float = 1.0
    ramp_s: float = Field(0.0, ge=0)
    target: str | None = None  # a channel, or one of the targets that the model gives this kind
    duration_s: PositiveFloat | None = None  # for good when not given

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if self.severity <= 0 and self.kind not in SIGNED_SENSOR_FAULTS:
            raise ValueError(f"{self.kind}: severity must be above 0")
        if self.severity > 1 and self.kind not in _UNBOUNDED:
            raise ValueError(f"{self.kind}: severity must be at most 1")
        if self.kind in SENSOR_FAULTS and self.target is None:
            raise ValueError(f"{self.kind}: target must name a channel")
        if self.kind in LINK_FAULTS and self.target is not None:
            raise ValueError(f"{self.kind} takes no target")
        return self

    @property
    def key(self) -> str:
        """`kind`, or `kind:target`: the name of the model input or the tag that takes its severity."""
        return f"{self.kind}:{self.target}" if self.target else self.kind

    @property
    def in_words(self) -> str:
        return f"{self.kind} of {self.target}" if self.target else self.kind

    @property
    def end_s(self) -> float:
        return math.inf if self.duration_s is None else self.onset_s + self.duration_s

    def active(self, time_s: float) -> bool:
        return self.onset_s <= time_s < self.end_s

    def strength(self, time_s: float) -> float:
        """The severity reached at this time; 0 before the onset and after the end."""
        return strength(self, time_s)

    def delayed(self, by_s: float) -> Self:
        return self.model_copy(update={"onset_s": self.onset_s + by_s})


def strength(fault: Any, time_s: float) -> float:
    """The severity that a `Fault` has reached. It is also compiled, for a `FAULT_RECORD`."""
    if not fault.onset_s <= time_s < fault.end_s:
        return 0.0
    grown = min((time_s - fault.onset_s) / fault.ramp_s, 1.0) if fault.ramp_s else 1.0
    return fault.severity * grown


def fault_records(faults: Iterable[Fault], kinds: Sequence[str], targets: Sequence[str]) -> np.ndarray:
    """The faults of these kinds as `FAULT_RECORD`s, with each kind and target numbered by its position."""
    rows = []
    for fault in faults:
        if fault.kind in kinds:
            target = targets.index(fault.target) if fault.target else 0
            timing = fault.onset_s, fault.end_s, fault.ramp_s
            rows.append((kinds.index(fault.kind), target, *timing, fault.severity))
    return np.array(rows, FAULT_RECORD)
