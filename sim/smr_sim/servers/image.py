"""The PLC's process image: every point's number as of the last step, and the rules for writing."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from smr_edge.config.plant import PlantConfig, Tag
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Command, Frame
from smr_sim.faults import Fault

_FLOAT32_ROUNDING = 1e-6
_HANDSHAKE_LIMITS = {"controller_id": 2**32 - 1, "heartbeat": 2**16 - 1}


class ServedPlant(Protocol):
    """What a server needs of a simulated plant."""

    @property
    def time_s(self) -> float: ...

    @property
    def faults(self) -> Sequence[Fault]: ...

    def advance(self, duration_s: float, /) -> object: ...

    def frame(self) -> Frame: ...

    def apply(self, command: Command, /) -> object: ...


class Image:
    """The raw numbers that both protocols read and write. A point's slot is its position in `tags`."""

    def __init__(
        self,
        plant: ServedPlant,
        config: PlantConfig,
        writable: bool,
        on_heartbeat: Callable[[], None],
        device: str | None = None,
    ) -> None:
        if device is None and len(config.devices) > 1:
            raise InputError(
                f"plant {config.name}: the simulator serves one device, not {len(config.devices)}"
            )
        self.tags = [tag for tag in config.tags() if device in (None, tag.device)]
        self.writable = [writable and tag.written for tag in self.tags]
        self.identity_slot = next((slot for slot, tag in enumerate(self.tags) if tag.role == "identity"), -1)
        self.clock_frozen = False
        self._ticks = 0
        self._frozen = False
        self._on_heartbeat = on_heartbeat
        self._plant, self._config = plant, config
        self._steps = 0
        self._sources = [_source(tag, config) for tag in self.tags]
        self._limits = {slot: _limits(tag, config) for slot, tag in enumerate(self.tags) if tag.written}
        self._numbers: list[float] | None = None
        self._outputs: list[float] = []  # the set points, the controller id and the heartbeat

    def freeze(self, frozen: bool) -> None:
        """A frozen server goes on answering with the numbers it had."""
        if frozen:
            self.numbers()
        self._frozen = frozen

    def stepped(self) -> None:
        """Note that the plant has advanced, so that the next read takes new numbers from it."""
        self._steps += 1
        if not self._frozen:
            self._numbers = None

    def numbers(self) -> list[float]:
        """Every tag's raw number, by slot. A failed instrument's is NaN."""
        if self._numbers is None:
            frame = self._plant.frame()
            handshake, points = frame.handshake, self._config.handshake
            self._outputs = [*frame.readbacks, handshake.controller_id or 0, handshake.heartbeat or 0]
            if points and not self.clock_frozen:
                self._ticks = round(self._plant.time_s / points.clock_tick_s)
            values = [*frame.values.tolist(), *self._outputs, handshake.identity or 0, bool(handshake.remote)]
            values += [self._ticks % 2**32, self._steps % 2**15]  # the clock and the life counter wrap
            self._numbers = [
                tag.raw(values[source]) for tag, source in zip(self.tags, self._sources, strict=True)
            ]
        return self._numbers

    def accepted(self, slot: int, raw: float) -> float | None:
        """The value that a written number stands for, or None if the point may not take it."""
        low, high, whole = self._limits[slot]
        tag = self.tags[slot]
        value = tag.value(raw)
        slack = 0.0 if whole else _FLOAT32_ROUNDING * max(abs(low), abs(high))
        if not math.isfinite(value) or not low - slack <= value <= high + slack or (whole and value % 1):
            return None
        return min(max(value, low), high)

    def write(self, values: Mapping[int, float]) -> None:
        """Hand accepted values to the plant. A frozen server acknowledges them and does nothing."""
        if self._frozen or not values:
            return
        self.numbers()
        outputs, roles = list(self._outputs), set()
        for slot, value in values.items():
            tag = self.tags[slot]
            outputs[self._sources[slot] - len(self._config.channels)] = value
            roles.add(tag.name if tag.role == "handshake" else tag.role)
        *setpoints, controller_id, heartbeat = outputs
        given = tuple(setpoints) if "setpoint" in roles else None
        self._plant.apply(Command(given, round(controller_id), round(heartbeat)))
        self._numbers = None  # read back what the plant took, which under local control is nothing
        if "heartbeat" in roles:
            self._on_heartbeat()


def _source(tag: Tag, config: PlantConfig) -> int:
    """Where a tag's value lies in the list that `Image.numbers` gathers."""
    if tag.role == "channel":
        return config.channel_index[tag.name]
    if tag.role in ("setpoint", "readback"):
        return len(config.channels) + config.setpoint_index[tag.name]
    others = ("controller_id", "heartbeat", "identity", "remote", "clock", "life_counter")
    return len(config.channels) + len(config.setpoints) + others.index(point_name(tag))


def point_name(tag: Tag) -> str:
    """The name under which a tag appears when the server is browsed."""
    if tag.role in ("identity", "life_counter"):
        return tag.role
    return f"{tag.name}_readback" if tag.role == "readback" else tag.name


def _limits(tag: Tag, config: PlantConfig) -> tuple[float, float, bool]:
    """The lowest and highest value that may be written to a tag, and whether it must be whole."""
    if tag.role == "handshake":
        return 0, _HANDSHAKE_LIMITS[tag.name], True
    setpoint = config.setpoints[config.setpoint_index[tag.name]]
    return setpoint.low, setpoint.high, setpoint.discrete
