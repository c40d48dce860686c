"""Pieces that all the schemas share."""

import math
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import ErrorDetails


class Schema(BaseModel):
    """The base of all configuration classes. A misspelled key or a non-finite number is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def cause_of(item: ErrorDetails) -> str:
    """One of pydantic's errors in words, without its place."""
    return "unknown key" if item["type"] == "extra_forbidden" else item["msg"].removeprefix("Value error, ")


def problem(item: ErrorDetails, whole: str = "") -> str:
    """One of pydantic's errors as "place: cause". `whole` is the place if no single key is at fault."""
    place = ".".join(map(str, item["loc"])) or whole
    return f"{place}: {cause_of(item)}" if place else cause_of(item)


def first_problem(error: ValidationError, whole: str = "") -> str:
    """The place and the cause of the first error."""
    return problem(error.errors()[0], whole)


def _resolve_path(path: Path, info: ValidationInfo) -> Path:
    """Resolve a path against the folder of the file that it was read from."""
    return info.context["folder"] / path if info.context else path


Name = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", max_length=80)]
RelativePath = Annotated[Path, AfterValidator(_resolve_path)]


class Band(Schema):
    """The closed interval that a channel must lie in. NaN is outside every band."""

    min: float = -math.inf
    max: float = math.inf

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min {self.min:g} is above max {self.max:g}")
        return self

    def __str__(self) -> str:
        if self.min == self.max:
            return f"{self.min:g}"
        if self.min == -math.inf:
            return f"at most {self.max:g}"
        return f"at least {self.min:g}" if self.max == math.inf else f"{self.min:g} to {self.max:g}"
