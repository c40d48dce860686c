"""Turns parsed expressions into a list of assignments, each in a form for arrays and one for plain floats.

A condition has three values. It compiles to two tests, "surely true" and "surely false", and is unknown
when neither passes. As an output that is 1, 0 or NaN. In arithmetic it counts 1 only if surely true.
"""

import ast
import difflib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from smr_edge.config.diagnosis import DiagnosisConfig
from smr_edge.config.expression import COMPARISONS, FILTERS, OPERATORS, is_condition, parse
from smr_edge.core.errors import InputError

# The comparison that is true exactly when the given one is false and both sides are known.
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
# Where Python's floats would raise an error, `divide` and `power` give NaN or infinity as numpy does.
_OPERATORS_FOR_FLOATS = {"/": "{0} / {1} if {1} else divide({0}, {1})", "**": "power({0}, {1})"}


class Terms(NamedTuple):
    """What expressions outside the diagnosis file may name besides their variables."""

    terms: Mapping[str, str]
    coefficients: Mapping[str, float] = {}
    version: int = 2  # as in the diagnosis file


class Value(NamedTuple):
    """A variable of the generated function, and what it depends on."""

    variable: str  # x0 is a channel, k0 a coefficient, c0 a constant and v0 the result of an operation
    level: int = 0  # how many filters lie in series before it
    channels: frozenset[int] = frozenset()
    fitted: bool = False  # it depends on a coefficient


class Compiler:
    """Emits one assignment for each distinct operation. No text of the user's reaches the source."""

    def __init__(self, channels: Sequence[str], config: DiagnosisConfig | Terms) -> None:
        for name in channels:
            if name in config.terms or name in config.coefficients:
                raise InputError(
                    f"diagnosis: {name!r} is a channel, so no term or coefficient may be named so"
                )
        self.names = {name: Value(f"x{i}", channels=frozenset({i})) for i, name in enumerate(channels)}
        self.names |= {name: Value(f"k{i}", fitted=True) for i, name in enumerate(config.coefficients)}
        self.constants: dict[float, str] = {}
        self.operations: dict[str, Value] = {}  # by their code for arrays
        self.code_for_floats: dict[Value, str] = {}
        self.filters: dict[tuple[Value, float], int] = {}
        self.filters_with_rate: set[int] = set()  # the numbers of those whose rate is read
        self._channels, self._terms = list(channels), config.terms
        self._terms_being_compiled: list[str] = []
        self._conditions: dict[tuple[str, bool], Value] = {}  # the terms that are conditions, as compiled
        self._unknown_is_false = config.version == 1

    def output(self, node: ast.expr) -> Value:
        """The value of a whole expression. An unknown condition gives 0 / 0, which is NaN."""
        if not self._is_condition(node):
            return self.number(node)
        tests = self._surely(node, True), self._surely(node, False)
        return self._emit(
            "(one * {0}) / ({0} | {1})", *tests, for_floats="1.0 if {0} else 0.0 if {1} else nan"
        )

    def _is_condition(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Name) and node.id in self._terms:
            self._named(node.id)  # refuses a term that is defined by itself
            return self._is_condition(parse(self._terms[node.id]))
        return is_condition(node)

    def number(self, node: ast.expr) -> Value:
        """The value of an operand of arithmetic."""
        if is_condition(node):
            return self._emit("one * {}", self._surely(node, True), for_floats="1.0 if {} else 0.0")
        match node:
            case ast.Constant(value=int() | float() as value):
                return Value(self.constants.setdefault(float(value), f"c{len(self.constants)}"))
            case ast.Name():
                return self._named(node.id)
            case ast.BinOp():
                operator = OPERATORS[type(node.op)]
                sides = self.number(node.left), self.number(node.right)
                return self._emit(
                    f"{{}} {operator} {{}}", *sides, for_floats=_OPERATORS_FOR_FLOATS.get(operator)
                )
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

    def _surely(self, node: ast.expr, truth: bool) -> Value:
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

    def _compare(self, operator: str, left: Value, right: Value, truth: bool) -> Value:
        operator = operator if truth else _OPPOSITES[operator]
        # Every comparison with NaN is false, except for `!=`.
        template = "({0} < {1}) | ({0} > {1})" if operator == "!=" else f"{{0}} {operator} {{1}}"
        return self._emit(template, left, right)

    def _two_valued(self, test: Value, truth: bool) -> Value:
        """For a test that is never unknown: the test itself if `truth`, or else its negation."""
        return test if truth else self._emit("~{}", test, for_floats="not {}")

    def _joined(self, tests: Sequence[Value], needs_all: bool) -> Value:
        if len(tests) == 1:
            return tests[0]
        places = ["{}"] * len(tests)
        for_arrays, for_floats = (" & ", " and ") if needs_all else (" | ", " or ")
        return self._emit(for_arrays.join(places), *tests, for_floats=for_floats.join(places))

    def _named(self, name: str) -> Value:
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

    def _filter(self, kind: str, source: Value, time_constant_s: float) -> Value:
        if source.fitted:
            raise ValueError(f"a coefficient inside {kind}() cannot be fitted; write k * {kind}(x, seconds)")
        index = self.filters.setdefault((source, time_constant_s), len(self.filters))
        if kind == "rate":
            self.filters_with_rate.add(index)
        return Value(f"{kind}{index}", source.level + 1, source.channels)

    def _emit(self, template: str, *operands: Value, for_floats: str | None = None) -> Value:
        """The value of an operation on the operands. The same operation is computed only once."""
        value = Value(
            f"v{len(self.operations)}",
            max(operand.level for operand in operands),
            frozenset().union(*(operand.channels for operand in operands)),
            any(operand.fitted for operand in operands),
        )
        variables = [each.variable for each in operands]
        value = self.operations.setdefault(template.format(*variables), value)
        self.code_for_floats[value] = (for_floats or template).format(*variables)
        return value
