"""The numbers in one cell of a workload: a size, an input's dims, a whole shape, a count or a share."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from trtlab.core.dims.axes import Axis
from trtlab.core.dims.profiles import resolve_shape
from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.errors import InputError

_COMMA_GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
#: A whole number with any thousands separator, and perhaps decimals that are zero: `1.200` or `1 200,00`.
_GROUPED_WHOLE = re.compile(
    r"[1-9]\d{0,2}(?P<separator>[,. '’_\u202f])\d{3}"
    r"(?P<more_groups>(?P=separator)\d{3})*"
    r"(?P<decimals>[.,]0{1,2})?"
)
_BRACKETED_DIMS = re.compile(r"\s*(?:torch\.Size)?[(\[]+(.*?),?[)\]]+\s*")


def read_axis_size(inputs: Sequence[TensorSpec], axis: Axis, comma_groups: bool, cell: Any) -> int:
    """The size of one dynamic dim. Only a shape tensor's value may be negative."""
    size = read_whole_number(cell, comma_groups)
    input_name, _ = axis.places[0]
    is_shape_value = any(spec.is_shape_tensor and spec.name == input_name for spec in inputs)
    if abs(size) >= 2**31 or (size < 0 and not is_shape_value):
        raise InputError(f"{size} is not a size from 0 to {2**31 - 1}.")
    return size


def read_input_sizes(spec: TensorSpec, axes: Sequence[Axis], cell: Any) -> list[int]:
    """The size of each axis, from one input's dims as 8x64, [8, 64] or torch.Size([8, 64])."""
    if isinstance(cell, str):
        cell = cell.strip().removeprefix(f"{spec.name}:")
        bracketed = _BRACKETED_DIMS.fullmatch(cell)
        if bracketed:
            cell = bracketed[1].replace(",", "x")
    dims = resolve_shape([spec], {spec.name: cell})[spec.name]
    sizes = []
    for axis in axes:
        positions = [position for name, position in axis.places if name == spec.name]
        sizes.append(dims[positions[0]])
    return sizes


def read_shape_sizes(inputs: Sequence[TensorSpec], axes: Sequence[Axis], cell: Any) -> list[int]:
    """The size of each axis, from a whole shape. If only one input is dynamic, its name may be left out."""
    if isinstance(cell, str):
        cell = cell.strip().removeprefix("--shapes=")
    names_its_inputs = isinstance(cell, Mapping) or ":" in str(cell)
    if not names_its_inputs:
        dynamic_inputs = _dynamic_inputs(inputs, axes)
        if len(dynamic_inputs) == 1:
            return read_input_sizes(dynamic_inputs[0], axes, cell)
    shape = resolve_shape(inputs, cell)
    sizes = []
    for axis in axes:
        name, position = axis.places[0]
        sizes.append(shape[name][position])
    return sizes


def _dynamic_inputs(inputs: Sequence[TensorSpec], axes: Sequence[Axis]) -> list[TensorSpec]:
    names: set[str] = set()
    for axis in axes:
        names.update(name for name, _ in axis.places)
    return [spec for spec in inputs if spec.name in names]


def read_whole_number(cell: Any, comma_groups: bool) -> int:
    """`comma_groups` says that a comma can only be a thousands separator, and no decimal comma."""
    text = str(cell).strip()
    if isinstance(cell, str):
        text = _without_thousands_separators(text, comma_groups)
    number = _parse_number(text)
    if number is None or not number.is_integer():
        raise InputError(f"{str(cell)[:40]!r} is not a whole number.")
    return int(number)


def _without_thousands_separators(text: str, comma_groups: bool) -> str:
    """`1.200` is 1200, since 1.2 is not whole. `8.000` is whole either way, and is refused."""
    match = _GROUPED_WHOLE.fullmatch(text)
    if match is None:
        return text
    separator = match["separator"]
    may_be_decimal_mark = separator == "." or (separator == "," and not comma_groups)
    if may_be_decimal_mark and text.endswith(f"{separator}000") and not match["more_groups"]:
        digits = text.removesuffix(f"{separator}000")
        raise InputError(f"{text} may mean {digits} or {digits}000. Write it with digits alone.")
    return text.removesuffix(match["decimals"] or "").replace(separator, "")


def read_share(cell: Any, comma_groups: bool) -> float:
    """A fraction, a percentage or a rate. `comma_groups` is as for `read_whole_number`."""
    text = str(cell).strip()
    if comma_groups and _COMMA_GROUPED.fullmatch(text):
        text = text.replace(",", "")
    number = _parse_number(text.removesuffix("%"))
    if number is None:
        raise InputError(f"{text[:40]!r} is not a number.")
    if text.endswith("%"):
        return number / 100
    return number


def _parse_number(text: str) -> float | None:
    """A number with a decimal point or comma. None if it is no number, or too large to be real."""
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    if math.isfinite(number) and abs(number) < 2**62:
        return number
    return None
