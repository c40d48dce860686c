"""What a target's text asks for: a named operating point, a level, or an output such as "40 MW"."""

import math
import re
from typing import Literal, NamedTuple

from smr_edge.config.controller import Config
from smr_edge.config.graph import Node
from smr_edge.core.errors import InputError
from smr_edge.core.units import conversion
from smr_edge.planning.levels import Levels

_NUMBER_AND_UNIT = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(.*?)\s*")


class Target(NamedTuple):
    """A target as read from its text."""

    kind: Literal["point", "level", "output"]
    name: str | None = None  # of the operating point or the level; an output has none
    value: float = math.nan  # the level, or the output in its channel's unit


def in_unit(value: float, unit: str, wanted_unit: str) -> float | None:
    """The value in another unit, or None if the two do not convert."""
    try:
        gain, bias = conversion(unit, wanted_unit)
    except ValueError:
        return None
    return gain * value + bias


class TargetReader:
    """Reads targets for one configuration. Without a section `dispatch`, it takes named points only."""

    def __init__(self, config: Config) -> None:
        plant, graph, dispatch = config.plant, config.graph, config.dispatch
        self._points = graph.nodes if graph else {}
        self.levels = Levels(plant, graph, dispatch.setpoint) if graph and dispatch else None
        output = dispatch.output if dispatch else None
        self.output = plant.channels[plant.channel_index[output]] if output else None

    def read(self, text: str) -> Target:
        """The target that a text asks for. Raises an InputError that lists the choices if there is none."""
        levels = self.levels
        if text in self._points:
            return Target("point", text)
        match = _NUMBER_AND_UNIT.fullmatch(text)
        if match is None or levels is None:
            choices = ", ".join(self._points)
            if levels:
                choices += f", or give a number from {levels.low:g} to {levels.high:g}"
            elif match:
                choices += "; a number needs the section `dispatch` in the controller file"
            raise InputError(f"there is no operating point named {text!r}; choose from {choices}")

        value, unit = float(match[1]), match[2] or levels.setpoint.unit
        # Where both have the same unit, naming the unit asks for the output, which is the more exact.
        output = in_unit(value, unit, self.output.unit) if self.output and match[2] else None
        if self.output and output is not None:
            if not self.output.low <= output <= self.output.high:
                raise InputError(f"{text} is outside the range of {self.output.name}")
            return Target("output", None, output)
        level = in_unit(value, unit, levels.setpoint.unit)
        if level is None:
            units = [levels.setpoint.unit, *([self.output.unit] if self.output else [])]
            raise InputError(f"{text!r} has the unit {unit!r}; give a target in {' or '.join(units)}")
        name = levels.name_of(level)
        if name is None:
            raise InputError(
                f"no edge of the graph passes through {text}; its levels go from {levels.low:g} "
                f"to {levels.high:g} {levels.setpoint.unit}"
            )
        return Target("level", name, level)

    def node_of(self, text: str) -> Node:
        """The operating point that a named point or a level stands for."""
        name = self.read(text).name
        if name is None:
            raise InputError(f"{text} is an output; give an operating point or a level")
        return (
            self.levels.node_at(float(name))
            if self.levels and name not in self._points
            else self._points[name]
        )
