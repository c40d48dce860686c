"""Each configured margin now, and at the operating points of the graph."""

from typing import Annotated, NamedTuple

from smr_edge.config.graph import Node
from smr_edge.config.margins import MarginsConfig, SteadyStates
from smr_edge.config.plant import PlantConfig
from smr_edge.core.findings import Margin, Readings
from smr_edge.core.state import Saved, Stateful
from smr_edge.core.timer import PeriodTimer
from smr_edge.margins.fuel import FuelTemperature, HotRod
from smr_edge.margins.heat_flux import HeatFlux
from smr_edge.margins.history import Outlook, PowerHistory
from smr_edge.margins.reflood import RefloodTemperature
from smr_edge.margins.sampling import Draws
from smr_edge.margins.signals import CoreSignals, CoreState
from smr_edge.margins.watch import MarginWatch, RatioWatch
from smr_edge.margins.water import why_not_liquid

# How far `core.steady` is extrapolated above its last row. It covers an arrival band and the overshoot.
_BEYOND_STEADY_TABLE_PERCENT = 10.0
_BOILING_CRISIS_RATIO = 1.0  # below this critical heat flux ratio the rod is no longer wetted


class _OperatingPoint(NamedTuple):
    power_percent: float
    pressure_mpa: float | None


def _build_watches(config: MarginsConfig, signals: CoreSignals, draws: Draws) -> list[MarginWatch]:
    """The configured margins. Their models take their random samples in this order."""
    rod = HotRod(config.rod, draws) if config.rod else None
    watches = []
    if rod and (fuel := config.fuel_temperature):
        watches.append(MarginWatch("fuel_temperature", fuel, FuelTemperature(rod, fuel.limit), signals))
    if flux := config.critical_heat_flux_ratio:
        watches.append(RatioWatch("critical_heat_flux_ratio", flux, HeatFlux(flux, draws), signals))
    if rod and (reflood := config.reflood_temperature):
        model = RefloodTemperature(reflood, rod, draws)
        watches.append(MarginWatch("reflood_temperature", reflood, model, signals))
    return watches


def _why_not_water_cooled(steady: SteadyStates) -> str | None:
    """While it is cold, a gas-cooled core reads like a water-cooled one. Only its design tells them apart."""
    hottest_k = max((*steady.inlet_k, *steady.outlet_k), default=None)
    if hottest_k is None or (why := why_not_liquid(steady.pressure_mpa, hottest_k)) is None:
        return None
    return f"core.steady is not that of a water-cooled core: {why}"


class MarginMonitor(Stateful):
    """Bounds the configured margins from the readings, and predicts them at operating points."""

    _timer: Annotated[PeriodTimer, Saved("timer")]
    _margins: Annotated[tuple[Margin, ...], Saved("margins")]
    _history: Annotated[PowerHistory | None, Saved("history")]
    _outlook: Annotated[Outlook | None, Saved("outlook")]

    def __init__(self, plant: PlantConfig, config: MarginsConfig, cycle_s: float = 0.1) -> None:
        """`cycle_s` is the time between two calls of `step`."""
        self._timer = PeriodTimer(config.period_s, cycle_s)
        self._watches: list[MarginWatch] = []
        self._margins = ()
        self._history = self._outlook = None
        self._objections: dict[_OperatingPoint, str | None] = {}
        if config.core is None:
            return
        draws = Draws(config.samples, config.seed)
        self._signals = CoreSignals(plant, config.core, draws)
        self._watches = _build_watches(config, self._signals, draws)
        self._heat_flux = next((watch for watch in self._watches if isinstance(watch, RatioWatch)), None)
        self._steady = config.core.steady
        self._not_water_cooled = _why_not_water_cooled(self._steady)
        self._history = PowerHistory(config.core)
        self._outlook = Outlook(self._steady)

    def step(self, readings: Readings) -> tuple[Margin, ...]:
        """New margins once in each period, and the same tuple in between."""
        time_s, last = readings.time_s, self._margins
        if not (self._history and self._outlook and self._watches and self._timer.elapsed_s(time_s)):
            return last
        core = self._signals.read(readings)
        core.values["heat"], core.values["prior_power"] = self._history.update(time_s, core.values["power"])
        elapsed_s = max(time_s - last[0].time_s, 0) if last else 0.0
        outlook_changed = self._outlook.observe(core.values, elapsed_s)
        if outlook_changed:
            self._objections.clear()
        self._margins = self._assess(core, time_s, self._not_water_cooled)
        return self._margins

    def predict(self, node: Node) -> tuple[Margin, ...]:
        """The margins once the plant has settled at the point. Empty if the point gives no power."""
        point = self._operating_point(node)
        if point is None or self._outlook is None:
            return ()
        # No overshoot is added to a point at which the reactor is shut down.
        overshoot_percent = self._steady.overshoot_percent if point.power_percent > 0 else 0.0
        values = self._outlook.at(point.power_percent + overshoot_percent, point.pressure_mpa)
        time_s = self._margins[0].time_s if self._margins else 0.0
        why_unknown = self._not_water_cooled
        last_row_percent = self._steady.power_percent[-1]
        if point.power_percent > last_row_percent + _BEYOND_STEADY_TABLE_PERCENT:
            why_unknown = why_unknown or f"core.steady ends at {last_row_percent:g} % power"
        return self._assess(CoreState(values, {}), time_s, why_unknown)

    def forbids(self, node: Node) -> str | None:
        """Why the plant may not go to this operating point, or None if it may."""
        point = self._operating_point(node)
        if point is None:
            return None
        if point not in self._objections:
            predicted = zip(self._watches, self.predict(node), strict=True)
            objections = [words for watch, margin in predicted if (words := watch.objection(margin))]
            self._objections[point] = "; ".join(objections) if objections else None
        return self._objections[point]

    def after_restore(self) -> None:
        self._objections.clear()

    def _assess(self, core: CoreState, time_s: float, why_unknown: str | None) -> tuple[Margin, ...]:
        """Every margin in one state of the core. With `why_unknown`, none of those that apply is computed."""
        if why_unknown is not None:
            return tuple(
                watch.unknown(why_unknown, time_s) if watch.applies(core) else watch.assess(core, time_s)
                for watch in self._watches
            )
        # All the models need liquid water, and the outlet is where it is hottest.
        doubt = None
        if "outlet" in core.values:
            doubt = why_not_liquid(core.values["pressure"], core.values["outlet"])
        if self._heat_flux is None:
            return tuple(watch.assess(core, time_s, doubt) for watch in self._watches)

        # The two temperatures also need a wetted rod, which is what the heat flux ratio judges.
        ratio = self._heat_flux.assess(core, time_s, doubt)
        if ratio.bound < _BOILING_CRISIS_RATIO:
            doubt = doubt or "the rod may be dry: the critical heat flux ratio could be below 1"
        elif ratio.status == "unknown" and self._heat_flux.missing_reading(core.values) is None:
            doubt = doubt or f"the rod may be dry: for the critical heat flux, {ratio.note}"
        return tuple(
            ratio if watch is self._heat_flux else watch.assess(core, time_s, doubt)
            for watch in self._watches
        )

    def _operating_point(self, node: Node) -> _OperatingPoint | None:
        if not self._watches:
            return None
        power_percent = self._signals.gauges["power"].at(node)
        if power_percent is None:
            return None
        return _OperatingPoint(power_percent, self._signals.gauges["pressure"].at(node))
