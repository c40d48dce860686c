"""The margins stage: each configured margin now, and at the operating points of the graph."""

import math
from collections.abc import Mapping
from functools import cache

from smr_edge.config.graph import Node
from smr_edge.config.margins import Core, Limit, MarginsConfig
from smr_edge.config.plant import PlantConfig
from smr_edge.core.findings import Margin, Readings, State
from smr_edge.core.frame import Floats
from smr_edge.margins.fuel import FuelTemperature, HotRod
from smr_edge.margins.heat_flux import HeatFlux
from smr_edge.margins.history import Outlook, PowerHistory
from smr_edge.margins.reflood import RefloodTemperature
from smr_edge.margins.sampling import QUANTITIES, Draws, Lattice, Model
from smr_edge.margins.signals import SIGNALS, Gauge

_FLOW_STEPS = 40
_SMALLEST_LOAD = 1e-3  # keeps a ratio finite at zero power


class _Watch:
    """One margin beside its limit. A margin without a unit is a ratio, which must stay above it."""

    def __init__(self, name: str, unit: str, limit: Limit, model: Model, sensors: "_Sensors") -> None:
        self._name, self._unit, self._limit = name, unit, limit
        self._gauges = {quantity: sensors.gauges[QUANTITIES[quantity][1]] for quantity in model.quantities}
        self._lattice = cache(lambda virtual: Lattice(model, sensors.steps, sensors.errors(virtual)))
        self._idle = f"applies above {limit.applies_above_percent:g} % power"

    def assess(self, core: Mapping[str, float], virtual: tuple[str, ...], time_s: float) -> Margin:
        name, unit, limit = self._name, self._unit, self._limit.limit
        if self._limit.applies_above_percent and core["heat"] < self._limit.applies_above_percent:
            return Margin(name, unit, "not_applicable", math.nan, math.nan, limit, time_s, self._idle)
        for quantity, gauge in self._gauges.items():
            if not math.isfinite(core[quantity]):
                return Margin(name, unit, "unknown", math.nan, math.nan, limit, time_s, gauge.missing)
        estimate, bound, why = self._lattice(virtual)(core)
        if why:
            return Margin(name, unit, "unknown", math.nan, math.nan, limit, time_s, why)
        if not unit:
            estimate, bound = 1 / max(estimate, _SMALLEST_LOAD), 1 / max(bound, _SMALLEST_LOAD)
        safe = bound <= limit if unit else bound >= limit
        return Margin(name, unit, "safe" if safe else "exceeded", estimate, bound, limit, time_s)


class _Sensors:
    def __init__(self, plant: PlantConfig, core: Core, draws: Draws) -> None:
        signals = {name: getattr(core, name) for name in SIGNALS}
        self.gauges = {
            name: Gauge(name, signal, plant, core.rated_power_mw)
            for name, signal in signals.items()
            if signal
        }
        self._draws = {name: draws.standard() for name in SIGNALS}
        flow_step = max(core.steady.flow_kg_s, default=1.0) / _FLOW_STEPS
        self.steps = {name: step or flow_step for name, (step, _) in QUANTITIES.items()}

    def errors(self, virtual: tuple[str, ...]) -> dict[str, Floats]:
        return {
            name: self._draws[name] * (gauge.virtual_sigma if name in virtual else gauge.sigma)
            for name, gauge in self.gauges.items()
        }

    def read(self, readings: Readings) -> tuple[dict[str, float], tuple[str, ...]]:
        """Each signal's value, and the names of those that are virtual."""
        values, quality = readings.values.tolist(), readings.quality.tolist()
        core: dict[str, float] = {}
        virtual: tuple[str, ...] = ()
        for name, gauge in self.gauges.items():
            core[name], stands_in = gauge.read(values, quality)
            if stands_in:
                virtual += (name,)
        return core, virtual


def _watches(config: MarginsConfig, sensors: _Sensors, draws: Draws) -> list[_Watch]:
    fuel, flux, reflood = config.fuel_temperature, config.critical_heat_flux_ratio, config.reflood_temperature
    rod = HotRod(config.rod, draws) if config.rod else None
    watches = []
    if fuel and rod:
        watches.append(_Watch("fuel_temperature", "K", fuel, FuelTemperature(rod, fuel.limit), sensors))
    if flux:
        watches.append(_Watch("critical_heat_flux_ratio", "", flux, HeatFlux(flux, draws), sensors))
    if reflood and rod:
        model = RefloodTemperature(reflood, rod, draws)
        watches.append(_Watch("reflood_temperature", "K", reflood, model, sensors))
    return watches


def _objection(margin: Margin) -> str | None:
    if margin.status == "unknown":
        return f"{margin.name} would be unknown: {margin.note}"
    if margin.status != "exceeded":
        return None
    if margin.unit:
        return f"{margin.name} could reach {margin.bound:.0f} K, above its limit of {margin.limit:g} K"
    return f"{margin.name} could fall to {margin.bound:.2f}, below its limit of {margin.limit:g}"


class MarginMonitor:
    def __init__(self, plant: PlantConfig, config: MarginsConfig) -> None:
        self._period_s = config.period_s
        self._watches: list[_Watch] = []
        self._margins: tuple[Margin, ...] = ()
        self._objections: dict[tuple[float, float | None], str | None] = {}
        if config.core is None:
            return
        draws = Draws(config.samples, config.seed)
        self._sensors = _Sensors(plant, config.core, draws)
        self._watches = _watches(config, self._sensors, draws)
        self._history, self._outlook = PowerHistory(config.core), Outlook(config.core.steady)
        self._overshoot_percent = config.core.steady.overshoot_percent

    def step(self, readings: Readings) -> tuple[Margin, ...]:
        """New margins once in each period, and the same tuple in between."""
        time_s, last = readings.time_s, self._margins
        if not self._watches or (last and self._tick(time_s) == self._tick(last[0].time_s)):
            return last
        core, virtual = self._sensors.read(readings)
        core["heat"], core["prior_power"] = self._history.update(time_s, core["power"])
        if self._outlook.observe(core, max(time_s - last[0].time_s, 0) if last else 0.0):
            self._objections.clear()
        self._margins = tuple([watch.assess(core, virtual, time_s) for watch in self._watches])
        return self._margins

    def predict(self, node: Node) -> tuple[Margin, ...]:
        """The margins once the plant has settled at the point. Empty if the point gives no power."""
        point = self._point(node)
        if point is None:
            return ()
        # No overshoot is added to a point at which the reactor is shut down.
        core = self._outlook.at(point[0] + (self._overshoot_percent if point[0] > 0 else 0.0), point[1])
        time_s = self._margins[0].time_s if self._margins else 0.0
        return tuple(watch.assess(core, (), time_s) for watch in self._watches)

    def forbids(self, node: Node) -> str | None:
        """Why the plant may not go to this operating point, or None if it may."""
        point = self._point(node)
        if point is None:
            return None
        if point not in self._objections:
            self._objections[point] = "; ".join(filter(None, map(_objection, self.predict(node)))) or None
        return self._objections[point]

    def snapshot(self) -> State:
        if not self._watches:
            return {}
        margins = [list(margin) for margin in self._margins]
        return {"margins": margins, "history": self._history.snapshot(), "outlook": self._outlook.snapshot()}

    def restore(self, state: State) -> None:
        if self._watches and state:
            self._margins = tuple(Margin(*margin) for margin in state["margins"])
            self._history.restore(state["history"])
            self._outlook.restore(state["outlook"])
            self._objections.clear()

    def _tick(self, time_s: float) -> float:
        # A sum of tenths may fall just short of the whole second.
        return (time_s + 1e-6) // self._period_s

    def _point(self, node: Node) -> tuple[float, float | None] | None:
        power_percent = self._sensors.gauges["power"].at(node) if self._watches else None
        return None if power_percent is None else (power_percent, self._sensors.gauges["pressure"].at(node))
