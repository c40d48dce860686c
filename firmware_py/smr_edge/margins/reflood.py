"""The peak clad temperature if the core were to empty and reflood now."""

from collections.abc import Mapping

import numpy as np

from smr_edge.bundles.bundle import load_bundle
from smr_edge.config.margins import RefloodLimit
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.margins.fuel import HotRod
from smr_edge.margins.sampling import Draws, Sampled, SurrogateSampler
from smr_edge.margins.surrogate import Surrogate


class RefloodTemperature:
    """The model of the reflood margin. Its load is a surrogate's peak clad temperature in K."""

    quantities: tuple[str, ...] = ("heat", "prior_power", "outlet", "pressure")

    def __init__(self, config: RefloodLimit, rod: HotRod, draws: Draws) -> None:
        self.allowance = config.model_error_k
        self._rod = rod
        model = Surrogate(load_bundle(config.model, "surrogate"))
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
        self._sampler = SurrogateSampler(model, draws, "at_most")

    def __call__(self, core: Mapping[str, Floats]) -> Sampled:
        surface_k, mean_k, centre_k = self._rod.temperatures(core)
        # With the cooling gone, the pellet's stored heat spreads to the clad.
        rod_k, why = self._rod.within_data(mean_k, surface_k, centre_k)
        # The error of a reading near zero may make the power negative.
        live = {"prior_power_percent": np.maximum(core["prior_power"], 0), "rod_temperature_k": rod_k}
        rows = np.column_stack(
            [live[source] if isinstance(source, str) else source for source in self._sources]
        )
        peaks_k, why_outside = self._sampler.sample(rows)
        return Sampled(peaks_k, why or why_outside)

    def why_too_hopeful(self, core: Mapping[str, float]) -> str | None:
        return self._rod.why_boiling_is_unknown(core)
