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
_GROUPED = re.compile(r"[1-9]\d{0,2}([,. '’_\u202f])\d{3}(\1\d{3})*([.,]0{1,2})?")


def read_axis_size(inputs: Sequence[TensorSpec], axis: Axis, comma_groups: bool, cell: Any) -> int:
    size = read_whole(cell, comma_groups)
    is_value = any(spec.is_shape_tensor and spec.name == axis.places[0][0] for spec in inputs)
    if abs(size) >= 2**31 or (size < 0 and not is_value):
        raise InputError(f"{size} is not a size from 0 to {2**31 - 1}.")
    return size


def read_input_sizes(spec: TensorSpec, axes: Sequence[Axis], cell: Any) -> list[int]:
    """One input's dims, as 8x64, [8, 64] or torch.Size([8, 64])."""
    if isinstance(cell, str) and (listed := re.fullmatch(r"\s*(?:torch\.Size)?[(\[]+(.*?),?[)\]]+\s*", cell)):
        cell = listed[1].replace(",", "x")
    shape = resolve_shape([spec], {spec.name: cell})
    return [next(shape[name][at] for name, at in axis.places if name == spec.name) for axis in axes]


def read_shape_sizes(inputs: Sequence[TensorSpec], axes: Sequence[Axis], cell: Any) -> list[int]:
    if isinstance(cell, str):
        cell = cell.strip().removeprefix("--shapes=")
    dynamic = {name for axis in axes for name, _ in axis.places}
    if len(dynamic) == 1 and not isinstance(cell, Mapping) and ":" not in str(cell):
        return read_input_sizes(next(spec for spec in inputs if spec.name in dynamic), axes, cell)
    shape = resolve_shape(inputs, cell)
    return [shape[name][index] for name, index in (axis.places[0] for axis in axes)]


def read_whole(cell: Any, comma_groups: bool) -> int:
    text = str(cell).strip()
    if isinstance(cell, str) and (grouped := _GROUPED.fullmatch(text)):
        is_unclear = grouped[1] == "." or (grouped[1] == "," and not comma_groups)
        if is_unclear and text[-4:] == f"{grouped[1]}000" and not grouped[2]:
            raise InputError(f"{text} may mean {text[:-4]} or {text[:-4]}000. Write it with digits alone.")
        text = text.removesuffix(grouped[3] or "").replace(grouped[1], "")
    number = _number(text)
    if number is None or number % 1:
        raise InputError(f"{str(cell)[:40]!r} is not a whole number.")
    return int(number)


def read_share(cell: Any, comma_groups: bool) -> float:
    text = str(cell).strip()
    if comma_groups and _COMMA_GROUPED.fullmatch(text):
        text = text.replace(",", "")
    number = _number(text.removesuffix("%"))
    if number is None:
        raise InputError(f"{text[:40]!r} is not a number.")
    return number / 100 if text.endswith("%") else number


def _number(text: str) -> float | None:
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) and abs(number) < 2**62 else None
