"""Exact snapshots of streaming state, and the timing of slow stages."""

import math
from typing import Any, ClassVar

import numpy as np

from smr_edge.core.errors import InputError
from smr_edge.core.findings import State


class Remembering:
    """Snapshots the attributes named in `_remembered`: arrays, numbers, and others of its kind."""

    _remembered: ClassVar[tuple[str, ...]]

    def snapshot(self) -> State:
        return {name: _saved(getattr(self, name)) for name in self._remembered}

    def restore(self, state: State) -> None:
        for name in self._remembered:
            part = getattr(self, name)
            if name not in state or _size(state[name]) != _size(_saved(part)):
                raise InputError("the saved diagnosis state belongs to another configuration")
            if isinstance(part, Remembering):
                part.restore(state[name])
            elif isinstance(part, list):
                for item, saved in zip(part, state[name], strict=True):
                    item.restore(saved)
            elif isinstance(part, np.ndarray):
                setattr(self, name, np.array(state[name], part.dtype).reshape(part.shape))
            else:
                setattr(self, name, state[name])


def _saved(part: Any) -> Any:
    if isinstance(part, list):
        return [item.snapshot() for item in part]
    return part.snapshot() if isinstance(part, Remembering) else np.asarray(part).tolist()


def _size(saved: Any) -> int:
    return sum(map(_size, saved)) if isinstance(saved, list) else 1


class Ticker(Remembering):
    """Says when a stage with a period of its own is due."""

    _remembered = ("_last_s",)

    def __init__(self, period_s: float, cycle_s: float) -> None:
        self._period_s = max(period_s, cycle_s)
        self._due_s = period_s - cycle_s / 2  # the nearest cycle, so that jitter does not skip one
        self._last_s = math.nan

    def elapsed_s(self, time_s: float) -> float:
        """The time since the stage last ran if it is due now, else zero."""
        elapsed_s = time_s - self._last_s
        if 0 <= elapsed_s < self._due_s:
            return 0.0
        self._last_s = time_s
        return elapsed_s if elapsed_s > 0 else self._period_s
