"""The profile to use when the user gives none."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Sequence

from trtlab.core.dims.axes import Axis, find_axes, shape_at
from trtlab.core.dims.decoders import Decoder, find_decoder
from trtlab.core.dims.profiles import Profile, resolve_profile
from trtlab.core.dims.shapes import Shape, TensorSpec
from trtlab.core.errors import InputError

#: The min, opt and max for each role that an axis can have.
_RANGES = {
    "batch": (1, 8, 32),
    "small batch": (1, 2, 4),
    "length": (16, 128, 256),
    "samples": (8000, 32000, 160000),
    "side": (128, 224, 512),
    "fixed side": (224, 224, 224),
    "channels": (3, 3, 3),
    "past": (0, 128, 256),
    "new tokens": (1, 1, 128),
}
#: The role that a symbolic dim's name suggests. The first pattern that matches wins.
_ROLE_PATTERNS = {
    "batch": r"batch|^(n|b|bs)$",
    "channels": r"channel|^c$",
    "side": r"height|width|^(h|w)$",
    "length": r"seq|len|token|time|frame",
}
_WAVEFORM_PATTERN = r"audio|wav|input_values"
_SPEECH_PATTERN = r"audio|wav|input_values|input_features|phoneme|speech|(^|_)mel"


def default_profile(inputs: Sequence[TensorSpec]) -> Profile:
    """A range for each axis, judged by its name and place. A static model gets its one shape."""
    for spec in inputs:
        if spec.is_shape_tensor:
            raise InputError(
                f'The input "{spec.name}" is a shape tensor: its values decide other shapes, and they cannot '
                "be guessed. Give a profile with its min, opt and max values."
            )
    specs = {spec.name: spec for spec in inputs}
    axes = find_axes(inputs)
    decoder = find_decoder(inputs)
    roles = {axis.name: _guess_role(axis, specs[axis.places[0].input_name], decoder) for axis in axes}
    is_speech = any(re.search(_SPEECH_PATTERN, name, re.I) for name in (*specs, *roles))
    has_batch = "batch" in roles.values()

    ranges = {}
    for axis in axes:
        role = roles[axis.name]
        if role == "batch" and (decoder is not None or is_speech):
            role = "small batch"  # One sample can take seconds and gigabytes.
        elif role == "side" and has_batch:
            role = "fixed side"  # Many image models declare a dynamic height and width yet run at one size.
        ranges[axis.name] = [_round_up_to_step(axis, size) for size in _RANGES[role]]
    return resolve_profile(inputs, ranges)


def batch_axes(inputs: Sequence[TensorSpec]) -> tuple[Axis, ...]:
    """The axes that stand for the batch, judged by their names and places."""
    specs = {spec.name: spec for spec in inputs}
    decoder = find_decoder(inputs)
    axes = []
    for axis in find_axes(inputs):
        spec = specs[axis.places[0].input_name]
        if not spec.is_shape_tensor and _guess_role(axis, spec, decoder) == "batch":
            axes.append(axis)
    return tuple(axes)


def covering_profile(inputs: Sequence[TensorSpec], shapes: Sequence[Shape]) -> Profile:
    """The narrowest profile that holds some shapes, with the one of middle size as its opt."""
    by_size = sorted(shapes, key=element_count)
    return Profile(
        min=_bounding_shape(inputs, shapes, min),
        opt=by_size[len(by_size) // 2],
        max=_bounding_shape(inputs, shapes, max),
    )


def widened_profile(inputs: Sequence[TensorSpec], profile: Profile, shapes: Sequence[Shape]) -> Profile:
    """The profile with its min and max moved out just far enough to hold some shapes."""
    return Profile(
        min=_bounding_shape(inputs, [profile.min, *shapes], min),
        opt=profile.opt,
        max=_bounding_shape(inputs, [profile.max, *shapes], max),
    )


def element_count(shape: Shape) -> int:
    return sum(math.prod(dims) for dims in shape.values())


def _bounding_shape(
    inputs: Sequence[TensorSpec], shapes: Sequence[Shape], extreme: Callable[[Iterable[int]], int]
) -> Shape:
    """The shape with the `extreme` (min or max) of each dim."""
    axis_sizes = {}
    for axis in find_axes(inputs):
        axis_sizes[axis.name] = extreme(axis.places[0].size_in(shape) for shape in shapes)
    # The longest past with the most new tokens needs a longer mask than any one of the shapes has.
    candidates = [*shapes, shape_at(inputs, axis_sizes)]

    bound = {}
    for name, dims in candidates[0].items():
        sizes = []
        for index in range(len(dims)):
            sizes.append(extreme(shape[name][index] for shape in candidates))
        bound[name] = tuple(sizes)
    return bound


def _round_up_to_step(axis: Axis, size: int) -> int:
    """The first size from this one on that the axis can take."""
    line = axis.line
    shortfall = (line.offset - size) % line.step
    return max(size + shortfall, line.offset)


def _guess_role(axis: Axis, spec: TensorSpec, decoder: Decoder | None) -> str:
    """What an axis stands for, as a key of `_RANGES`. `spec` is the first input that has it."""
    if decoder is not None:
        for place in axis.places:
            if place == decoder.past[0]:
                return "past"
            if place == decoder.sequence[0]:
                return "new tokens"
    role = _role_by_name(axis, spec) or _role_by_position(axis, spec)
    is_float = (spec.dtype or "").startswith(("FP", "BF"))
    if role == "length" and is_float and re.search(_WAVEFORM_PATTERN, spec.name, re.I):
        return "samples"
    return role


def _role_by_name(axis: Axis, spec: TensorSpec) -> str | None:
    is_named_by_model = isinstance(spec.dims[axis.places[0].dim_index], str)
    if not is_named_by_model:
        return None
    name = axis.line.symbol.strip("_")
    for role, pattern in _ROLE_PATTERNS.items():
        if re.search(pattern, name, re.I):
            return role
    return None


def _role_by_position(axis: Axis, spec: TensorSpec) -> str:
    index = axis.places[0].dim_index
    if index == 0:
        return "batch"
    if len(spec.dims) != 4:
        return "length"
    is_channels_last = spec.dims[3] in (1, 3, 4)
    if index == 1 and not is_channels_last:
        return "channels"
    return "side"
