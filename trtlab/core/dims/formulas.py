"""The arithmetic that exporters write as a dim's name, such as `past + sequence` or `16*h`."""

from __future__ import annotations

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

_MAX_LENGTH = 400
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
}
#: As SymPy, PyTorch and ONNX Runtime spell them, in lower case.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "max": max,
    "min": min,
    "mod": operator.mod,
    "pythonmod": operator.mod,
    "floordiv": operator.floordiv,
    "floor": math.floor,
    "floortoint": math.floor,
    "ceil": math.ceil,
    "ceiling": math.ceil,
    "ceiltoint": math.ceil,
    "inttruediv": operator.truediv,
}


class Line(NamedTuple):
    """The formula `step * symbol + offset`."""

    symbol: str
    step: int
    offset: int

    def size_at(self, symbol_value: int) -> int:
        """The dim's size when its symbol has this value."""
        return self.step * symbol_value + self.offset

    def symbol_at(self, size: int) -> int:
        """The symbol's value, rounded down, when the dim has this size."""
        return (size - self.offset) // self.step


@lru_cache(maxsize=1024)
def symbols(text: str) -> frozenset[str]:
    """The names that a formula uses. A plain name, or text that is no formula, has none."""
    tree = _parse(text)
    if tree is None or isinstance(tree, ast.Name):
        return frozenset()
    nodes = list(ast.walk(tree))
    functions = {node.func for node in nodes if isinstance(node, ast.Call)}
    names = frozenset(node.id for node in nodes if isinstance(node, ast.Name) and node not in functions)
    # Text can parse as Python and still be no arithmetic, so try it with a value that has many divisors.
    if evaluate(text, dict.fromkeys(names, 720)) is None:
        return frozenset()
    return names


def evaluate(text: str, values: Mapping[str, int]) -> int | None:
    """A formula's value, rounded down, or None if it has none."""
    try:
        return math.floor(_evaluate_node(_parse(text), values))
    except (ArithmeticError, KeyError, TypeError):
        return None


@lru_cache(maxsize=1024)
def as_line(text: str) -> Line | None:
    """A formula like `16*h + 1` as a line, or None unless it rises in equal steps with one symbol."""
    if len(symbols(text)) != 1:
        return None
    (symbol,) = symbols(text)
    at_zero = evaluate(text, {symbol: 0})
    at_one = evaluate(text, {symbol: 1})
    if at_zero is None or at_one is None or at_one <= at_zero:
        return None
    line = Line(symbol, step=at_one - at_zero, offset=at_zero)
    for probe in (2, 7, 2**31):
        if evaluate(text, {symbol: probe}) != line.size_at(probe):
            return None
    return line


@lru_cache(maxsize=1024)
def _parse(text: str) -> ast.expr | None:
    if re.fullmatch(r"\w+(-\w+)+", text):  # A name with hyphens. Exporters put spaces around a minus.
        return None
    if len(text) > _MAX_LENGTH:
        return None
    try:
        return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        return None


def _evaluate_node(node: ast.expr | None, values: Mapping[str, int]) -> Fraction:
    """The exact value of a parsed formula. Anything but known arithmetic raises KeyError or TypeError."""
    match node:
        case ast.Name(name):
            return Fraction(values[name])
        case ast.Constant(int(number)):
            return Fraction(number)
        case ast.BinOp(left, sign, right):
            operation = _OPERATORS[type(sign)]
            return Fraction(operation(_evaluate_node(left, values), _evaluate_node(right, values)))
        case ast.UnaryOp(sign, operand):
            operation = _OPERATORS[type(sign)]
            return Fraction(operation(_evaluate_node(operand, values)))
        case ast.Call(ast.Name(name), arguments, []):
            function = _FUNCTIONS[name.lower()]
            argument_values = [_evaluate_node(argument, values) for argument in arguments]
            return Fraction(function(*argument_values))
    raise TypeError
