"""The study file."""

import math
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, ValidationError, field_validator, model_validator
from scipy import stats

from smr_edge.config.loading import load_yaml, shipped
from smr_edge.config.schema import Schema, cause_of
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats

MAX_SAMPLES = 100_000
MAX_SOBOL_SAMPLES = 16_384

Side = Literal["upper", "lower", "both"]
Probability = Annotated[float, Field(ge=0.5, lt=1)]

_NEEDED = {
    "normal": ("mean", "sigma"),
    "lognormal": ("median", "sigma"),
    "uniform": ("min", "max"),
    "triangular": ("min", "mode", "max"),
}


class Distribution(Schema):
    """`min` and `max` truncate a normal or a lognormal. A lognormal's `sigma` is that of the log."""

    distribution: Literal["normal", "lognormal", "uniform", "triangular"]
    mean: float | None = None
    median: PositiveFloat | None = None
    mode: float | None = None
    sigma: PositiveFloat | None = None
    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        needed, given = _NEEDED[self.distribution], self._given()
        if not {*needed} <= given.keys() <= {*needed, "min", "max"}:
            raise ValueError(f"a {self.distribution} distribution takes {', '.join(needed)}")
        low, high = given.get("min", -math.inf), given.get("max", math.inf)
        if low >= high:
            raise ValueError("min must be below max")
        for centre in given.keys() & {"mean", "median", "mode"}:
            if not low <= given[centre] <= high:
                raise ValueError(f"the {centre} lies outside min and max")
        return self

    def _given(self) -> dict[str, float]:
        return self.model_dump(exclude={"distribution"}, exclude_none=True)

    def quantile(self, share: Floats) -> Floats:
        given = self._given()
        low, high = given.get("min", -math.inf), given.get("max", math.inf)
        if self.distribution == "uniform":
            return low + share * (high - low)
        if self.distribution == "triangular":
            return stats.triang.ppf(share, (given["mode"] - low) / (high - low), low, high - low)
        if self.distribution == "normal":
            whole = stats.norm(given["mean"], given["sigma"])
        else:
            whole = stats.lognorm(given["sigma"], scale=given["median"])
        below, up_to = whole.cdf([low, high])
        return whole.ppf(np.clip(below + share * (up_to - below), 1e-15, 1 - 1e-15)).clip(low, high)

    def __str__(self) -> str:
        given = self._given()
        truncated = "truncated " if self.sigma and given.keys() & {"min", "max"} else ""
        return f"{truncated}{self.distribution}: " + ", ".join(
            f"{key} {value:g}" for key, value in given.items()
        )


class Sweep(Schema):
    """A surrogate's input, such as time, that each sample runs through. The result is the peak."""

    input: str
    start: float
    stop: float
    points: int = Field(101, ge=2, le=501)


class ModelChoice(Schema):
    case: str | None = None  # of the reflood physics: a shipped name or a file
    elevation_m: NonNegativeFloat | None = None  # the hottest anywhere when left out
    surrogate: str | None = None  # a shipped name or a folder
    sweep: Sweep | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.case is None) == (self.surrogate is None):
            raise ValueError("give either case or surrogate")
        if (self.elevation_m if self.case is None else self.sweep) is not None:
            raise ValueError("elevation_m goes with a case, and sweep with a surrogate")
        return self


class Wilks(Schema):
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
    version: Literal[1] = 1
    title: str = "Uncertainty study"
    notes: tuple[str, ...] = ()
    model: ModelChoice
    inputs: dict[str, Distribution] = Field(min_length=1, max_length=50)
    fixed: dict[str, float] = {}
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
        for other in self.published:
            for name in other.trends.keys() - self.inputs.keys():
                raise ValueError(f"{other.name} has a trend for {name}, which is not sampled")
        if self.limit is not None and self.wilks.side == "both":
            raise ValueError("a limit needs a side: set wilks.side to upper or lower")
        return self

    def inputs_at(self, shares: Floats) -> Floats:
        """Turn rows of numbers between 0 and 1 into rows of the sampled inputs."""
        return np.column_stack(
            [one.quantile(share) for one, share in zip(self.inputs.values(), shares.T, strict=True)]
        )


def find_study(name: str) -> Path:
    """The file of this name, or else the shipped study."""
    studies = {path.stem: path for path in sorted(shipped("configs", "studies").glob("*.yaml"))}
    if Path(name).is_file():
        return Path(name)
    if name not in studies:
        raise InputError(f"{name}: no such file, and not one of the studies {', '.join(studies)}")
    return studies[name]


def load_study(path: Path, **options: int | None) -> Study:
    """Read a study. Each option that is not None replaces the file's value."""
    given = {name: value for name, value in options.items() if value is not None}
    try:
        return Study.model_validate(dict(load_yaml(path, Study)) | given)
    except ValidationError as error:
        first = error.errors()[0]
        option = str(first["loc"][0]).replace("_", "-")
        raise InputError(f"--{option} {first['input']}: {cause_of(first)}") from None
