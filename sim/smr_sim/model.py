"""A plant model: the interface that it offers, and `model.yaml`, which names and describes it."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Protocol, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, model_validator

from smr_edge.config.schema import Band, Name, RelativePath, Schema
from smr_edge.core.errors import OperationError
from smr_sim.faults import LINK_FAULTS, SENSOR_FAULTS

MODEL_FILE = "model.yaml"
MAX_SETTLING_STEPS = 10_000_000

ParameterValues = Mapping[str, float | str]
# A bare number is a band of that value alone.
Bands = dict[
    str,
    Annotated[Band, BeforeValidator(lambda v: {"min": v, "max": v} if isinstance(v, int | float) else v)],
]


class PlantModel(Protocol):
    """The physics of a plant, with its own loops and protection.

    It is made with its parameters as keyword arguments, and then stands at the point `starts_at`.
    If it has a `close()` method, that is called once when the lab has done with it.
    """

    def step(self, seconds: float, inputs: Mapping[str, float], /) -> Mapping[str, float]:
        """Advance, and give the true value of every channel and any hidden values.

        `inputs` has every set point, and the present severity of every declared fault (0 when absent).
        """


class ModelFailure(OperationError):
    """The model raised, hung, crashed or gave an unusable answer, so the run cannot go on."""


class Parameter(Schema):
    """A figure of the model. With none of `value`, `min` and `choices`, the model keeps its own."""

    value: float | None = None  # that of seed 0, or of every seed if there is no range
    min: float | None = None  # other seeds draw it evenly from `min` to `max`
    max: float | None = None
    allowed: Band = Band()  # what a scenario may ask for
    off_design: tuple[float, float] | None = None  # a wider range, for a third of commissioning's plants
    choices: tuple[str, ...] = ()  # for a parameter that is a word; the first is the default

    @model_validator(mode="before")
    @classmethod
    def _bare_number(cls, given: Any) -> Any:
        return {"value": given} if isinstance(given, int | float) else given

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if (self.min is None) != (self.max is None):
            raise ValueError("give both `min` and `max`, or neither")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min {self.min:g} is above max {self.max:g}")
        if self.choices and self.model_fields_set != {"choices"}:
            raise ValueError("`choices` goes with no other key")
        for number in (self.value, self.min, self.max, *(self.off_design or ())):
            if number is not None and not self.allows(number):
                raise ValueError(f"{number:g} is not within `allowed`")
        return self

    def allows(self, value: float | str) -> bool:
        if isinstance(value, str):
            return value in self.choices
        return not self.choices and self.allowed.min <= value <= self.allowed.max


class ModelFault(Schema):
    """A kind of fault that the model can have. One that is no accident and has no targets is slow wear."""

    accident: bool = False
    targets: tuple[Name, ...] = ()  # the model then has an input `kind:target` for each
    least_severity: float = Field(0.0, ge=0, le=1)  # of random runs; 1 for a fault that is on or off
    gradual: bool = True  # in data sets an accident may take seconds to grow
    # Rows that no instrument could tell from healthy ones get no label in a data set:
    shows_for_s: PositiveFloat | None = None  # the plant's loops have made up for it after so long
    hidden_by_shutdown: bool = False
    # In commissioning, nor do its first signs, which look like a faulty instrument or the start of a ramp.
    first_signs_s: NonNegativeFloat | None = None

    @model_validator(mode="after")
    def _sound(self) -> Self:
        for key in sorted(self.model_fields_set - {"accident", "targets", "least_severity"}):
            if not self.accident:
                raise ValueError(f"`{key}` needs `accident: true`")
        return self


class WatchdogTimes(Schema):
    """How long the simulated PLC lets the heartbeat be silent."""

    hold_after_s: PositiveFloat = 10.0
    shutdown_after_s: PositiveFloat = 600.0


class StartUps(Schema):
    """The part of a sweep that starts a plant which has a small fault already."""

    points: tuple[str, ...] = Field(min_length=1)  # it goes from one of these to `starts_at`
    faults: tuple[str, ...] = Field(min_length=1)  # those that can show before the plant runs


class Ageing(Schema):
    """What a year does to the plant of a long campaign. Both kinds of ageing grow evenly with time."""

    faults: dict[Name, Annotated[float, Field(gt=0, le=100)]] = {}  # the severity that each gains in a year
    # The standard deviation of an instrument's drift in a year, in multiples of its `uncertainty`.
    drift_uncertainties: float = Field(1.0, ge=0, le=100)


class ModelConfig(Schema):
    """The model file. Only the lab reads it."""

    version: Literal[1] = 1
    python: str | None = Field(None, pattern=r"^.+:[A-Za-z_]\w*$")  # FILE.py:CLASS or MODULE:CLASS
    fmu: RelativePath | None = None
    variables: dict[str, str] = {}  # our name, and the FMU's name for it where that differs
    step_s: float = Field(0.1, ge=0.001, le=3600)  # the longest step that the model may be asked for
    step_timeout_s: PositiveFloat = 60.0  # a step that takes longer by the clock counts as hung
    starts_at: str  # the graph's point at which a new model stands
    settle_s: NonNegativeFloat = 0.0  # it is held for so long at a run's initial point before time 0
    parameters: dict[str, Parameter] = {}
    faults: dict[Name, ModelFault] = {}
    tripped: str | None = None  # the output that is 1 once the plant's protection has acted
    reset: str | None = None  # the input that is 1 for one step when someone resets that trip
    watchdog: WatchdogTimes = WatchdogTimes()
    limits: Bands = {}  # true values to keep in every run
    safe_state: Bands = {}  # true values in which an accident must end; else tripped or shut down
    delivers: str | None = None  # the output whose sum over the hours a campaign compares
    campaign_points: tuple[str, ...] = ()  # the points that a campaign visits; all if none are given
    start_ups: StartUps | None = None
    ageing: Ageing = Ageing()
    seasonal: tuple[str, ...] = ()  # channels that follow the weather, which commissioning does not learn
    time_scale: float = Field(1.0, ge=0.1, le=1000)  # stretches random runs, for a plant that takes hours

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if (self.python is None) == (self.fmu is None):
            raise ValueError("give either `python` or `fmu`")
        if self.variables and not self.fmu:
            raise ValueError("`variables` needs `fmu`")
        if self.settle_s > MAX_SETTLING_STEPS * self.step_s:
            raise ValueError(f"`settle_s` is more than {MAX_SETTLING_STEPS:,} steps")
        if self.reset and not self.tripped:
            raise ValueError("`reset` needs `tripped`")
        for kind in self.start_ups.faults if self.start_ups else ():
            if kind not in self.faults:
                raise ValueError(f"start_ups.faults: no fault is named {kind!r}")
        for kind in self.ageing.faults:
            if kind not in self.slow_faults:
                raise ValueError(
                    f"ageing.faults: {kind!r} must be a fault that is no accident and has no targets"
                )
        for kind in self.faults:
            if kind in (*SENSOR_FAULTS, *LINK_FAULTS):
                raise ValueError(f"faults.{kind}: the lab provides this fault itself; choose another name")
        return self

    @property
    def source(self) -> str:
        """The model's name in messages."""
        return self.python or (self.fmu.name if self.fmu else "")

    @property
    def accidents(self) -> tuple[str, ...]:
        return tuple(kind for kind, fault in self.faults.items() if fault.accident)

    @property
    def slow_faults(self) -> tuple[str, ...]:
        return tuple(kind for kind, fault in self.faults.items() if not (fault.accident or fault.targets))

    @property
    def equipment_faults(self) -> tuple[str, ...]:
        """The kinds that are no accident and strike one of several targets, such as a stuck valve."""
        return tuple(kind for kind, fault in self.faults.items() if fault.targets and not fault.accident)

    @property
    def fault_inputs(self) -> tuple[str, ...]:
        """The names of the model's inputs that take severities."""
        names: list[str] = []
        for kind, fault in self.faults.items():
            names += [f"{kind}:{target}" for target in fault.targets] or [kind]
        return tuple(names)
