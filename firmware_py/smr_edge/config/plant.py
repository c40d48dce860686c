"""The plant file: what the plant shows, what it accepts, and where each point is found."""

from functools import cached_property
from typing import Literal, Self

from pydantic import Field, model_validator

from smr_edge.config.fieldbus import Address, Device, HandshakePoints
from smr_edge.config.schema import Name, Schema


class _Point(Schema):
    name: Name
    unit: str
    description: str = ""
    low: float
    high: float
    discrete: bool = False  # whole numbers only, such as a breaker or a mode
    address: Address

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"{self.name}: low {self.low:g} is not below high {self.high:g}")
        return self


class Channel(_Point):
    """A measurement. `low` and `high` are the instrument's range."""

    noise: float = Field(0.0, ge=0)  # one standard deviation, in the channel's unit; 0 if not known
    uncertainty: float = Field(0.0, ge=0)  # of the calibration, likewise


class Setpoint(_Point):
    """A value that one of the plant's own loops follows."""

    rate_per_s: float | None = Field(None, gt=0)  # the fastest change that is ever allowed
    increase: Literal["up", "down", "none"] = "up"  # the direction that uses up safety margin
    readback: Address | None = None  # the written address when not given

    @model_validator(mode="after")
    def _rate_given(self) -> Self:
        if self.discrete == (self.rate_per_s is not None):
            raise ValueError(f"{self.name}: give either rate_per_s or discrete: true")
        return self


class PlantConfig(Schema):
    version: Literal[1] = 1
    name: str
    identity: int = Field(ge=1, lt=2**32)  # what the plant's identity point must read
    devices: dict[Name, Device] = Field(min_length=1)
    handshake: HandshakePoints | None = None  # without it the controller can only advise
    channels: tuple[Channel, ...] = Field(min_length=1)
    setpoints: tuple[Setpoint, ...] = ()

    @model_validator(mode="after")
    def _unique_names(self) -> Self:
        seen = set()
        for point in (*self.channels, *self.setpoints):
            if point.name in seen:
                raise ValueError(f"the name {point.name!r} is given twice")
            seen.add(point.name)
        return self

    @cached_property
    def channel_index(self) -> dict[str, int]:
        return {channel.name: index for index, channel in enumerate(self.channels)}

    @cached_property
    def setpoint_index(self) -> dict[str, int]:
        return {setpoint.name: index for index, setpoint in enumerate(self.setpoints)}
