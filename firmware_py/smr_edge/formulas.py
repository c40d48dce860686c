"""Configured expressions, compiled into one function that serves one run or many side by side.

A condition has three values. It compiles to two tests, "surely true" and "surely false", and is unknown
when neither passes. As an output that is 1, 0 or NaN. In arithmetic it counts 1 only if surely true.

Arrays here have their variable first: (channels,) on the box, (channels, runs) offline.
"""

import ast
import difflib
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np

from smr_edge.config.diagnosis import DiagnosisConfig
from smr_edge.config.expression import COMPARISONS, FILTERS, OPERATORS, is_condition, parse
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.core.state import Saved, Stateful

# Given the filters' places and inputs, returns their lagged values and their rates.
Filtering = Callable[[slice, Floats], tuple[Floats, Floats]]

_FUNCTIONS: dict[str, Any] = {"abs": abs, "min": np.minimum, "max": np.maximum, "array": np.array} | {
    name: getattr(np, name) for name in ("sqrt", "exp", "log", "sin", "cos", "isfinite")
}
# The comparison that is true exactly when the given one is false and both sides are known.
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


class Terms(NamedTuple):
    """What expressions outside the diagnosis file may name besides their variables."""

    terms: Mapping[str, str]
    coefficients: Mapping[str, float] = {}
    version: int = 2  # as in the diagnosis file


class _Value(NamedTuple):
    """A variable of the generated function, and what it depends on."""

    variable: str  # x0 is a channel, k0 a coefficient, c0 a constant and v0 the result of an operation
    level: int = 0  # how many filters lie in series before it
    channels: frozenset[int] = frozenset()
    fitted: bool = False  # it depends on a coefficient


class _Compiler:
    """Emits one assignment for each distinct operation. No text of the user's reaches the source."""

    def __init__(self, channels: Sequence[str], config: DiagnosisConfig | Terms) -> None:
        for name in channels:
            if name in config.terms or name in config.coefficients:
                raise InputError(
                    f"diagnosis: {name!r} is a channel, so no term or coefficient may be named so"
                )
        self.names = {name: _Value(f"x{i}", channels=frozenset({i})) for i, name in enumerate(channels)}
        self.names |= {name: _Value(f"k{i}", fitted=True) for i, name in enumerate(config.coefficients)}
        self.constants: dict[float, str] = {}
        self.operations: dict[str, _Value] = {}
        self.filters: dict[tuple[_Value, float], int] = {}
        self._channels, self._terms = list(channels), config.terms
        self._terms_being_compiled: list[str] = []
        self._conditions: dict[tuple[str, bool], _Value] = {}  # the terms that are conditions, as compiled
        self._unknown_is_false = config.version == 1

    def output(self, node: ast.expr) -> _Value:
        """The value of a whole expression. An unknown condition gives 0 / 0, which is NaN."""
        if not self._is_condition(node):
            return self.number(node)
        return self._emit("(one * {0}) / ({0} | {1})", self._surely(node, True), self._surely(node, False))

    def _is_condition(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Name) and node.id in self._terms:
            self._named(node.id)  # refuses a term that is defined by itself
            return self._is_condition(parse(self._terms[node.id]))
        return is_condition(node)

    def number(self, node: ast.expr) -> _Value:
        """The value of an operand of arithmetic."""
        if is_condition(node):
            return self._emit("one * {}", self._surely(node, True))
        match node:
            case ast.Constant(value=int() | float() as value):
                return _Value(self.constants.setdefault(float(value), f"c{len(self.constants)}"))
            case ast.Name():
                return self._named(node.id)
            case ast.BinOp():
                operator = OPERATORS[type(node.op)]
                return self._emit(f"{{}} {operator} {{}}", self.number(node.left), self.number(node.right))
            case ast.UnaryOp(op=ast.USub() | ast.UAdd()):
                return self._emit(
                    "-{}" if isinstance(node.op, ast.USub) else "+{}", self.number(node.operand)
                )
            case ast.Call(func=ast.Name(id=name)) if name in FILTERS:
                return self._filter(name, self.number(node.args[0]), float(ast.literal_eval(node.args[1])))
            case ast.Call(func=ast.Name(id=name)):
                places = ", ".join("{}" for _ in node.args)
                return self._emit(f"{name}({places})", *map(self.number, node.args))
        raise AssertionError(f"the parser let {type(node).__name__} through")

    def _surely(self, node: ast.expr, truth: bool) -> _Value:
        """The test that passes when the expression is known to have this truth value."""
        match node:
            case ast.UnaryOp(op=ast.Not()) if self._unknown_is_false:
                return self._two_valued(self._surely(node.operand, True), not truth)
            case ast.UnaryOp(op=ast.Not()):
                return self._surely(node.operand, not truth)
            case ast.BoolOp():
                needs_all = isinstance(node.op, ast.And) == truth
                return self._joined([self._surely(part, truth) for part in node.values], needs_all)
            case ast.Compare():
                sides = [self.number(side) for side in (node.left, *node.comparators)]
                pairs = zip(node.ops, sides, sides[1:], strict=False)
                tests = [
                    self._compare(COMPARISONS[type(op)], left, right, truth) for op, left, right in pairs
                ]
                return self._joined(tests, needs_all=truth)
            case ast.Call(func=ast.Name(id="known"), args=[ast.Name(id=name)]) if name in self._channels:
                # A virtual value may stand in for the channel, but it is no reading.
                test = self._emit(f"isfinite(measured[{self._channels.index(name)}])", self.names[name])
                return self._two_valued(test, truth)
            case ast.Call(func=ast.Name(id="known"), args=[operand]):
                return self._two_valued(self._emit("isfinite({})", self.output(operand)), truth)
            case ast.Call(func=ast.Name(id="surely"), args=[operand]):
                return self._two_valued(self._surely(operand, True), truth)
            case ast.Name(id=name) if self._is_condition(node):
                if (name, truth) not in self._conditions:
                    self._conditions[name, truth] = self._surely(parse(self._terms[name]), truth)
                return self._conditions[name, truth]
        if truth and self._unknown_is_false:  # version 1 took a missing number for true
            return self._emit("{} != 0", self.number(node))
        return self._compare("!=", self.number(node), self.number(ast.Constant(0)), truth)

    def _compare(self, operator: str, left: _Value, right: _Value, truth: bool) -> _Value:
        operator = operator if truth else _OPPOSITES[operator]
        # Every comparison with NaN is false, except for `!=`.
        template = "({0} < {1}) | ({0} > {1})" if operator == "!=" else f"{{0}} {operator} {{1}}"
        return self._emit(template, left, right)

    def _two_valued(self, test: _Value, truth: bool) -> _Value:
        """For a test that is never unknown: the test itself if `truth`, or else its negation."""
        return test if truth else self._emit("~{}", test)

    def _joined(self, tests: Sequence[_Value], needs_all: bool) -> _Value:
        if len(tests) == 1:
            return tests[0]
        return self._emit((" & " if needs_all else " | ").join("{}" for _ in tests), *tests)

    def _named(self, name: str) -> _Value:
        """The value of a channel, coefficient or term. A term is compiled when it is first used."""
        if name in self._terms_being_compiled:
            raise ValueError(f"the term {name!r} is defined by itself")
        if name not in self.names:
            if name not in self._terms:
                near = difflib.get_close_matches(name, [*self.names, *self._terms], 1)
                hint = f"; did you mean {near[0]!r}?" if near else ""
                raise ValueError(f"{name!r} is not a channel, a term or a coefficient{hint}")
            self._terms_being_compiled.append(name)
            self.names[name] = self.number(parse(self._terms[name]))
            self._terms_being_compiled.pop()
        return self.names[name]

    def _filter(self, kind: str, source: _Value, time_constant_s: float) -> _Value:
        if source.fitted:
            raise ValueError(f"a coefficient inside {kind}() cannot be fitted; write k * {kind}(x, seconds)")
        index = self.filters.setdefault((source, time_constant_s), len(self.filters))
        return _Value(f"{kind}{index}", source.level + 1, source.channels)

    def _emit(self, template: str, *operands: _Value) -> _Value:
        """The value of an operation on the operands. The same operation is computed only once."""
        value = _Value(
            f"v{len(self.operations)}",
            max(operand.level for operand in operands),
            frozenset().union(*(operand.channels for operand in operands)),
            any(operand.fitted for operand in operands),
        )
        return self.operations.setdefault(template.format(*(each.variable for each in operands)), value)


def _stacked(values: Sequence[_Value]) -> str:
    # A value that no channel feeds is a scalar, and must take the shape of the batch.
    return f"array([{', '.join(value.variable + ('' if value.channels else ' + zero') for value in values)}])"


class Formulas:
    """Compiles expressions into one Python function, which `evaluate` calls.

    `expressions` maps a place in the configuration, for messages, to its text. `uses[row, column]` says
    whether an expression reads a channel.
    """

    def __init__(
        self, expressions: Mapping[str, str], channels: Sequence[str], config: DiagnosisConfig | Terms
    ) -> None:
        compiler = _Compiler(channels, config)
        outputs = []
        for place, text in expressions.items():
            try:
                outputs.append(compiler.output(parse(text)))
            except (ValueError, RecursionError) as error:
                raise InputError(f"{place}: {error}") from None
        self.coefficients = np.array(list(config.coefficients.values()))
        self.uses = np.zeros((len(outputs), len(channels)), bool)
        for row, output in zip(self.uses, outputs, strict=True):
            row[list(output.channels)] = True
        filters = sorted(compiler.filters, key=lambda item: item[0].level)
        self.time_constants_s = np.array([seconds for _, seconds in filters])

        lines = [
            f"[{', '.join(f'x{i}' for i in range(len(channels)))}] = x",
            f"[{', '.join(f'k{i}' for i in range(len(self.coefficients)))}] = k",
        ]
        # Level by level: first the operations, then one call for all the filters that they feed.
        for level in range(max((output.level for output in outputs), default=0) + 1):
            lines += [f"{v.variable} = {code}" for code, v in compiler.operations.items() if v.level == level]
            if at_level := [item for item in filters if item[0].level == level]:
                lags, rates = (
                    ", ".join(f"{kind}{compiler.filters[item]}" for item in at_level) for kind in FILTERS
                )
                start = filters.index(at_level[0])
                places = f"slice({start}, {start + len(at_level)})"
                inputs = _stacked([source for source, _ in at_level])
                lines.append(f"[{lags}], [{rates}] = filtering({places}, {inputs})")
        source = "\n    ".join(
            ["def run(x, measured, k, filtering, zero):", *lines, f"return {_stacked(outputs)}"]
        )
        # numpy scalars give NaN or infinity where Python's floats would raise.
        scope = {name: np.float64(value) for value, name in compiler.constants.items()}
        namespace: dict[str, Any] = (
            _FUNCTIONS | scope | {"one": np.float64(1), "slice": slice, "__builtins__": {}}
        )
        exec(source, namespace)
        self._run: Callable[..., Floats] = namespace["run"]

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
        return self._run(values, measured, chosen, filtering, zero)


def steady(_: slice, inputs: Floats) -> tuple[Floats, Floats]:
    """A `Filtering` for the steady state: each lag equals its input, and each rate is zero."""
    return inputs, np.zeros_like(inputs)


def per_variable(items: Any, batch: tuple[int, ...]) -> Any:
    """A setting for each variable, shaped to broadcast over the batch."""
    return np.asarray(items).reshape(-1, *(1 for _ in batch))


def in_run(array: Floats, run: Sequence[int]) -> Floats:
    """One run's part of an array. `run` is empty when there is no batch."""
    return array.T[tuple(run)].T


class Filters(Stateful):
    """The first-order lags behind `lag` and `rate`.

    Each starts at its first input. While its input is unknown it keeps its value, and catches up afterwards.
    """

    _lagged: Annotated[Floats, Saved("lagged")]
    _waited_s: Annotated[Floats, Saved("waited_s")]

    def __init__(self, formulas: Formulas, batch: tuple[int, ...]) -> None:
        self._decay_per_s = per_variable(-1 / formulas.time_constants_s, batch)
        self._lagged = np.full((len(self._decay_per_s), *batch), np.nan)
        self._waited_s = np.zeros_like(self._lagged)

    def after(self, elapsed_s: float) -> Filtering:
        """Advance the filters' time, and return the `Filtering` to pass to `Formulas.evaluate`."""
        self._waited_s += elapsed_s
        return self._update

    def _update(self, places: slice, inputs: Floats) -> tuple[Floats, Floats]:
        lagged, waited_s = self._lagged[places], self._waited_s[places]
        known = np.isfinite(inputs)
        np.copyto(lagged, inputs, where=np.isnan(lagged) & known)
        change = (lagged - inputs) * np.expm1(waited_s * self._decay_per_s[places])
        outputs = lagged + change, change / waited_s
        np.copyto(lagged, outputs[0], where=known)
        waited_s[known] = 0.0
        return outputs
