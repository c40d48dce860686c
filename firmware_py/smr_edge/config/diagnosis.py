"""The diagnosis file: sensor checks, balances, symptoms and models. An empty one suits any plant."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from smr_edge.config.expression import Expression
from smr_edge.config.schema import Name, RelativePath, Schema


class Sensor(Schema):
    """What is known of one channel beyond its range and noise."""

    max_rate_per_s: PositiveFloat | None = None  # faster than the process can ever move it
    spike: PositiveFloat | Literal["never"] | None = None  # the smallest lone jump that is doubted
    frozen_s: PositiveFloat | Literal["never"] | None = None  # judged from its noise when not given
    estimates: tuple[Expression, ...] = ()  # from other channels; their mean is the virtual value
    when: Expression = "1"  # where the estimates hold
    tolerance: PositiveFloat | None = None  # it disagrees when this far from estimates that agree

    @model_validator(mode="after")
    def _tolerance_needs_two_estimates(self) -> Self:
        if self.tolerance and len(self.estimates) < 2:
            raise ValueError("tolerance needs two estimates: one alone cannot tell which side is wrong")
        return self


class Balance(Schema):
    """A residual that stays near zero while the plant and its instruments are healthy."""

    description: str = ""
    unit: str = ""
    residual: Expression
    coefficients: dict[Name, float] = {}  # `smr train balances` fits them
    when: Expression = "1"  # where it applies
    settle_s: float = Field(0.0, ge=0)  # how long it must have applied before it is judged
    # Plants of one design differ. Up to so much of the residual is measured once, as this plant's own.
    own_offset: float = Field(0.0, ge=0)
    scale: Expression = "1"  # multiplies the limits, to widen them where the model is poor
    limits: dict[PositiveFloat, PositiveFloat] = Field(min_length=1)  # averaging time in seconds: limit
    # With this, it is judged even while a virtual value stands in for an input, at so many times its limits.
    virtual_scale: float | None = Field(None, ge=1)
    process: Expression = "1"  # when the process may be to blame; false for two gauges on one pipe
    process_sign: Literal["positive", "negative"] | None = None  # the only way in which the process moves it


class Symptom(Schema):
    """A pattern that tells of one fault. The consequence table says what follows from it."""

    when: Expression  # may read set points too
    for_s: float = Field(0.0, ge=0)  # how long it must hold
    kind: Name = "symptom"  # of the fact
    message: str = ""
    # The instruments whose failure alone gives the same pattern. A pattern of one channel rests on that one.
    rests_on: tuple[Name, ...] = ()


class AnomalyModelConfig(Schema):
    """A trained anomaly model. It is judged once `when` has held for `settle_s`."""

    bundle: RelativePath  # from `smr train anomaly`
    when: Expression = "1"
    settle_s: float = Field(0.0, ge=0)


class DiagnosisConfig(Schema):
    """The whole diagnosis file."""

    version: Literal[1, 2] = 1  # in version 1, `not` of an unknown condition is true; in 2 it is unknown
    period_s: PositiveFloat = 1.0  # of the balances, symptoms, estimates and the check for frozen values
    update_s: PositiveFloat = 1.0  # the longest that the plant takes to renew a value
    terms: dict[Name, Expression] = {}  # named parts that any expression may use
    upset: Expression = "0"  # while it holds the balances are rough, and no sensor is newly blamed
    sensors: dict[Name, Sensor] = {}
    balances: dict[Name, Balance] = {}
    symptoms: dict[Name, Symptom] = {}
    models: dict[Name, AnomalyModelConfig] = {}

    @model_validator(mode="after")
    def _unique_names(self) -> Self:
        coefficients = [name for balance in self.balances.values() for name in balance.coefficients]
        for names in ([*self.terms, *coefficients], [*self.balances, *self.models]):
            for name in names:
                if names.count(name) > 1:
                    raise ValueError(f"the name {name!r} is given twice")
        return self

    @property
    def coefficients(self) -> dict[str, float]:
        return {name: value for each in self.balances.values() for name, value in each.coefficients.items()}
