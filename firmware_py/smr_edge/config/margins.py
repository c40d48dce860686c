"""The margins file: the margins of a water-cooled core, and those that the user defines."""

from itertools import pairwise
from operator import attrgetter
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    TypeAdapter,
    model_validator,
)

from smr_edge.config.expression import Expression
from smr_edge.config.schema import Name, RelativePath, Schema
from smr_edge.core.findings import Direction

WATER_CORE_MARGINS = ("fuel_temperature", "critical_heat_flux_ratio", "reflood_temperature")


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


def _figure_or_expression(value: object) -> object:
    """Choose by the value's type, so that a mistake gets one message and not one for each alternative."""
    if isinstance(value, dict | Uncertain):
        return Uncertain.model_validate(value)
    return TypeAdapter(Expression).validate_python(value)


MarginInput = Annotated[Uncertain | str, BeforeValidator(_figure_or_expression)]


class MarginChannel(Schema):
    """What a user's margin knows of one channel, beyond the plant file. Figures are in the channel's unit."""

    uncertainty: NonNegativeFloat = 0.0  # one standard deviation, on top of the channel's own
    virtual_uncertainty: PositiveFloat | None = None  # virtual values count only if this is given
    steady: Expression | None = None  # where it settles, from the set points


class CustomMarginConfig(Schema):
    """A margin that the user defines: a quantity, what is uncertain in it, and its limit."""

    model_config = ConfigDict(coerce_numbers_to_str=True)  # a category may be a number

    unit: str = Field("", max_length=20)
    expression: Expression | None = None
    model: RelativePath | None = None  # a bundle from `smr train surrogate`
    target: str | None = None  # which of the model's, if it has several
    categories: dict[str, str] = {}  # the value of each of the model's categorical inputs
    inputs: dict[str, MarginInput] = Field({}, max_length=100)
    channels: dict[Name, MarginChannel] = {}
    at_most: float | None = None
    at_least: float | None = None
    model_error: NonNegativeFloat = 0.0  # moves the bound towards the limit
    when: Expression | None = None  # it does not apply while this is false
    blocks_edges: bool = True
    settle_s: NonNegativeFloat = 600.0  # how long the plant takes to reach `steady` after a move

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        if (self.expression is None) == (self.model is None):
            raise ValueError("give either expression or model")
        if (self.at_most is None) == (self.at_least is None):
            raise ValueError("give either at_most or at_least; a quantity with two limits is two margins")
        if self.model is None and (self.target is not None or self.categories):
            raise ValueError("target and categories need a model")
        has_steady = any(channel.steady for channel in self.channels.values())
        if has_steady and not self.blocks_edges:
            raise ValueError("with blocks_edges: false, nothing uses a channel's steady")
        if not has_steady and self.settle_s != type(self).model_fields["settle_s"].default:
            raise ValueError("settle_s needs a channel with steady")
        return self

    @property
    def direction(self) -> Direction:
        return "at_least" if self.at_most is None else "at_most"

    @property
    def limit(self) -> float:
        return float(getattr(self, self.direction))


class MarginsConfig(Schema):
    """The margins file. A margin that is left out is not computed."""

    version: Literal[1] = 1
    period_s: float = Field(1.0, gt=0, le=1)
    samples: int = Field(500, ge=59, le=2000)  # 95 % coverage at 95 % confidence needs 59
    seed: int = Field(0, ge=0)
    core: Core | None = None
    rod: Rod | None = None
    fuel_temperature: MarginLimit | None = None  # K, at most
    critical_heat_flux_ratio: HeatFluxLimit | None = None  # at least
    reflood_temperature: RefloodLimit | None = None  # K, at most
    custom: dict[Name, CustomMarginConfig] = Field({}, max_length=100)

    @property
    def names(self) -> list[str]:
        """The configured margins, in the order in which they are reported."""
        return [*(name for name in WATER_CORE_MARGINS if getattr(self, name)), *self.custom]

    @model_validator(mode="after")
    def _complete(self) -> Self:
        for name in WATER_CORE_MARGINS:
            if name in self.custom and getattr(self, name):
                raise ValueError(f"the margin {name} is given twice")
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
