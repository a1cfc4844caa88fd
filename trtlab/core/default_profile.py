"""The profile to use when the user gives none."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from trtlab.core.axes import Axis, find_axes
from trtlab.core.errors import InputError
from trtlab.core.profiles import Profile, resolve_profile
from trtlab.core.shapes import Shape, TensorSpec

_RANGES = {
    "batch": (1, 8, 32),
    "length": (16, 128, 256),
    "samples": (8000, 32000, 160000),
    "side": (128, 224, 512),
    "channels": (3, 3, 3),
}
_NAMES = {
    "batch": r"batch|^(n|b|bs)$",
    "channels": r"channel|^c$",
    "side": r"height|width|^(h|w)$",
    "length": r"seq|len|token|time|frame",
}


def default_profile(inputs: Sequence[TensorSpec]) -> Profile:
    """A range for each axis, judged by its name and place. A static model gets its one shape."""
    for spec in inputs:
        if spec.is_shape_tensor:
            raise InputError(
                f'The input "{spec.name}" is a shape tensor: its values decide other shapes, and they cannot '
                "be guessed. Give a profile with its min, opt and max values."
            )
    specs = {spec.name: spec for spec in inputs}
    roles = {axis.name: _role(axis, specs[axis.places[0][0]]) for axis in find_axes(inputs)}
    ranges = {name: _RANGES[role] for name, role in roles.items()}
    if "batch" in roles.values():
        # Many image models declare a dynamic height and width yet run at one size only.
        ranges.update({name: (224, 224, 224) for name, role in roles.items() if role == "side"})
    return resolve_profile(inputs, ranges)


def covering_profile(shapes: Sequence[Shape]) -> Profile:
    """The narrowest profile that holds some shapes, with the one of middle size as its opt."""
    by_size = sorted(shapes, key=lambda shape: sum(map(math.prod, shape.values())))
    low, high = (
        {name: tuple(map(end, zip(*(shape[name] for shape in shapes), strict=True))) for name in shapes[0]}
        for end in (min, max)
    )
    return Profile(low, by_size[len(by_size) // 2], high)


def _role(axis: Axis, spec: TensorSpec) -> str:
    index = axis.places[0][1]
    is_float = "FP" in (spec.dtype or "")
    role = None
    if isinstance(spec.dims[index], str):
        role = next((role for role, pattern in _NAMES.items() if re.search(pattern, axis.name, re.I)), None)
    if role is None and index == 0:
        role = "batch"
    if role is None and len(spec.dims) == 4:
        role = "channels" if index == 1 and spec.dims[3] not in (1, 3, 4) else "side"
    if role in (None, "length") and is_float and re.search("audio|wav|input_values", spec.name, re.I):
        return "samples"
    return role or "length"
