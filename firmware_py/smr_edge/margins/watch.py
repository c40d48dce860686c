"""One margin: its model's bound for a state of the core, compared with its limit."""

import math
from collections.abc import Mapping
from functools import cache

from smr_edge.config.margins import MarginLimit
from smr_edge.core.findings import Margin, MarginStatus
from smr_edge.margins.sampling import QUANTITIES, Lattice, MarginModel
from smr_edge.margins.signals import CoreSignals, CoreState

_SMALLEST_LOAD = 1e-3  # keeps a ratio finite at zero power


class MarginWatch:
    """Assesses a temperature, which must stay at or below its limit."""

    unit = "K"

    def __init__(self, name: str, limit: MarginLimit, model: MarginModel, signals: CoreSignals) -> None:
        self.name = name
        self._limit = limit.limit
        self._applies_above_percent = limit.applies_above_percent
        self._model = model
        self._gauges = {
            quantity: signals.gauges[QUANTITIES[quantity].signal] for quantity in model.quantities
        }
        self._signal_names = {QUANTITIES[quantity].signal for quantity in model.quantities}
        # An estimated signal has a wider error, so each set of estimated signals has a lattice of its own.
        self._lattice = cache(lambda estimated: Lattice(model, signals.steps, signals.errors(estimated)))

    def assess(self, core: CoreState, time_s: float, doubt: str | None = None) -> Margin:
        """The margin in this state of the core.

        `doubt` says why the model may be too hopeful here. It makes a safe margin unknown. An exceeded
        margin stays exceeded, so that a core which gets worse does not lose its run-back.
        """
        if not self.applies(core):
            note = f"applies above {self._applies_above_percent:g} % power"
            return self._without_figures("not_applicable", note, time_s, core.estimated.get("power", ()))
        if missing := self.missing_reading(core.values):
            return self.unknown(missing, time_s)

        estimated_from = self._estimated_channels(core)
        estimate, bound, why_outside = self._lattice(tuple(core.estimated))(core.values)
        doubt = doubt or self._model.why_too_hopeful(core.values)
        if why_outside is not None:
            note = why_outside if doubt is None else f"{doubt}; {why_outside}"
            return self._without_figures("unknown", note, time_s, estimated_from)

        estimate, bound = self._from_load(estimate), self._from_load(bound)
        status: MarginStatus = "safe" if self._keeps_limit(bound) else "exceeded"
        if status == "safe" and doubt is not None:
            return self._without_figures("unknown", doubt, time_s, estimated_from)
        return Margin(
            self.name, self.unit, status, estimate, bound, self._limit, time_s, estimated_from=estimated_from
        )

    def applies(self, core: CoreState) -> bool:
        """Whether the power is high enough for this margin to matter. It does if the power is unknown."""
        return not (self._applies_above_percent > 0 and core.values["heat"] < self._applies_above_percent)

    def missing_reading(self, values: Mapping[str, float]) -> str | None:
        """Which reading the model lacks, in words, or None if it has them all."""
        for quantity, gauge in self._gauges.items():
            if not math.isfinite(values[quantity]):
                return gauge.missing
        return None

    def unknown(self, note: str, time_s: float) -> Margin:
        return self._without_figures("unknown", note, time_s, ())

    def objection(self, margin: Margin) -> str | None:
        """Why a predicted margin forbids an operating point, or None if it does not."""
        if margin.status == "unknown":
            return f"{margin.name} would be unknown: {margin.note}"
        if margin.status == "exceeded":
            return f"{margin.name} {self._excess_in_words(margin)}"
        return None

    def _estimated_channels(self, core: CoreState) -> tuple[str, ...]:
        channels: tuple[str, ...] = ()
        for signal, names in core.estimated.items():
            if signal in self._signal_names:
                channels += names
        return channels

    def _without_figures(
        self, status: MarginStatus, note: str, time_s: float, estimated_from: tuple[str, ...]
    ) -> Margin:
        return Margin(
            self.name, self.unit, status, math.nan, math.nan, self._limit, time_s, note, estimated_from
        )

    def _from_load(self, load: float) -> float:
        return load

    def _keeps_limit(self, bound: float) -> bool:
        return bound <= self._limit

    def _excess_in_words(self, margin: Margin) -> str:
        return f"could reach {margin.bound:.0f} K, above its limit of {margin.limit:g} K"


class RatioWatch(MarginWatch):
    """Assesses a ratio, which must stay at or above its limit. Its model gives the inverse of the ratio."""

    unit = ""

    def _from_load(self, load: float) -> float:
        return 1 / max(load, _SMALLEST_LOAD)

    def _keeps_limit(self, bound: float) -> bool:
        return bound >= self._limit

    def _excess_in_words(self, margin: Margin) -> str:
        return f"could fall to {margin.bound:.2f}, below its limit of {margin.limit:g}"
