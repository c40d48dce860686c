"""The margins file: how the readings describe the core, and the limits that it must keep."""

from itertools import pairwise
from operator import attrgetter
from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from smr_edge.config.schema import Name, RelativePath, Schema


class Signal(Schema):
    """One quantity of the core: the mean of its good channels. Figures are in the channels' unit."""

    channels: tuple[Name, ...] = Field(min_length=1)
    uncertainty: NonNegativeFloat = 0.0  # one standard deviation, on top of the channels' own
    virtual_uncertainty: PositiveFloat | None = None  # virtual values count only if this is given
    setpoint: Name | None = None  # gives the value at an operating point; power and pressure only


class SteadyStates(Schema):
    """What the core settles to at each power. Operating points are judged by it."""

    power_percent: tuple[NonNegativeFloat, ...] = Field(min_length=2)
    flow_kg_s: tuple[PositiveFloat, ...] = ()
    inlet_k: tuple[PositiveFloat, ...] = ()
    outlet_k: tuple[PositiveFloat, ...] = ()
    pressure_mpa: PositiveFloat
    overshoot_percent: NonNegativeFloat = 2.0  # added to a point's power, so that arriving breaks no limit

    @model_validator(mode="after")
    def _a_table(self) -> Self:
        if any(low >= high for low, high in pairwise(self.power_percent)):
            raise ValueError("power_percent must rise")
        for name in ("flow_kg_s", "inlet_k", "outlet_k"):
            if len(getattr(self, name)) not in (0, len(self.power_percent)):
                raise ValueError(f"{name} needs one value for each of power_percent")
        return self


class DecayHeat(Schema):
    """The groups of fission products whose heat decays after the power has fallen."""

    fractions: tuple[PositiveFloat, ...] = Field(min_length=1)  # of the power, in equilibrium
    rates_per_s: tuple[PositiveFloat, ...]

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if len(self.fractions) != len(self.rates_per_s) or sum(self.fractions) >= 1:
            raise ValueError("give one rate for each fraction, and fractions that sum to less than 1")
        return self


class Core(Schema):
    """Which channels describe the core, and how it behaves by design."""

    rated_power_mw: PositiveFloat
    power: Signal
    pressure: Signal
    flow: Signal | None = None
    inlet: Signal | None = None
    outlet: Signal | None = None
    steady: SteadyStates
    fuel_time_constant_s: PositiveFloat = 15.0  # the fuel cools no faster than this when the power falls
    decay_heat: DecayHeat | None = None  # for a power signal that shows fission alone


class Uncertain(Schema):
    """A normal distribution, cut off at three standard deviations."""

    value: float
    sigma: NonNegativeFloat = 0.0


class Positive(Uncertain):
    """An uncertain figure whose samples are all above zero."""

    @model_validator(mode="after")
    def _above_zero(self) -> Self:
        if self.value <= 3 * self.sigma:
            raise ValueError("value must be above zero by more than three sigma")
        return self


class Rod(Schema):
    """The hottest spot of the hottest fuel rod."""

    peak_linear_power_kw_m: Positive  # at rated power
    diameter_m: PositiveFloat
    clad_thickness_m: PositiveFloat
    pellet_diameter_m: PositiveFloat
    clad_conductivity_w_mk: Positive
    gap_conductance_w_m2k: Positive
    film_coefficient_w_m2k: Positive
    conductivity: RelativePath  # a bundle from `smr train fuel`
    conductivity_at: dict[str, float] = {}  # its inputs besides temperature_k

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.pellet_diameter_m > self.diameter_m - 2 * self.clad_thickness_m:
            raise ValueError("the pellet does not fit inside the clad")
        return self


class MarginLimit(Schema):
    """A margin's limit, and the power from which it applies."""

    limit: PositiveFloat
    applies_above_percent: NonNegativeFloat  # of rated power, decay heat included


class HeatFluxLimit(MarginLimit):
    """The hot channel: the coolant around the hottest rod."""

    heated_length_m: PositiveFloat
    heated_diameter_m: PositiveFloat  # four times the flow area over the heated perimeter
    flow_area_m2: PositiveFloat  # of the whole core
    flow_share: Positive  # the channel's mass flux over the measured flow per flow area
    rod_heat_flux_kw_m2: Positive  # along the rod on average, at rated power
    peak_heat_flux_kw_m2: Positive


class RefloodLimit(MarginLimit):
    """The limit on the clad's temperature in a reflood, and the surrogate that predicts it."""

    model: RelativePath  # a surrogate of the peak clad temperature in K
    inputs: dict[str, Literal["prior_power_percent", "rod_temperature_k"] | Uncertain]
    model_error_k: NonNegativeFloat  # for the physics behind the surrogate; added to the bound


class MarginsConfig(Schema):
    """The margins file. A margin that is left out is not computed."""

    version: Literal[1] = 1
    period_s: float = Field(1.0, gt=0, le=1)
    samples: int = Field(500, ge=59, le=2000)  # 59 is the fewest that give 95/95
    seed: int = Field(0, ge=0)
    core: Core | None = None
    rod: Rod | None = None
    fuel_temperature: MarginLimit | None = None  # K, at most
    critical_heat_flux_ratio: HeatFluxLimit | None = None  # at least
    reflood_temperature: RefloodLimit | None = None  # K, at most

    @model_validator(mode="after")
    def _complete(self) -> Self:
        needs = {
            "fuel_temperature": ("core", "rod", "core.outlet", "core.steady.outlet_k"),
            "reflood_temperature": ("core", "rod", "core.outlet", "core.steady.outlet_k"),
            "critical_heat_flux_ratio": (
                *("core", "core.flow", "core.inlet", "core.steady.flow_kg_s", "core.steady.inlet_k"),
            ),
        }
        for margin, paths in needs.items():
            for path in paths if getattr(self, margin) else ():
                if not attrgetter(path)(self):
                    raise ValueError(f"{margin} needs {path}")
        return self
