"""The plant file: the channels, the set points, and the address of each on its device."""

from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, Self

from pydantic import Field, ValidationError, ValidationInfo, field_validator, model_validator

from smr_edge.config.fieldbus import BIT_TABLES, Address, Device, HandshakePoints, parse_node
from smr_edge.config.resolution import Resolution, Steps, steps_of
from smr_edge.config.schema import Name, Schema, cause_of
from smr_edge.core.errors import InputError

Role = Literal["channel", "setpoint", "readback", "handshake", "life_counter", "identity", "tag"]

_HIGHEST_HANDSHAKE_NUMBER = 2**16 - 1  # of the heartbeat and the controller id


class Tag(NamedTuple):
    """One number that is read or written, with its device and scaling worked out.

    Its value is `gain * raw + bias`.
    """

    role: Role
    name: str  # of a life counter or an identity, the device's name
    device: str
    address: Address
    gain: float
    bias: float
    written: bool

    def value(self, raw: float) -> float:
        return self.gain * raw + self.bias

    def raw(self, value: float) -> float:
        return (value - self.bias) / self.gain

    def __str__(self) -> str:
        return self.name if self.role == "tag" else f"{self.role.replace('_', ' ')} {self.name}"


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
        self.address.scaling(self.unit)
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
    resolution: float = Field(0.0, ge=0)  # the step to which the plant itself rounds it, if it does

    @property
    def increase_sign(self) -> float:
        return {"up": 1.0, "down": -1.0, "none": 0.0}[self.increase]

    @model_validator(mode="after")
    def _rate_given(self) -> Self:
        if self.discrete == (self.rate_per_s is not None):
            raise ValueError(f"{self.name}: give either rate_per_s or discrete: true")
        return self


def _with_version_1_defaults(device: Device) -> Device:
    """In a version 1 file, a serial line has no parity and one stop bit unless the file says otherwise."""
    if device.endpoint.protocol != "rtu":
        return device
    parity = device.parity if "parity" in device.model_fields_set else "none"
    return device.model_copy(update={"parity": parity, "stop_bits": device.stop_bits or 1})


class PlantConfig(Schema):
    """The plant file. Version 2 differs from version 1 in its serial defaults."""

    version: Literal[1, 2] = 1
    name: str
    identity: int = Field(ge=1, lt=2**32)  # what the plant's identity point must read
    devices: dict[Name, Device] = Field(min_length=1)
    handshake: HandshakePoints | None = None  # without it the controller can only advise
    channels: tuple[Channel, ...] = Field(min_length=1)
    setpoints: tuple[Setpoint, ...] = ()

    @field_validator("devices")
    @classmethod
    def _serial_defaults(cls, devices: dict[str, Device], info: ValidationInfo) -> dict[str, Device]:
        if info.data.get("version") != 1:
            return devices
        return {name: _with_version_1_defaults(device) for name, device in devices.items()}

    @model_validator(mode="after")
    def _unique_names(self) -> Self:
        seen = set()
        for point in (*self.channels, *self.setpoints):
            if point.name in seen:
                raise ValueError(f"the name {point.name!r} is given twice")
            seen.add(point.name)
        return self

    @model_validator(mode="after")
    def _addresses_valid(self, info: ValidationInfo) -> Self:
        # Only a file's addresses are checked here. A plant built in code is checked when a link is opened.
        if info.context is not None:
            self.tags()
        return self

    def _check_overlaps(self, tags: list[Tag]) -> None:
        """Refuse points that partly overlap, and two written, identity or life counter points at one place.

        Any other points may read exactly the same registers or node.
        """
        readers: dict[object, Tag] = {}
        exclusive: dict[object, Tag] = {}
        for tag in tags:
            is_exclusive = tag.written or tag.role in ("identity", "life_counter")
            places = self._places(tag)
            for place in places:
                other = readers.setdefault(place, tag)
                if self._places(other) == places:
                    other = exclusive.setdefault(place, tag) if is_exclusive else tag
                if other is not tag:
                    raise ValueError(f"{tag} and {other} overlap")

    def _check_writes(self, tags: list[Tag]) -> None:
        """Refuse a write to a device with no identity point, or to registers too narrow for the range."""
        identified = {tag.device for tag in tags if tag.role == "identity"}
        for tag in tags:
            if self.handshake and tag.written and tag.device not in identified:
                raise ValueError(f"{tag} is written to device {tag.device}, which needs an identity point")
            if tag.written and self.devices[tag.device].endpoint.protocol != "opcua":
                for value in self.written_range(tag):
                    if not tag.address.holds(tag.raw(value)):
                        raise ValueError(f"{tag}: {value:g} does not fit its {tag.address.type}")

    def written_range(self, tag: Tag) -> tuple[float, float]:
        """The lowest and the highest value that the controller may write to a set point or the handshake."""
        if tag.role == "handshake":
            return 0, _HIGHEST_HANDSHAKE_NUMBER
        setpoint = self.setpoints[self.setpoint_index[tag.name]]
        return setpoint.low, setpoint.high

    def _check_serial_lines(self) -> None:
        settings: dict[str, object] = {}
        for device in self.devices.values():
            protocol, path, _ = device.endpoint
            own = device.baud, device.parity, device.serial_stop_bits
            if protocol == "rtu" and settings.setdefault(path, own) != own:
                raise ValueError(f"devices that share {path} need the same baud, parity and stop_bits")

    def _places(self, tag: Tag) -> list[object]:
        """A key for each register, bit or node that the tag occupies."""
        device, address = self.devices[tag.device], tag.address
        if device.endpoint.protocol == "opcua":
            namespace, identifier = parse_node(address.node or "")
            return [(tag.device, namespace or device.namespace, identifier, address.path)]
        return [(tag.device, address.table, (address.offset or 0) + step) for step in range(address.width)]

    def device_at(self, name: str, url: str) -> Device:
        """A device's settings as they would be at another URL."""
        device = self.devices[name].model_copy(update={"url": url})
        return _with_version_1_defaults(device) if self.version == 1 else device

    def device_of(self, address: Address) -> str:
        return address.device or next(iter(self.devices))

    def tag(
        self, role: Role, name: str, address: Address, unit: str | None = None, written: bool = False
    ) -> Tag:
        """Place an address on its device, or raise a ValueError that names the point."""
        device = self.device_of(address)
        tag = Tag(role, name, device, address, *address.scaling(unit), written)
        if device not in self.devices:
            raise ValueError(f"{tag}: no device is named {device}; there is {', '.join(self.devices)}")
        if address.unit and role in ("handshake", "identity", "life_counter"):
            raise ValueError(f"{tag} has no unit to convert {address.unit} to; use scale")
        if address.order and address.table in BIT_TABLES and self.version > 1:
            raise ValueError(f"{tag} is a single bit, which has no order")
        try:
            self.devices[device].check(address, written)
        except ValueError as error:
            raise ValueError(f"{tag} {error}") from None
        return tag

    def tags(self) -> tuple[Tag, ...]:
        """Every point that is read or written: channels, then set points, each in order, then the rest.

        Raises a ValueError if an address does not suit its device or clashes with another.
        """
        tags = [self.tag("channel", c.name, c.address, c.unit) for c in self.channels]
        tags += [self.tag("setpoint", s.name, s.address, s.unit, written=True) for s in self.setpoints]
        tags += [self.tag("readback", s.name, s.readback, s.unit) for s in self.setpoints if s.readback]
        identity_device = None
        if points := self.handshake:
            identity_device = self.device_of(points.identity)
            tags.append(self.tag("identity", identity_device, points.identity))
            tags.append(self.tag("handshake", "remote", points.remote))
            tags.append(self.tag("handshake", "controller_id", points.controller_id, written=True))
            tags.append(self.tag("handshake", "heartbeat", points.heartbeat, written=True))
            tags += [self.tag("handshake", "clock", points.clock)] if points.clock else []
        for name, device in self.devices.items():
            if device.life_counter:
                tags.append(self._own_tag("life_counter", name, device.life_counter))
            if device.identity and name == identity_device:
                raise ValueError(f"device {name} has the handshake's identity point, and needs no other")
            if device.identity:
                tags.append(self._own_tag("identity", name, device.identity))
        self._check_overlaps(tags)
        self._check_writes(tags)
        self._check_serial_lines()
        return tuple(tags)

    def _own_tag(self, role: Role, device: str, address: Address) -> Tag:
        if address.device not in (None, device):
            raise ValueError(f"the {role} of device {device} cannot be on device {address.device}")
        return self.tag(role, device, address.model_copy(update={"device": device}))

    @cached_property
    def resolutions(self) -> tuple[Resolution, ...]:
        """How each set point is rounded on its way to the plant and back, in the order of `setpoints`."""
        return tuple(self._resolution(setpoint) for setpoint in self.setpoints)

    def _resolution(self, setpoint: Setpoint) -> Resolution:
        if setpoint.discrete:
            return Resolution()

        def steps(address: Address) -> Steps | None:
            device = self.devices[self.device_of(address)]
            return steps_of(address, device, setpoint.unit, setpoint.high - setpoint.low)

        written = steps(setpoint.address)
        readback = steps(setpoint.readback or setpoint.address)
        return Resolution(written, None if readback == written else readback, setpoint.resolution)

    @cached_property
    def channel_index(self) -> dict[str, int]:
        return {channel.name: index for index, channel in enumerate(self.channels)}

    @cached_property
    def setpoint_index(self) -> dict[str, int]:
        return {setpoint.name: index for index, setpoint in enumerate(self.setpoints)}


def with_url(plant: PlantConfig, url: str) -> PlantConfig:
    """The same plant at another address. `NAME=URL` picks one of several devices."""
    name, named, rest = url.partition("=")
    if named and name.isidentifier():
        url = rest
    elif len(plant.devices) == 1:
        (name,) = plant.devices
    else:
        raise InputError(f"--plant: write NAME=URL, where NAME is one of {', '.join(plant.devices)}")
    if name not in plant.devices:
        raise InputError(f"--plant: no device is named {name}; there is {', '.join(plant.devices)}")
    content = plant.model_dump(exclude_unset=True)
    content["devices"][name]["url"] = url
    try:
        return PlantConfig.model_validate(content, context={"folder": Path()})
    except ValidationError as error:
        raise InputError(f"--plant: {cause_of(error.errors()[0])}") from None
