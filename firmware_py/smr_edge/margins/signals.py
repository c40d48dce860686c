"""From channels to the signals that margins read. Those of the core are in %, MPa, kg/s and K."""

import math
from collections.abc import Callable
from typing import NamedTuple

from smr_edge.config.graph import Node
from smr_edge.config.margins import Core, Signal
from smr_edge.config.plant import PlantConfig
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Readings
from smr_edge.core.frame import Floats, Quality
from smr_edge.core.units import conversion
from smr_edge.margins.lattice import QUANTITIES
from smr_edge.margins.sampling import Draws

_GOOD, _VIRTUAL = int(Quality.GOOD), int(Quality.VIRTUAL)
_UNITS = {"power": "%", "pressure": "MPa", "flow": "kg/s", "inlet": "K", "outlet": "K"}
SIGNALS = tuple(_UNITS)
_FLOW_STEPS = 40  # lattice steps from no flow to the plant's highest


class CoreState(NamedTuple):
    """The core at one moment."""

    values: dict[str, float]  # by signal or quantity; NaN where there is no usable reading
    estimated: dict[str, tuple[str, ...]]  # the signals that rest on virtual values, with those channels


# Gives the factor and offset that turn a value in some unit into the signal's unit.
Converter = Callable[[str], tuple[float, float]]


def _core_converter(name: str, rated_power_mw: float) -> Converter:
    def convert(unit: str) -> tuple[float, float]:
        try:
            if name == "power" and unit.endswith("W"):
                return conversion(unit, "MW")[0] * 100 / rated_power_mw, 0.0
            return conversion(unit, _UNITS[name])
        except ValueError as error:
            raise InputError(f"margins: core.{name}: {error}") from None

    return convert


def _unconverted(_unit: str) -> tuple[float, float]:
    return 1.0, 0.0


class Gauge:
    """Reads one signal: the mean of its usable channels. `place` names it in messages."""

    def __init__(
        self, place: str, signal: Signal, plant: PlantConfig, convert: Converter = _unconverted
    ) -> None:
        for channel in signal.channels:
            if channel not in plant.channel_index:
                raise InputError(f"{place}: the plant has no channel {channel!r}")
        self._columns = [plant.channel_index[channel] for channel in signal.channels]
        channels = [plant.channels[column] for column in self._columns]
        if len({channel.unit for channel in channels}) > 1:
            raise InputError(f"{place}: its channels must share one unit")
        self._factor, self._offset = convert(channels[0].unit)
        self._takes_virtual = signal.virtual_uncertainty is not None
        # Redundant channels may share a calibration error, and any may be the last one left.
        own = max(math.hypot(channel.noise, channel.uncertainty) for channel in channels)
        self.sigma = self._factor * math.hypot(own, signal.uncertainty)
        self.virtual_sigma = math.hypot(self.sigma, self._factor * (signal.virtual_uncertainty or 0.0))
        self.missing = f"no good reading of {' or '.join(signal.channels)}"
        self._signal = signal
        if signal.setpoint is not None:
            if signal.setpoint not in plant.setpoint_index:
                raise InputError(f"{place}: the plant has no set point {signal.setpoint!r}")
            unit = plant.setpoints[plant.setpoint_index[signal.setpoint]].unit
            self._setpoint_factor, self._setpoint_offset = convert(unit)

    def read(self, values: list[float], quality: list[int]) -> tuple[float, tuple[str, ...]]:
        """The value, or NaN, and the channels whose virtual values it was computed from."""
        usable = []
        for column in self._columns:
            if quality[column] == _GOOD:
                usable.append(values[column])
        estimated_from: tuple[str, ...] = ()
        if not usable and self._takes_virtual:
            for name, column in zip(self._signal.channels, self._columns, strict=True):
                if quality[column] == _VIRTUAL:
                    usable.append(values[column])
                    estimated_from += (name,)
        if not usable:
            return math.nan, ()
        return sum(usable) / len(usable) * self._factor + self._offset, estimated_from

    def half_width(self, half_widths: Floats) -> float:
        """The widest band among its channels, given the band of each of the plant's."""
        return self._factor * float(half_widths[self._columns].max())

    def at(self, node: Node) -> float | None:
        """The value at an operating point: its set point, or else the top of its arrival band."""
        if self._signal.setpoint in node.setpoints:
            return node.setpoints[str(self._signal.setpoint)] * self._setpoint_factor + self._setpoint_offset
        for channel in self._signal.channels:
            if channel in node.arrive and math.isfinite(node.arrive[channel].max):
                return node.arrive[channel].max * self._factor + self._offset
        return None


class CoreSignals:
    """All the configured signals of the core, with the random samples of their errors."""

    def __init__(self, plant: PlantConfig, core: Core, draws: Draws) -> None:
        self.gauges: dict[str, Gauge] = {}
        for name in SIGNALS:
            if (signal := getattr(core, name)) is None:
                continue
            place = f"margins: core.{name}"
            if signal.setpoint is not None and name not in ("power", "pressure"):
                raise InputError(f"{place}: only power and pressure take a setpoint")
            self.gauges[name] = Gauge(place, signal, plant, _core_converter(name, core.rated_power_mw))
        self._draws = {name: draws.standard() for name in SIGNALS}
        flow_step = max(core.steady.flow_kg_s, default=1.0) / _FLOW_STEPS
        self.steps = {name: quantity.step or flow_step for name, quantity in QUANTITIES.items()}

    def errors(self, estimated: tuple[str, ...]) -> dict[str, Floats]:
        """Samples of each signal's error. It is wider for the signals named in `estimated`."""
        return {
            name: self._draws[name] * (gauge.virtual_sigma if name in estimated else gauge.sigma)
            for name, gauge in self.gauges.items()
        }

    def half_widths(self, half_widths: Floats) -> dict[str, float]:
        """The band of each signal, in the core's units, given the band of each channel."""
        return {name: gauge.half_width(half_widths) for name, gauge in self.gauges.items()}

    def read(self, readings: Readings) -> CoreState:
        """Each signal's value, in the core's units."""
        values, quality = readings.values.tolist(), readings.quality.tolist()
        core = CoreState({}, {})
        for name, gauge in self.gauges.items():
            core.values[name], estimated_from = gauge.read(values, quality)
            if estimated_from:
                core.estimated[name] = estimated_from
        return core
