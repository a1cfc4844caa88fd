"""The profile to use when the user gives none."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Sequence

from trtlab.core.dims.axes import Axis, find_axes, shape_at
from trtlab.core.dims.decoders import find_decoder
from trtlab.core.dims.profiles import Profile, resolve_profile
from trtlab.core.dims.shapes import Shape, TensorSpec
from trtlab.core.errors import InputError

_RANGES = {
    "batch": (1, 8, 32),
    "small batch": (1, 2, 4),
    "length": (16, 128, 256),
    "samples": (8000, 32000, 160000),
    "side": (128, 224, 512),
    "channels": (3, 3, 3),
    "past": (0, 128, 256),
    "new tokens": (1, 1, 128),
}
_NAMES = {
    "batch": r"batch|^(n|b|bs)$",
    "channels": r"channel|^c$",
    "side": r"height|width|^(h|w)$",
    "length": r"seq|len|token|time|frame",
}
_SPEECH = r"audio|wav|input_values|input_features|phoneme|speech|(^|_)mel"


def default_profile(inputs: Sequence[TensorSpec]) -> Profile:
    """A range for each axis, judged by its name and place. A static model gets its one shape."""
    for spec in inputs:
        if spec.is_shape_tensor:
            raise InputError(
                f'The input "{spec.name}" is a shape tensor: its values decide other shapes, and they cannot '
                "be guessed. Give a profile with its min, opt and max values."
            )
    specs = {spec.name: spec for spec in inputs}
    axes, decoder = find_axes(inputs), find_decoder(inputs)
    known = {} if decoder is None else {decoder.sequence[0]: "new tokens", decoder.past[0]: "past"}
    roles = {
        axis.name: next((known[place] for place in axis.places if place in known), None)
        or _role(axis, specs[axis.places[0][0]])
        for axis in axes
    }
    ranges = {name: _RANGES[role] for name, role in roles.items()}
    if decoder or any(re.search(_SPEECH, name, re.I) for name in (*specs, *roles)):
        # One sample can take seconds and gigabytes.
        ranges.update({name: _RANGES["small batch"] for name, role in roles.items() if role == "batch"})
    if "batch" in roles.values():
        # Many image models declare a dynamic height and width yet run at one size only.
        ranges.update({name: (224, 224, 224) for name, role in roles.items() if role == "side"})
    return resolve_profile(
        inputs, {axis.name: [_on_step(axis, n) for n in ranges[axis.name]] for axis in axes}
    )


def covering_profile(inputs: Sequence[TensorSpec], shapes: Sequence[Shape]) -> Profile:
    """The narrowest profile that holds some shapes, with the one of middle size as its opt."""
    by_size = sorted(shapes, key=lambda shape: sum(map(math.prod, shape.values())))

    def bound(end: Callable[[Iterable[int]], int]) -> Shape:
        # The longest past and the most new tokens need a longer mask than any one of the shapes has.
        places = {axis.name: axis.places[0] for axis in find_axes(inputs)}
        sizes = {axis: end(shape[name][at] for shape in shapes) for axis, (name, at) in places.items()}
        held = [*shapes, shape_at(inputs, sizes)]
        return {name: tuple(map(end, zip(*(each[name] for each in held), strict=True))) for name in held[0]}

    return Profile(bound(min), by_size[len(by_size) // 2], bound(max))


def _on_step(axis: Axis, size: int) -> int:
    """The first size from this one on that the axis can take."""
    _, step, offset = axis.line
    return max(size + (offset - size) % step, offset)


def _role(axis: Axis, spec: TensorSpec) -> str:
    index, name = axis.places[0][1], axis.line[0].strip("_")
    is_float = (spec.dtype or "").startswith(("FP", "BF"))
    role = None
    if isinstance(spec.dims[index], str):
        role = next((role for role, pattern in _NAMES.items() if re.search(pattern, name, re.I)), None)
    if role is None and index == 0:
        role = "batch"
    if role is None and len(spec.dims) == 4:
        role = "channels" if index == 1 and spec.dims[3] not in (1, 3, 4) else "side"
    if role in (None, "length") and is_float and re.search("audio|wav|input_values", spec.name, re.I):
        return "samples"
    return role or "length"
