"""What can go wrong with the plant, its instruments and its links."""

import math
from typing import Any, Self

from pydantic import Field, PositiveFloat, model_validator

from smr_edge.config.schema import Schema

ACCIDENTS = (
    "coolant_leak",
    "loss_of_flow",
    "loss_of_feedwater",
    "steam_line_break",
    "tube_rupture",
    "rod_withdrawal",
    "rod_drop",
    "turbine_trip",
)
SLOW_FAULTS = ("fouling", "room_steam_leak")
SENSOR_FAULTS = (
    "sensor_bias",
    "sensor_drift",
    "sensor_stuck",
    "sensor_noisy",
    "sensor_spike",
    "sensor_dropout",
)
ACTUATOR_FAULTS = ("actuator_stuck", "actuator_slow")
LINK_FAULTS = ("link_delay", "link_loss", "link_disconnect", "link_frozen")
KINDS = ACCIDENTS + SLOW_FAULTS + SENSOR_FAULTS + ACTUATOR_FAULTS + LINK_FAULTS

ACTUATORS = (
    "control_bank",
    "feedwater_valve",
    "turbine_valve",
    "bypass_valve",
    "pressurizer_heater",
    "spray_valve",
    "charging_pump",
    "letdown_valve",
)

_SIGNED = ("sensor_bias", "sensor_drift", "sensor_spike")
_UNBOUNDED = (*SENSOR_FAULTS, "link_delay")


class Fault(Schema):
    """One fault. It grows from nothing at `onset_s` to its severity over `ramp_s`.

    Severity runs from 0 to 1, except for a sensor, where it is in the channel's unit (per hour for
    a drift), and for a link delay, where it is in seconds.
    """

    kind: str
    onset_s: float = Field(0.0, ge=0)
    severity: float = 1.0
    ramp_s: float = Field(0.0, ge=0)
    target: str | None = None  # the channel or the actuator
    duration_s: PositiveFloat | None = None  # for good when not given

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if self.kind not in KINDS:
            raise ValueError(f"no fault is named {self.kind!r}; choose from {', '.join(KINDS)}")
        if self.severity <= 0 and self.kind not in _SIGNED:
            raise ValueError(f"{self.kind}: severity must be above 0")
        if self.severity > 1 and self.kind not in _UNBOUNDED:
            raise ValueError(f"{self.kind}: severity must be at most 1")
        if self.kind in SENSOR_FAULTS:
            if self.target is None:
                raise ValueError(f"{self.kind}: target must name a channel")
        elif self.kind in ACTUATOR_FAULTS:
            if self.target not in ACTUATORS:
                raise ValueError(f"{self.kind}: target must be one of {', '.join(ACTUATORS)}")
        elif self.target is not None:
            raise ValueError(f"{self.kind} takes no target")
        return self

    @property
    def end_s(self) -> float:
        return math.inf if self.duration_s is None else self.onset_s + self.duration_s

    def active(self, time_s: float) -> bool:
        return self.onset_s <= time_s < self.end_s

    def strength(self, time_s: float) -> float:
        """The severity reached at this time; 0 before the onset and after the end."""
        return strength(self, time_s)


def strength(fault: Any, time_s: float) -> float:
    """For a `Fault`, and compiled for the record that the physics gets."""
    if not fault.onset_s <= time_s < fault.end_s:
        return 0.0
    grown = min((time_s - fault.onset_s) / fault.ramp_s, 1.0) if fault.ramp_s else 1.0
    return fault.severity * grown
