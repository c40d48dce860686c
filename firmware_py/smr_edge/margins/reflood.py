"""The peak clad temperature if the core were to empty and reflood now."""

from collections.abc import Mapping

import numpy as np

from smr_edge.bundles.bundle import load_bundle
from smr_edge.config.margins import RefloodLimit
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.margins.fuel import HotRod
from smr_edge.margins.sampling import Draws, Sampled
from smr_edge.margins.surrogate import Z_95, Surrogate


class RefloodTemperature:
    quantities: tuple[str, ...] = ("heat", "prior_power", "outlet", "pressure")

    def __init__(self, config: RefloodLimit, rod: HotRod, draws: Draws) -> None:
        self.allowance = config.model_error_k
        self._rod = rod
        self._model = model = Surrogate(load_bundle(config.model, "surrogate"))
        if sorted(model.inputs) != sorted(config.inputs):
            raise InputError(
                f"reflood_temperature.inputs: {config.model} needs exactly: {', '.join(model.inputs)}"
            )
        if model.settings.unit not in (None, "K"):
            raise InputError(f"{config.model}: gives {model.settings.unit}, where K is needed")
        self._sources: list[str | Floats] = []
        for name, low, high in zip(model.inputs, model.settings.low, model.settings.high, strict=True):
            source = config.inputs[name]
            if not isinstance(source, str) and not low <= source.value <= high:
                raise InputError(
                    f"reflood_temperature.inputs.{name}: the model holds from {low:.4g} to {high:.4g}"
                )
            self._sources.append(source if isinstance(source, str) else draws.of(source))
        self._surrogate_error = draws.standard()

    def __call__(self, core: Mapping[str, Floats]) -> Sampled:
        surface_k, mean_k, centre_k = self._rod.temperatures(core)
        # With the cooling gone, the pellet's stored heat spreads to the clad.
        rod_k, why = self._rod.within_data(mean_k, surface_k, centre_k)
        live = {"prior_power_percent": core["prior_power"], "rod_temperature_k": rod_k}
        # A hotter rod and more decay heat raise the peak, so the domain's lower edge bounds what is below.
        rows = np.column_stack([
            np.maximum(live[source], low) if isinstance(source, str) else source
            for source, low in zip(self._sources, self._model.settings.low, strict=True)
        ])  # fmt: skip
        nominal = self._model.predict(rows[:1])
        peaks_k = self._model.mean(rows) + self._surrogate_error * (nominal.upper - nominal.mean) / Z_95
        outside = self._model.outside(rows)
        peaks_k[outside] = np.nan
        return Sampled(peaks_k, why or (self._model.why_outside(rows[outside][0]) if outside.any() else ""))
