"""A scenario file: where the plant starts, what happens when, and what must come of it."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, BeforeValidator, Field, NonNegativeFloat, PositiveFloat, model_validator

from smr_edge.config.loading import load_yaml, shipped
from smr_edge.config.schema import Band, RelativePath, Schema
from smr_edge.core.decision import Action, Authority, Mode, Phase, Request
from smr_edge.core.errors import InputError
from smr_edge.core.findings import MarginStatus
from smr_edge.tables.reader import read_table
from smr_edge.tables.schedules import schedule_rows
from smr_sim.building import build_plant
from smr_sim.definition import PlantDefinition, load_definition
from smr_sim.faults import Fault
from smr_sim.model import Bands
from smr_sim.simulated import SimulatedPlant

MAX_DURATION_S = 400 * 86400.0

ActionName = Literal[
    "local",
    "remote",
    "reset_trip",
    "freeze_clock",
    "release_clock",
    "start_rival",
    "stop_rival",
    "stop_controller",
    "start_controller",
]
_one_or_more = BeforeValidator(lambda value: (value,) if isinstance(value, str) else value)


class TimedRequest(Schema):
    """What an operator asks of the controller."""

    at_s: NonNegativeFloat
    # Short for the action `target` with this subject: an operating point, a level or an output.
    target: str | None = Field(None, coerce_numbers_to_str=True)
    schedule: RelativePath | None = None  # a table, which is loaded so that its first row is due at once
    action: Action = "target"
    subject: str = ""
    mode: Mode | None = None
    duration_s: NonNegativeFloat = 0.0
    automatic: bool = False  # no person makes it, as with a daily target, so it cannot start the plant
    refused: bool = False  # the controller must say no

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        forms = [self.target is not None, self.schedule is not None, self.action != "target"]
        if sum(forms) != 1 or (self.subject and self.action == "target") or self.action == "schedule":
            raise ValueError("give either `target`, or `schedule`, or another `action` and its `subject`")
        if self.automatic and self.target is None:
            raise ValueError("`automatic` needs `target`")
        return self

    @property
    def request(self) -> Request:
        if self.schedule:
            rows = tuple(schedule_rows(read_table(self.schedule)))
            return Request("schedule", sender="rig", rows=rows, from_now=True)
        subject = self.target or self.subject
        return Request(self.action, subject, self.mode, self.duration_s, "rig", self.automatic)


class TimedAction(Schema):
    """What is done at the plant or to the box."""

    at_s: NonNegativeFloat
    do: ActionName | None = None
    write: dict[str, float] = {}  # tags of a user's own plant

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.do is None) != bool(self.write):
            raise ValueError("give either `do` or `write`")
        return self


class MarginClaim(Schema):
    """A statement about one of the controller's safety margins."""

    name: str
    status: MarginStatus | None = None
    bound: Band | None = None
    above: str | None = None  # a true value that the bound must not fall below
    below: str | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.model_fields_set == {"name"}:
            raise ValueError("give `status`, `bound`, `above` or `below`")
        return self


class Claim(Schema):
    """A statement about one moment. All the parts that are given must hold together."""

    reaches: str | None = Field(None, coerce_numbers_to_str=True)
    truth: Bands = {}
    state: Annotated[tuple[Phase, ...], _one_or_more] = ()
    authority: Authority | None = None
    condition: Annotated[tuple[str, ...], _one_or_more] = ()
    alarm: Annotated[tuple[str, ...], _one_or_more] = ()  # patterns; any one will do
    mode: Mode | None = None
    path: tuple[str, ...] = ()
    # A pattern for the edge of the present transition. `flying` is its earlier name.
    under_way: str | None = Field(None, validation_alias=AliasChoices("under_way", "flying"))
    blocked: str | None = None  # a pattern for a blocked edge
    because: str = ""  # words in the reason for that block
    margin: MarginClaim | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        parts = [*Claim.model_fields, *({"any_of"} & type(self).model_fields.keys())]
        if not any(getattr(self, part) for part in parts):
            raise ValueError(f"expect something: {', '.join(parts)}")
        if self.because and not self.blocked:
            raise ValueError("`because` needs `blocked`")
        return self


class Expectation(Claim):
    """A claim and its timing: by some time, always, never, or, with none of those, at the end."""

    any_of: tuple[Claim, ...] = ()  # at least one of these must hold as well
    after_s: NonNegativeFloat = 0.0
    by_s: PositiveFloat | None = None
    within_s: PositiveFloat | None = None  # of `after_s`
    always: bool = False
    never: bool = False
    until_s: PositiveFloat | None = None  # ends `always` or `never`

    @model_validator(mode="after")
    def _sound(self) -> Self:
        timings = sum(map(bool, (self.by_s, self.within_s, self.always, self.never)))
        if timings > 1:
            raise ValueError("give only one of `by_s`, `within_s`, `always` and `never`")
        if self.until_s and not (self.always or self.never):
            raise ValueError("`until_s` needs `always` or `never`")
        if self.after_s and not timings:
            raise ValueError("`after_s` needs `by_s`, `within_s`, `always` or `never`")
        if self.end_s is not None and self.end_s <= self.after_s:
            raise ValueError(f"it ends at {self.end_s:g} s, which is not after `after_s`")
        return self

    @property
    def end_s(self) -> float | None:
        return self.after_s + self.within_s if self.within_s else self.by_s or self.until_s


class Scenario(Schema):
    """A scenario file. docs/rig.md describes its keys."""

    version: Literal[1] = 1
    name: str = ""  # the file's when not given
    description: str = ""
    initial: str | None = None  # the model's `starts_at` when not given
    seed: int = Field(0, ge=0)  # 0 is the nominal plant
    parameters: dict[str, float | str] = {}  # of the model, in place of those that the seed draws
    fuel: str | None = None  # short for the parameter `fuel`
    duration_s: float = Field(600.0, ge=1, le=MAX_DURATION_S)
    authority: Authority = "autonomous"
    controller: dict[str, Any] = {}  # merged over the controller's configuration
    requests: tuple[TimedRequest, ...] = ()
    faults: tuple[Fault, ...] = ()
    actions: tuple[TimedAction, ...] = ()
    may_trip: bool = False
    limits: Bands = {}  # on true values, throughout; beside or in place of the plant's own
    expect: tuple[Expectation, ...] = ()

    @model_validator(mode="after")
    def _within_the_run(self) -> Self:
        starts_s = {
            "requests": [request.at_s for request in self.requests],
            "faults": [fault.onset_s for fault in self.faults],
            "actions": [action.at_s for action in self.actions],
            "expect": [expectation.after_s for expectation in self.expect],
        }
        for key, times_s in starts_s.items():
            for index, time_s in enumerate(times_s):
                if time_s >= self.duration_s:
                    raise ValueError(f"{key}.{index}: {time_s:g} s is not within duration_s")
        for index, expectation in enumerate(self.expect):
            if (expectation.end_s or 0) > self.duration_s:
                raise ValueError(f"expect.{index}: {expectation.end_s:g} s is not within duration_s")
        return self

    @property
    def given_parameters(self) -> dict[str, float | str]:
        return self.parameters | ({"fuel": self.fuel} if self.fuel else {})

    def check_against(self, definition: PlantDefinition) -> None:
        """Raise an InputError if the plant lacks a point, a parameter or a fault that is named here."""
        try:
            definition.setpoints_at(self.initial or definition.model.starts_at)
            definition.parameters_for(self.seed, self.given_parameters)
            for fault in self.faults:
                definition.check_fault(fault)
            resets = any(action.do == "reset_trip" for action in self.actions)
            if resets and not definition.model.reset and not definition.is_built_in:
                raise InputError(f"for the action reset_trip, {definition.path} must name a `reset` input")
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None

    def build_plant(
        self, definition: PlantDefinition | None = None, step_s: float | None = None, isolated: bool = False
    ) -> SimulatedPlant:
        """The plant at time 0 with this scenario's faults to come. The default is the reference plant."""
        definition = definition or load_definition()
        self.check_against(definition)
        parameters = self.given_parameters
        return build_plant(definition, self.initial, self.seed, self.faults, parameters, step_s, isolated)


def shipped_scenarios() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped("configs", "scenarios").glob("*.yaml"))}


def load_scenario(path_or_name: Path | str, schema: type[Scenario] = Scenario) -> Scenario:
    """Read a scenario file, or the shipped scenario of that name."""
    path = Path(path_or_name)
    if not path.is_file() and len(path.parts) == 1 and not path.suffix:
        known = shipped_scenarios()
        if path.name not in known:
            raise InputError(f"{path}: no such file or shipped scenario; `smr hil --list` names them")
        path = known[path.name]
    scenario = load_yaml(path, schema)
    return scenario if scenario.name else scenario.model_copy(update={"name": path.stem})
