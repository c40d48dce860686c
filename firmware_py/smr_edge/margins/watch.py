"""One margin's limit, and what a bound means for it. Every margin is judged here, whatever its model."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from smr_edge.core.findings import Direction, Margin, MarginStatus
from smr_edge.margins.sampling import Load


@dataclass(frozen=True)
class MarginWatch:
    """Turns a model's load into a margin with a status."""

    name: str
    unit: str
    direction: Direction
    limit: float
    from_load: Callable[[float], float] = float  # a load rises towards the limit; the quantity may fall
    number_format: str = ".4g"

    def judge(
        self, load: Load, time_s: float, estimated_from: tuple[str, ...], doubt: str | None = None
    ) -> Margin:
        """The margin for this load.

        `doubt` says why the model may be too hopeful here. It makes a safe margin unknown. An exceeded
        margin stays exceeded, so that a plant which gets worse does not lose its run-back.
        """
        if load.why is not None:
            return self.unknown(load.why if doubt is None else f"{doubt}; {load.why}", time_s, estimated_from)
        estimate, bound = self.from_load(load.estimate), self.from_load(load.bound)
        keeps_limit = bound <= self.limit if self.direction == "at_most" else bound >= self.limit
        if keeps_limit and doubt is not None:
            return self.unknown(doubt, time_s, estimated_from)
        status: MarginStatus = "safe" if keeps_limit else "exceeded"
        return Margin(
            self.name,
            self.unit,
            status,
            estimate,
            bound,
            self.limit,
            time_s,
            "",
            estimated_from,
            self.direction,
        )

    def unknown(self, note: str, time_s: float, estimated_from: tuple[str, ...] = ()) -> Margin:
        return self._without_figures("unknown", note, time_s, estimated_from)

    def not_applicable(self, note: str, time_s: float, estimated_from: tuple[str, ...]) -> Margin:
        return self._without_figures("not_applicable", note, time_s, estimated_from)

    def objection(self, margin: Margin) -> str | None:
        """Why a predicted margin forbids an operating point, or None if it does not."""
        if margin.status == "unknown":
            return f"{self.name} would be unknown: {margin.note}"
        if margin.status != "exceeded":
            return None
        bound = f"{margin.bound:{self.number_format}} {self.unit}".strip()
        limit = f"{self.limit:g} {self.unit}".strip()
        if self.direction == "at_most":
            return f"{self.name} could reach {bound}, above its limit of {limit}"
        return f"{self.name} could fall to {bound}, below its limit of {limit}"

    def _without_figures(
        self, status: MarginStatus, note: str, time_s: float, estimated_from: tuple[str, ...]
    ) -> Margin:
        nan = math.nan
        return Margin(
            self.name, self.unit, status, nan, nan, self.limit, time_s, note, estimated_from, self.direction
        )
