"""The three margins of a water-cooled core: fuel temperature, critical heat flux and reflood."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Annotated, NamedTuple

from smr_edge.config.graph import Node
from smr_edge.config.margins import Core, MarginLimit, MarginsConfig, SteadyStates
from smr_edge.config.plant import PlantConfig
from smr_edge.core.findings import Margin, Readings
from smr_edge.core.frame import Floats
from smr_edge.core.state import Saved
from smr_edge.margins.fuel import FuelTemperature, HotRod
from smr_edge.margins.group import MarginGroup
from smr_edge.margins.heat_flux import HeatFlux
from smr_edge.margins.history import ADVERSE_SIGN, Outlook, PowerHistory
from smr_edge.margins.lattice import QUANTITIES, CoreModel, Lattice
from smr_edge.margins.reflood import RefloodTemperature
from smr_edge.margins.sampling import Draws
from smr_edge.margins.signals import CoreSignals, CoreState
from smr_edge.margins.watch import MarginWatch
from smr_edge.margins.water import why_not_liquid

# How far `core.steady` is extrapolated above its last row. It covers an arrival band and the overshoot.
_BEYOND_STEADY_TABLE_PERCENT = 10.0
_BOILING_CRISIS_RATIO = 1.0  # below this critical heat flux ratio the rod is no longer wetted
_SMALLEST_LOAD = 1e-3  # keeps a ratio finite at zero power
_STATUS_FROM_BEST = ("not_applicable", "safe", "unknown", "exceeded")


class _OperatingPoint(NamedTuple):
    power_percent: float
    pressure_mpa: float | None


class _CoreMargin:
    """One margin's model, and the signals of the core that it reads."""

    def __init__(
        self, watch: MarginWatch, limit: MarginLimit, model: CoreModel, signals: CoreSignals
    ) -> None:
        self.watch = watch
        self._applies_above_percent = limit.applies_above_percent
        self._model = model
        self._gauges = {name: signals.gauges[QUANTITIES[name].signal] for name in model.quantities}
        self._signal_names = {QUANTITIES[name].signal for name in model.quantities}
        # An estimated signal has a wider error, so each set of estimated signals has a lattice of its own.
        self._lattice = cache(lambda estimated: Lattice(model, signals.steps, signals.errors(estimated)))

    def assess(self, core: CoreState, time_s: float, doubt: str | None = None) -> Margin:
        """The margin in this state of the core. `doubt` says why the model may be too hopeful here."""
        if not self.applies(core):
            note = f"applies above {self._applies_above_percent:g} % power"
            return self.watch.not_applicable(note, time_s, core.estimated.get("power", ()))
        if missing := self.missing_reading(core.values):
            return self.watch.unknown(missing, time_s)
        estimated_from: tuple[str, ...] = ()
        for signal, channels in core.estimated.items():
            if signal in self._signal_names:
                estimated_from += channels
        load = self._lattice(tuple(core.estimated))(core.values)
        doubt = doubt or self._model.why_too_hopeful(core.values)
        return self.watch.judge(load, time_s, estimated_from, doubt)

    def applies(self, core: CoreState) -> bool:
        """Whether the power is high enough for this margin to matter. It does if the power is unknown."""
        return not (self._applies_above_percent > 0 and core.values["heat"] < self._applies_above_percent)

    def missing_reading(self, values: Mapping[str, float]) -> str | None:
        """Which reading the model lacks, in words, or None if it has them all."""
        for quantity, gauge in self._gauges.items():
            if not math.isfinite(values[quantity]):
                return gauge.missing
        return None


def _ratio_of(load: float) -> float:
    return 1 / max(load, _SMALLEST_LOAD)


def _build_margins(config: MarginsConfig, signals: CoreSignals, draws: Draws) -> dict[str, _CoreMargin]:
    """The configured margins. Their models take their random samples in this order."""
    rod = HotRod(config.rod, draws) if config.rod else None
    margins = []
    if rod and (fuel := config.fuel_temperature):
        watch = MarginWatch("fuel_temperature", "K", "at_most", fuel.limit, number_format=".0f")
        margins.append(_CoreMargin(watch, fuel, FuelTemperature(rod, fuel.limit), signals))
    if flux := config.critical_heat_flux_ratio:
        watch = MarginWatch("critical_heat_flux_ratio", "", "at_least", flux.limit, _ratio_of, ".2f")
        margins.append(_CoreMargin(watch, flux, HeatFlux(flux, draws), signals))
    if rod and (reflood := config.reflood_temperature):
        watch = MarginWatch("reflood_temperature", "K", "at_most", reflood.limit, number_format=".0f")
        margins.append(_CoreMargin(watch, reflood, RefloodTemperature(reflood, rod, draws), signals))
    return {margin.watch.name: margin for margin in margins}


def _why_not_water_cooled(steady: SteadyStates) -> str | None:
    """While it is cold, a gas-cooled core reads like a water-cooled one. Only its design tells them apart."""
    hottest_k = max((*steady.inlet_k, *steady.outlet_k), default=None)
    if hottest_k is None or (why := why_not_liquid(steady.pressure_mpa, hottest_k)) is None:
        return None
    return f"core.steady is not that of a water-cooled core: {why}"


def _severity(margin: Margin) -> tuple[int, float]:
    """Sorts the results for one margin from the best to the worst."""
    return _STATUS_FROM_BEST.index(margin.status), margin.bound * (1 if margin.direction == "at_most" else -1)


class WaterCoreMargins(MarginGroup):
    """The margins that read the `core` section. They share its signals and its power history."""

    _history: Annotated[PowerHistory, Saved("history")]
    _outlook: Annotated[Outlook, Saved("outlook")]

    def __init__(self, plant: PlantConfig, config: MarginsConfig, core: Core) -> None:
        draws = Draws(config.samples, config.seed)
        self._signals = CoreSignals(plant, core, draws)
        margins = _build_margins(config, self._signals, draws)
        self._margins = list(margins.values())
        self._heat_flux = margins.get("critical_heat_flux_ratio")
        self.watches = [margin.watch for margin in self._margins]
        self._steady = core.steady
        self._not_water_cooled = _why_not_water_cooled(core.steady)
        self._history = PowerHistory(core)
        self._outlook = Outlook(core.steady)

    def step(
        self, readings: Readings, setpoints: Sequence[float], elapsed_s: float
    ) -> tuple[tuple[Margin, ...], bool]:
        core = self._signals.read(readings)
        values = core.values
        values["heat"], values["prior_power"] = self._history.update(readings.time_s, values["power"])
        outlook_changed = self._outlook.observe(values, elapsed_s)
        return self._assess(core, readings.time_s, self._not_water_cooled), outlook_changed

    def assess(self, readings: Readings, half_widths: Floats | None) -> tuple[Margin, ...]:
        """The margins for these readings, each moved to the adverse end of its band if one is given."""
        core = self._signals.read(readings)
        values, time_s = core.values, readings.time_s
        widths = {} if half_widths is None else self._signals.half_widths(half_widths)
        for name, width in widths.items():
            values[name] += ADVERSE_SIGN[name] * width
        values["heat"], values["prior_power"] = self._history.peek(time_s, values["power"])
        if not widths.get("pressure"):
            return self._assess(core, time_s, self._not_water_cooled)

        # Either end of the pressure's band may be the worse one, and not for every margin the same.
        results = []
        for pressure_mpa in (
            values["pressure"] - widths["pressure"],
            values["pressure"] + widths["pressure"],
        ):
            at_end = CoreState(values | {"pressure": pressure_mpa}, core.estimated)
            results.append(self._assess(at_end, time_s, self._not_water_cooled))
        return tuple(max(pair, key=_severity) for pair in zip(*results, strict=True))

    def key_of(self, node: Node) -> _OperatingPoint | None:
        power_percent = self._signals.gauges["power"].at(node)
        if power_percent is None:
            return None
        return _OperatingPoint(power_percent, self._signals.gauges["pressure"].at(node))

    def predict(self, node: Node, time_s: float) -> tuple[Margin, ...]:
        """The margins that the core would have once it has settled at an operating point."""
        point = self.key_of(node)
        if point is None:
            return ()
        # No overshoot is added to a point at which the reactor is shut down.
        overshoot_percent = self._steady.overshoot_percent if point.power_percent > 0 else 0.0
        values = self._outlook.at(point.power_percent + overshoot_percent, point.pressure_mpa)
        why_unknown = self._not_water_cooled
        last_row_percent = self._steady.power_percent[-1]
        if point.power_percent > last_row_percent + _BEYOND_STEADY_TABLE_PERCENT:
            why_unknown = why_unknown or f"core.steady ends at {last_row_percent:g} % power"
        return self._assess(CoreState(values, {}), time_s, why_unknown)

    def _assess(self, core: CoreState, time_s: float, why_unknown: str | None) -> tuple[Margin, ...]:
        """Every margin in one state of the core. With `why_unknown`, none of those that apply is computed."""
        if why_unknown is not None:
            return tuple(
                margin.watch.unknown(why_unknown, time_s)
                if margin.applies(core)
                else margin.assess(core, time_s)
                for margin in self._margins
            )
        # All the models need liquid water, and the outlet is where it is hottest.
        doubt = None
        if "outlet" in core.values:
            doubt = why_not_liquid(core.values["pressure"], core.values["outlet"])
        if self._heat_flux is None:
            return tuple(margin.assess(core, time_s, doubt) for margin in self._margins)

        # The two temperatures also need a wetted rod, which is what the heat flux ratio judges.
        ratio = self._heat_flux.assess(core, time_s, doubt)
        if ratio.bound < _BOILING_CRISIS_RATIO:
            doubt = doubt or "the rod may be dry: the critical heat flux ratio could be below 1"
        elif ratio.status == "unknown" and self._heat_flux.missing_reading(core.values) is None:
            doubt = doubt or f"the rod may be dry: for the critical heat flux, {ratio.note}"
        return tuple(
            [ratio if each is self._heat_flux else each.assess(core, time_s, doubt) for each in self._margins]
        )
