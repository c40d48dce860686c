"""The controller file's `constraints`, and the section `stages.forecast`."""

import math
from typing import Self

from pydantic import PositiveFloat, model_validator

from smr_edge.config.schema import Band, RelativePath
from smr_edge.config.stages import StageSettings


class Constraint(Band):
    """The band in which the governor keeps a channel's true value while the plant moves."""

    when: dict[str, Band] = {}  # the constraint applies only while these hold

    @model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        if math.isinf(self.min) and math.isinf(self.max):
            raise ValueError("give `min`, `max` or both")
        return self


class ForecastSettings(StageSettings):
    """The section `stages.forecast`."""

    bundle: RelativePath  # from `smr train forecast`
    period_s: PositiveFloat = 15.0  # between two checks of the forecast against limits and margins
    stops_moves: bool = True  # when the plant does not answer a move as predicted
    retry_s: PositiveFloat = 1800.0  # how long such a move stays stopped
