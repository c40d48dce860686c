"""A set of expressions as generated Python functions: one for arrays, and one for plain floats.

A box evaluates one run, and there numpy would spend many times longer on each call than on its arithmetic.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from smr_edge.config.diagnosis import DiagnosisConfig
from smr_edge.config.expression import FILTERS, parse
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.formulas.compiler import Compiler, Terms, Value
from smr_edge.formulas.floats import ELEMENTARY, FOR_FLOATS

# Given the filters' places and inputs, returns their lagged values and their rates.
Filtering = Callable[[slice, Floats], tuple[Floats, Floats]]

_FOR_ARRAYS: dict[str, Any] = {
    "abs": abs,
    "min": np.minimum,
    "max": np.maximum,
    "array": np.array,
    "slice": slice,
    "one": np.float64(1),
} | {name: getattr(np, name) for name in (*ELEMENTARY, "isfinite")}
_OPERATION = re.compile(r"\bv\d+\b")  # the variable that holds an operation's result
_LONGEST_NESTED = 300  # characters; Python refuses brackets that nest too deeply


def _listed(items: Iterable[str]) -> str:
    return f"[{', '.join(items)}]"


def _unpacking(name: str, count: int) -> str:
    """The line that puts each item of `name` in a variable of its own: x0, x1 and so on for `x`."""
    return f"{_listed(f'{name}{index}' for index in range(count))} = {name}"


def _stacked(values: Sequence[Value]) -> str:
    # A value that no channel feeds is a scalar, and must take the shape of the batch.
    return f"array({_listed(value.variable + ('' if value.channels else ' + zero') for value in values)})"


def _nested(lines: Sequence[str]) -> list[str]:
    """Move each operation whose result is read only once to the place that reads it, which runs quicker."""
    mentions = Counter(_OPERATION.findall("\n".join(lines)))
    moved: dict[str, str] = {}
    kept = []
    for line in lines:
        line = _OPERATION.sub(lambda found: moved.get(found[0], found[0]), line)
        variable, _, code = line.partition(" = ")
        if mentions[variable] == 2 and len(code) < _LONGEST_NESTED:  # its assignment, and one reader
            moved[variable] = f"({code})"
        else:
            kept.append(line)
    return kept


def _function(parameters: str, lines: Sequence[str], names: Mapping[str, Any]) -> Callable[..., Any]:
    """The function with these lines, which can see nothing but `names`."""
    namespace = {**names, "__builtins__": {}}
    exec("\n    ".join([f"def run({parameters}):", *lines]), namespace)
    return namespace["run"]


class Formulas:
    """Compiles expressions. Those with `lag` or `rate` are followed through time by `Filters`.

    `expressions` maps a place in the configuration, for messages, to its text. `uses[row, column]` says
    whether an expression reads a channel.
    """

    def __init__(
        self, expressions: Mapping[str, str], channels: Sequence[str], config: DiagnosisConfig | Terms
    ) -> None:
        self._compiler = compiler = Compiler(channels, config)
        self._outputs = []
        for place, text in expressions.items():
            try:
                self._outputs.append(compiler.output(parse(text)))
            except (ValueError, RecursionError) as error:
                raise InputError(f"{place}: {error}") from None
        self.coefficients = np.array(list(config.coefficients.values()), float)
        self.uses = np.zeros((len(self._outputs), len(channels)), bool)
        for row, output in zip(self.uses, self._outputs, strict=True):
            row[list(output.channels)] = True
        # Each filter is its input and its time constant. Those that others feed come later.
        self._filters = sorted(compiler.filters, key=lambda item: item[0].level)
        self.time_constants_s = np.array([seconds for _, seconds in self._filters])
        self._levels = range(max((output.level for output in self._outputs), default=0) + 1)
        self._opening = [_unpacking("x", len(channels)), _unpacking("k", len(self.coefficients))]

    def evaluate(
        self,
        values: Floats,
        filtering: Filtering,
        coefficients: Floats | None = None,
        measured: Floats | None = None,
    ) -> Floats:
        """Each expression's value, in order. Callers silence numpy's floating-point warnings.

        If `values` holds virtual values, `measured` is the same array with NaN in their place.
        """
        chosen = self.coefficients if coefficients is None else coefficients
        measured = values if measured is None else measured
        zero = np.zeros(values.shape[1:])[()]  # one for each run, or a scalar if there is no batch
        return self._for_arrays(values, measured, chosen, filtering, zero)

    @cached_property
    def _for_arrays(self) -> Callable[..., Floats]:
        compiler, lines = self._compiler, list(self._opening)
        # Level by level: first the operations, then one call for all the filters that they feed.
        for level in self._levels:
            lines += [f"{v.variable} = {code}" for code, v in compiler.operations.items() if v.level == level]
            if at_level := [item for item in self._filters if item[0].level == level]:
                lags, rates = (
                    _listed(f"{kind}{compiler.filters[item]}" for item in at_level) for kind in FILTERS
                )
                start = self._filters.index(at_level[0])
                places = f"slice({start}, {start + len(at_level)})"
                inputs = _stacked([source for source, _ in at_level])
                lines.append(f"{lags}, {rates} = filtering({places}, {inputs})")
        lines.append(f"return {_stacked(self._outputs)}")
        # numpy scalars give NaN or infinity where Python's floats would raise.
        constants = {name: np.float64(value) for value, name in compiler.constants.items()}
        return _function("x, measured, k, filtering, zero", lines, _FOR_ARRAYS | constants)

    def for_floats(self) -> Callable[..., tuple[list[float], list[float]]]:
        """The function for one run, which has the filters' arithmetic in it.

        It takes lists: the values, the measured values, the coefficients, and the three parts of a
        `FilterStep`. It returns each expression's value, and each filter's new lagged value.
        """
        compiler, lines = self._compiler, list(self._opening)
        lines += [_unpacking(name, len(self._filters)) for name in ("before", "gains")]
        for level in self._levels:
            lines += [
                f"{v.variable} = {code}" for v, code in compiler.code_for_floats.items() if v.level == level
            ]
            for place, item in enumerate(self._filters):
                if item[0].level == level:
                    number = compiler.filters[item]
                    lines.append(f"change = (before{place} - {item[0].variable}) * gains{place}")
                    lines.append(f"lag{number} = before{place} + change")
                    if number in compiler.filters_with_rate:
                        lines.append(f"rate{number} = change * per_s[{place}]")
        lags = _listed(f"lag{compiler.filters[item]}" for item in self._filters)
        lines.append(f"return {_listed(output.variable for output in self._outputs)}, {lags}")
        constants = {name: value for value, name in compiler.constants.items()}
        return _function("x, measured, k, before, gains, per_s", _nested(lines), FOR_FLOATS | constants)


def steady(_: slice, inputs: Floats) -> tuple[Floats, Floats]:
    """A `Filtering` for the steady state: each lag equals its input, and each rate is zero."""
    return inputs, np.zeros_like(inputs)
