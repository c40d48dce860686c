"""Arithmetic that users write in configuration, checked against a whitelist when it is loaded."""

import ast
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

MAX_LENGTH = 2000
MAX_DEPTH = 60
# Each function, and how many arguments it takes.
FUNCTIONS = {"abs": 1, "sqrt": 1, "exp": 1, "log": 1, "sin": 1, "cos": 1, "min": 2, "max": 2}
# `known(x)`: x has a value. `surely(c)`: c is known and true. Neither is ever unknown itself.
TESTS = {"known": 1, "surely": 1}
FILTERS = {"lag": 2, "rate": 2}
OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}


def is_condition(node: ast.expr) -> bool:
    """Whether an expression is true, false or unknown, and not a number."""
    match node:
        case ast.Compare() | ast.BoolOp() | ast.UnaryOp(op=ast.Not()):
            return True
        case ast.Call(func=ast.Name(id=name)):
            return name in TESTS
    return False


def parse(text: str) -> ast.expr:
    """Parse an expression into its syntax tree. Raise a ValueError that names any part not permitted."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"an expression may be {MAX_LENGTH} characters long at most")
    try:
        tree = ast.parse(" ".join(text.split()), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(f"{text[:80]!r} is not an expression: {getattr(error, 'msg', 'too deep')}") from None
    _check(tree, 0)
    return tree


def _check(node: ast.expr, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"an expression may be {MAX_DEPTH} operations deep at most; move parts to `terms`")
    for operand in _operands(node):
        _check(operand, depth + 1)


def _operands(node: ast.expr) -> list[ast.expr]:
    """The sub-expressions of a node. Raise a ValueError if this kind of node is not permitted."""
    match node:
        case ast.Name():
            return []
        case ast.Constant(value=int() | float() as value) if abs(value) < 1e300:
            return []
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() | ast.Not()):
            return [node.operand]
        case ast.BinOp(op=ast.BitXor()):
            raise ValueError("write a power as a ** b, not a ^ b")
        case ast.BinOp() if type(node.op) in OPERATORS:
            return [node.left, node.right]
        case ast.BoolOp():
            return node.values
        case ast.Compare() if all(type(op) in COMPARISONS for op in node.ops):
            return [node.left, *node.comparators]
        case ast.Call(func=ast.Name(id=name), keywords=[]):
            _check_call(name, node.args)
            return node.args
    raise ValueError(
        f"{type(node).__name__} is not allowed here: use numbers, names, arithmetic and functions"
    )


def _check_call(name: str, arguments: list[ast.expr]) -> None:
    """Raise a ValueError unless the function exists and is given the right arguments."""
    counts = FUNCTIONS | TESTS | FILTERS
    if name not in counts:
        raise ValueError(f"no function is named {name!r}; there are {', '.join(counts)}")
    if len(arguments) != counts[name]:
        raise ValueError(f"{name} takes {counts[name]} argument(s), not {len(arguments)}")
    if name in FILTERS:
        match arguments[1]:
            case ast.Constant(value=int() | float() as seconds) if seconds > 0:
                return
        raise ValueError(f"the second argument of {name} is a time constant: a positive number of seconds")


def _checked(text: str) -> str:
    parse(text)
    return text


def _number_as_text(value: object) -> object:
    return repr(value) if isinstance(value, int | float) else value


Expression = Annotated[str, BeforeValidator(_number_as_text), AfterValidator(_checked)]
