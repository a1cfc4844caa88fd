"""The arithmetic that exporters write as a dim's name, such as `past + sequence` or `16*h`."""

from __future__ import annotations

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any

_LONGEST = 400
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.USub: operator.neg,
}  # fmt: skip
#: As SymPy, PyTorch and ONNX Runtime spell them, in lower case.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "max": max, "min": min, "mod": operator.mod, "pythonmod": operator.mod, "floordiv": operator.floordiv,
    "floor": math.floor, "floortoint": math.floor, "ceil": math.ceil, "ceiling": math.ceil,
    "ceiltoint": math.ceil, "inttruediv": operator.truediv,
}  # fmt: skip


@lru_cache(maxsize=1024)
def symbols(text: str) -> frozenset[str]:
    """The names that a formula uses. A plain name, or text that is no formula, has none."""
    tree = _parsed(text)
    if tree is None or isinstance(tree, ast.Name):
        return frozenset()
    called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    names = frozenset(node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and node not in called)
    return frozenset() if evaluate(text, dict.fromkeys(names, 720)) is None else names


def evaluate(text: str, values: Mapping[str, int]) -> int | None:
    """A formula's value, rounded down, or None if it has none."""
    try:
        return math.floor(_value(_parsed(text), values))
    except (ArithmeticError, KeyError, TypeError):
        return None


@lru_cache(maxsize=1024)
def as_line(text: str) -> tuple[str, int, int] | None:
    """The symbol, step and offset of a formula like `16*h + 1`."""
    if len(symbols(text)) != 1:
        return None
    (symbol,) = symbols(text)
    offset, first = (evaluate(text, {symbol: at}) for at in (0, 1))
    if offset is None or first is None or first <= offset:
        return None
    straight = all(evaluate(text, {symbol: at}) == offset + at * (first - offset) for at in (2, 7, 2**31))
    return (symbol, first - offset, offset) if straight else None


@lru_cache(maxsize=1024)
def _parsed(text: str) -> ast.expr | None:
    if re.fullmatch(r"\w+(-\w+)+", text):  # A name with hyphens. Exporters put spaces around a minus.
        return None
    try:
        return ast.parse(text.strip(), mode="eval").body if len(text) <= _LONGEST else None
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        return None


def _value(node: ast.expr | None, values: Mapping[str, int]) -> Fraction:
    match node:
        case ast.Name(name):
            return Fraction(values[name])
        case ast.Constant(int(number)):
            return Fraction(number)
        case ast.BinOp(left, sign, right):
            return Fraction(_OPERATORS[type(sign)](_value(left, values), _value(right, values)))
        case ast.UnaryOp(sign, operand):
            return Fraction(_OPERATORS[type(sign)](_value(operand, values)))
        case ast.Call(ast.Name(name), arguments, []):
            return Fraction(_FUNCTIONS[name.lower()](*(_value(each, values) for each in arguments)))
    raise TypeError
