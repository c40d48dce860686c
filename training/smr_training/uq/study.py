"""The study file: the model, its uncertain inputs, and the bound to find."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    StrictInt,
    ValidationError,
    field_validator,
    model_validator,
)

from smr_edge.config.loading import load_yaml, shipped
from smr_edge.config.schema import Schema, cause_of, first_problem
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_training.uq.distributions import Copula, Correlation, Distribution

MAX_SAMPLES = 100_000
MAX_SOBOL_SAMPLES = 16_384

Side = Literal["upper", "lower", "both"]
Probability = Annotated[float, Field(ge=0.5, lt=1)]


def _exponent_as_number(value: Any) -> Any:
    """YAML takes 1e-3 and 1.5e7 for text."""
    is_number = isinstance(value, str) and re.fullmatch(r"[-+]?\d+\.?\d*[eE][-+]?\d+", value)
    return float(value) if is_number else value


# A whole number stays whole and text stays text, as an input file needs them.
Constant = Annotated[StrictInt | float | str, BeforeValidator(_exponent_as_number)]


class Sweep(Schema):
    """A surrogate's input, such as time, that each sample runs through. The result is the peak."""

    input: str
    start: float
    stop: float
    points: int = Field(101, ge=2, le=501)


# The keys of `model` that name a kind of model, each with the other keys that go with it.
_MODEL_KEYS = {
    "case": {"elevation_m"},
    "surrogate": {"sweep", "output"},
    "python": {"output"},
    "command": {"output", "template", "input_file", "files", "result_file", "result_pattern", "timeout_s"},
}


class ModelChoice(Schema):
    """One kind of model, with the keys that go with that kind."""

    case: str | None = None  # of the reflood physics: a shipped name or a file
    elevation_m: NonNegativeFloat | None = None  # the hottest anywhere when left out
    surrogate: str | None = None  # a shipped name or a folder
    sweep: Sweep | None = None
    python: str | Callable[..., Any] | None = None  # FILE.py:FUNCTION, or from Python the function itself
    command: tuple[str, ...] | None = Field(None, min_length=1)  # the program and its arguments
    template: str | None = None  # a text file with a {{name}} for each value
    input_file: str | None = None  # the filled template's name in the run's folder; its own name if None
    files: tuple[str, ...] = ()  # copied into each run's folder
    result_file: str | None = None  # in the run's folder; standard output if None
    result_pattern: re.Pattern[str] | None = None  # its one group is the number; the last line if None
    timeout_s: float = Field(86_400, gt=0, le=2_000_000)
    output: str | None = None  # the result's name. It picks one of a function's or a surrogate's several

    @field_validator("command", mode="before")
    @classmethod
    def _as_words(cls, command: Any) -> Any:
        if isinstance(command, str):
            raise ValueError(
                "no shell is used, so give a list of words, such as [python, model.py, deck.txt]"
            )
        if isinstance(command, list | tuple):
            if any(isinstance(word, dict) for word in command):
                raise ValueError('put a word with braces in quotes, such as "{{flow}}"')
            return [str(word) if type(word) in (int, float) else word for word in command]
        return command

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        given = set(self.model_dump(exclude_defaults=True))
        kinds = given & _MODEL_KEYS.keys()
        if len(kinds) != 1:
            raise ValueError(f"give one of {', '.join(_MODEL_KEYS)}")
        (kind,) = kinds
        if others := given - kinds - _MODEL_KEYS[kind]:
            raise ValueError(f"{', '.join(sorted(others))} does not go with {kind}")
        if self.input_file is not None and self.template is None:
            raise ValueError("input_file is the name of the filled template, so it needs a template")
        for name in filter(None, (self.input_file, self.result_file)):
            if Path(name).is_absolute() or ".." in Path(name).parts:
                raise ValueError(f"{name} must lie in the run's own folder, or runs would share it")
        if self.result_pattern is not None and self.result_pattern.groups != 1:
            raise ValueError(r"result_pattern needs one group for the number, as in 'peak = (\S+)'")
        return self


class Wilks(Schema):
    """A tolerance bound: with this confidence, at least this share of all results lies within it."""

    coverage: Probability = 0.95
    confidence: Probability = 0.95
    side: Side = "upper"
    order: int | None = Field(None, ge=1, le=MAX_SAMPLES)  # the highest that the samples allow when left out


class ModelError(Schema):
    """Errors against experiments, one for each, or an allowance from elsewhere."""

    source: str
    errors: tuple[float, ...] | None = Field(None, min_length=2)
    allowance: NonNegativeFloat | None = None
    experiments: int | None = Field(None, ge=0)  # that the allowance rests on

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if not (self.errors is not None) == (self.allowance is None) == (self.experiments is None):
            raise ValueError("give either errors, or allowance and experiments")
        return self


class Published(Schema):
    """Someone else's result, to show beside this one."""

    name: str
    samples: int | None = None
    mean: float | None = None
    sigma: float | None = None
    bound: float | None = None
    trends: dict[str, Literal["+", "-"]] = {}


class Study(Schema):
    """The whole file. docs/uq.md describes each key."""

    version: Literal[1] = 1
    title: str = "Uncertainty study"
    notes: tuple[str, ...] = ()
    model: ModelChoice
    inputs: dict[str, Distribution] = Field(min_length=1, max_length=50)
    correlations: tuple[Correlation, ...] = ()
    fixed: dict[str, Constant] = {}
    samples: int = Field(200, ge=3, le=MAX_SAMPLES)
    sobol_samples: int = Field(256, ge=0, le=MAX_SOBOL_SAMPLES)  # costs this many runs x (inputs + 2)
    seed: int = Field(0, ge=0)
    wilks: Wilks = Wilks()
    model_error: ModelError | None = None
    limit: float | None = None
    measured: float | None = None
    published: tuple[Published, ...] = ()

    @field_validator("sobol_samples")
    @classmethod
    def _balanced(cls, count: int) -> int:
        if count and (count < 8 or count.bit_count() != 1):
            raise ValueError("must be 0, or a power of two from 8")
        return count

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names = [*self.inputs, *self.fixed, *([self.model.sweep.input] if self.model.sweep else [])]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"{name} may be only one of sampled, fixed and swept")
        if self.model.output in self.inputs:
            raise ValueError(f"{self.model.output} is an input, so the output needs another name")
        self.copula()
        for other in self.published:
            for name in other.trends.keys() - self.inputs.keys():
                raise ValueError(f"{other.name} has a trend for {name}, which is not sampled")
        if self.limit is not None and self.wilks.side == "both":
            raise ValueError("a limit needs a side: set wilks.side to upper or lower")
        return self

    def copula(self) -> Copula:
        return Copula(list(self.inputs), self.correlations)

    def inputs_at(self, shares: Floats) -> Floats:
        """Turn rows of independent numbers between 0 and 1 into rows of the sampled inputs."""
        shares = self.copula()(shares)
        return np.column_stack(
            [one.quantile(share) for one, share in zip(self.inputs.values(), shares.T, strict=True)]
        )


def find_study(name: str) -> Path:
    """The file of this name, or else the shipped study."""
    studies = {path.stem: path for path in sorted(shipped("configs", "studies").glob("*.yaml"))}
    if Path(name).expanduser().is_file():
        return Path(name).expanduser()
    if name not in studies:
        raise InputError(f"{name}: no such file, and not one of the studies {', '.join(studies)}")
    return studies[name]


def _from_mapping(keys: Mapping[str, Any]) -> Study:
    if callable(keys.get("model")):
        keys = {**keys, "model": {"python": keys["model"]}}
    try:
        return Study.model_validate(keys)
    except ValidationError as error:
        raise InputError(f"the study: {first_problem(error)}") from None


def load_study(source: Path | Mapping[str, Any], **options: int | None) -> Study:
    """Read a study from a file, or from its keys. Each option that is not None replaces the stated value."""
    stated = load_yaml(source, Study) if isinstance(source, Path) else _from_mapping(source)
    given = {name: value for name, value in options.items() if value is not None}
    try:
        return Study.model_validate(dict(stated) | given)
    except ValidationError as error:
        first = error.errors()[0]
        option = str(first["loc"][0]).replace("_", "-")
        raise InputError(f"--{option} {first['input']}: {cause_of(first)}") from None
