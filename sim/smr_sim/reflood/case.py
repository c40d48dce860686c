"""What a reflood run needs: the rod bundle, the conditions and the model's coefficients."""

import math
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, ValidationError, model_validator

from smr_edge.config.loading import load_yaml, shipped
from smr_edge.config.schema import Schema, cause_of
from smr_edge.core.errors import InputError
from smr_sim.reflood import water

# The conditions of the tests that the default coefficients are tuned to.
TUNED_PRESSURE_KPA = (208.0, 618.0)
TUNED_FLOODING_RATE_M_S = (0.038, 0.0581)

# Ways to state one quantity. A case gives one of each group.
_ALTERNATIVES = (
    ("flooding_rate_m_s", "mass_flow_kg_s"),
    ("inlet_subcooling_k", "inlet_temperature_k", "inlet_enthalpy_kj_kg"),
    ("peak_power_kw_m", "average_power_kw_m"),
)
_FLOODING_RATE_M_S = (0.005, 0.3)


def _check_profile(points: tuple[tuple[float, float], ...]) -> tuple[tuple[float, float], ...]:
    if any(above[0] < below[0] for below, above in pairwise(points)) or points[0][0] == points[-1][0]:
        raise ValueError("the elevations must rise")
    if not any(value for _, value in points):
        raise ValueError("every value is zero")
    return points


# Pairs of elevation and relative value, joined by straight lines. A repeated elevation makes a step.
Profile = Annotated[
    tuple[tuple[NonNegativeFloat, NonNegativeFloat], ...], Field(min_length=2), AfterValidator(_check_profile)
]


class Coefficients(Schema):
    """The model's tuned coefficients, which docs/reflood.md explains.

    The defaults come from `python -m benchmarks feba`, tuned to all four FEBA tests.
    """

    rewet_superheat_k: float = Field(237.6, ge=50, le=600)
    film_w_m2k: float = Field(482.5, gt=0, le=5000)
    film_holdup_exponent: float = Field(1.726, ge=0, le=5)
    film_length_m: float = Field(0.2394, ge=0.01, le=3)
    length_pressure_exponent: float = Field(0.5643, ge=0, le=3)
    length_flow_exponent: float = Field(0.4287, ge=0, le=3)
    steam_factor: float = Field(1.044, gt=0, le=5)
    droplet_wall_w_m2k: float = Field(6.528, ge=0, le=500)
    droplet_steam_per_m: float = Field(0.4249, ge=0, le=20)


class Housing(Schema):
    """The unheated wall around the rods."""

    perimeter_m: PositiveFloat
    heat_capacity_j_mk: PositiveFloat
    initial_superheat_share: float = Field(ge=0, le=1)  # of the rods' superheat at the same elevation


class RodBundle(Schema):
    """The geometry, heat capacity and axial power shape of the heated rods and their channel."""

    rods: int = Field(ge=1, le=1_000_000)
    rod_diameter_m: float = Field(ge=0.003, le=0.05)
    rod_heat_capacity_j_mk: float = Field(ge=20, le=10_000)
    zircaloy: bool = False  # steam oxidises it, which gives heat
    flow_area_m2: PositiveFloat
    hydraulic_diameter_m: float = Field(ge=0.002, le=0.1)
    length_m: float = Field(ge=0.5, le=6)
    power_shape: Profile  # its ends are the ends of the heated length
    initial_shape: Profile | None = None  # of the superheat; the power shape when left out
    housing: Housing | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.power_shape[-1][0] > self.length_m:
            raise ValueError(f"the power shape ends above length_m, {self.length_m:g}")
        # Area and diameter are given separately, so a wrong unit in either shows here.
        implied_m = 4 * self.flow_area_m2 / (self.rods * math.pi * self.rod_diameter_m)
        if not 0.5 < implied_m / self.hydraulic_diameter_m < 3:
            raise ValueError(f"rods and flow_area_m2 imply a hydraulic diameter near {implied_m:.3g} m")
        return self


class Conditions(Schema):
    """Pressure, inlet water, power and clad temperature when flooding begins.

    Flow, inlet temperature and power can each be stated in several ways. A case gives exactly one of each.
    """

    pressure_kpa: float = Field(ge=100, le=1000)
    flooding_rate_m_s: float | None = Field(None, ge=_FLOODING_RATE_M_S[0], le=_FLOODING_RATE_M_S[1])
    mass_flow_kg_s: PositiveFloat | None = None
    inlet_subcooling_k: NonNegativeFloat | None = None
    inlet_temperature_k: float | None = None
    inlet_enthalpy_kj_kg: float | None = None
    peak_power_kw_m: float | None = Field(None, ge=0, le=10)  # of one rod, when flooding begins
    average_power_kw_m: float | None = Field(None, ge=0, le=10)
    prior_power_percent: float = Field(100.0, ge=0, le=200)  # scales the power
    initial_clad_temperature_k: float = Field(le=1500)  # at the hottest elevation
    # With it, the power follows the decay heat from this time on. Without it, the power is constant.
    after_shutdown_s: float | None = Field(None, ge=0, le=1e8)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for group in _ALTERNATIVES:
            if sum(getattr(self, name) is not None for name in group) != 1:
                raise ValueError(f"give exactly one of {', '.join(group)}")
        boiling_k = water.saturation(self.pressure_kpa).temperature_k
        if self.initial_clad_temperature_k <= boiling_k:
            raise ValueError(f"initial_clad_temperature_k must be above saturation, {boiling_k:.1f} K")
        self.enthalpy_kj_kg()
        return self

    def enthalpy_kj_kg(self) -> float:
        """The inlet water's enthalpy, however the case states it. A ValueError if it is not liquid."""
        boiling = water.saturation(self.pressure_kpa)
        if self.inlet_enthalpy_kj_kg is not None:
            coldest_kj_kg = water.enthalpy_kj_kg(self.pressure_kpa, water.COLDEST_K)
            if coldest_kj_kg <= self.inlet_enthalpy_kj_kg <= boiling.liquid_enthalpy_kj_kg:
                return self.inlet_enthalpy_kj_kg
        else:
            inlet_k = self.inlet_temperature_k
            if inlet_k is None:
                inlet_k = boiling.temperature_k - (self.inlet_subcooling_k or 0.0)
            if water.COLDEST_K <= inlet_k <= boiling.temperature_k:
                # On the saturation line itself, IF97 may answer for steam.
                return water.enthalpy_kj_kg(self.pressure_kpa, min(inlet_k, boiling.temperature_k - 1e-3))
        raise ValueError(
            f"the inlet water must be liquid: between {water.COLDEST_K:g} K and saturation "
            f"({boiling.temperature_k:.1f} K, {boiling.liquid_enthalpy_kj_kg:.1f} kJ/kg)"
        )

    def density_kg_m3(self) -> float:
        """The inlet water's density."""
        return water.density_kg_m3(self.pressure_kpa, self.enthalpy_kj_kg())


class Case(Schema):
    """All the inputs of one run."""

    bundle: RodBundle
    conditions: Conditions
    coefficients: Coefficients = Coefficients()
    duration_s: float = Field(1000.0, ge=1, le=20_000)
    elevations_m: tuple[NonNegativeFloat, ...] = Field(min_length=1, max_length=200)  # to report

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if max(self.elevations_m) > self.bundle.length_m:
            raise ValueError(
                f"elevation {max(self.elevations_m):g} m is above the top, {self.bundle.length_m:g} m"
            )
        slowest, fastest = _FLOODING_RATE_M_S
        if not slowest <= self.flooding_rate_m_s <= fastest:
            raise ValueError(
                f"the mass flow floods at {self.flooding_rate_m_s:.3g} m/s, outside {slowest} to {fastest}"
            )
        return self

    @property
    def flooding_rate_m_s(self) -> float:
        """The speed of the inlet water, as given or as worked out from the mass flow."""
        given = self.conditions
        if given.mass_flow_kg_s is None:
            return given.flooding_rate_m_s or 0.0
        return given.mass_flow_kg_s / (given.density_kg_m3() * self.bundle.flow_area_m2)

    @property
    def extrapolates(self) -> bool:
        """Whether pressure or flooding rate lies beyond the tests that the default coefficients come from."""
        return not (
            TUNED_PRESSURE_KPA[0] <= self.conditions.pressure_kpa <= TUNED_PRESSURE_KPA[1]
            and TUNED_FLOODING_RATE_M_S[0] <= self.flooding_rate_m_s <= TUNED_FLOODING_RATE_M_S[1]
        )

    def varied(self, values: Mapping[str, float], **settings: object) -> "Case":
        """A checked copy, with conditions or coefficients set by name and other `settings` replaced."""
        conditions, coefficients = dict(self.conditions), dict(self.coefficients)
        for group in _ALTERNATIVES:
            if not values.keys().isdisjoint(group):
                conditions |= dict.fromkeys(group)
        for name, value in values.items():
            if name not in conditions and name not in coefficients:
                raise InputError(
                    f"the reflood model has no {name!r}; it has {', '.join(conditions | coefficients)}"
                )
            (conditions if name in conditions else coefficients)[name] = value
        try:
            return Case.model_validate(
                dict(self) | settings | {"conditions": conditions, "coefficients": coefficients}
            )
        except ValidationError as error:
            first = error.errors()[0]
            names = [step for step in first["loc"] if isinstance(step, str) and step != "conditions"]
            place = f"{names[-1]} {first['input']}: " if names else ""
            raise InputError(place + cause_of(first)) from None


def shipped_cases() -> list[str]:
    """The names of the cases that come with the package."""
    return sorted(path.stem for path in shipped("configs", "reflood").glob("*.yaml"))


def load_case(name: str, folder: Path = Path()) -> Case:
    """A shipped case by its name, or a case file, whose path is relative to `folder`."""
    if name in shipped_cases():
        return load_yaml(shipped("configs", "reflood", f"{name}.yaml"), Case)
    if not (folder / name).exists():
        raise InputError(f"{name}: no such file, and not one of the cases {', '.join(shipped_cases())}")
    return load_yaml(folder / name, Case)
