"""Optimisation profiles, and the checks that profiles and shapes pass before any build."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from trtlab.core.dims.axes import Axis, find_axes, find_links
from trtlab.core.dims.partial_shapes import complete_shape, expand_input_wildcards, is_collection
from trtlab.core.dims.ranges import split_range, split_whole_profile
from trtlab.core.dims.shapes import Place, Shape, TensorSpec, format_dims, format_shape, parse_shape
from trtlab.core.errors import InputError

_ORDER_RULE = "Each dimension needs min <= opt <= max."


class Profile(Struct, frozen=True):
    """The range of shapes that one optimisation profile accepts."""

    min: Shape
    opt: Shape
    max: Shape

    def __contains__(self, shape: Shape) -> bool:
        for name, dims in shape.items():
            for low, size, high in zip(self.min[name], dims, self.max[name], strict=True):
                if not low <= size <= high:
                    return False
        return True


def resolve_profiles(inputs: Sequence[TensorSpec], profiles: Any) -> tuple[Profile, ...]:
    """Check a user's profile, or list of them, given by input or by symbolic dim."""
    if isinstance(profiles, Mapping | Profile):
        profiles = [profiles]
    if not isinstance(profiles, list | tuple) or not profiles:
        raise InputError(
            'profiles must be a list of one or more dicts, such as [{"batch": (1, 8, 32)}]. '
            "Leave it out to have one chosen."
        )
    return tuple(resolve_profile(inputs, given, index) for index, given in enumerate(profiles))


def resolve_profile(inputs: Sequence[TensorSpec], given: Any, index: int = 0) -> Profile:
    """Check one profile. Inputs that share a symbolic dim take it from each other."""
    subject = f"Profile {index}"
    if isinstance(given, Profile):
        given = ranges_by_input(given)
    if not isinstance(given, Mapping):
        raise InputError(f'{subject} must be a dict, such as {{"batch": (1, 8, 32)}}, not {given!r}.')
    mins, opts, maxes = split_whole_profile(inputs, given, subject) or _split_by_name(inputs, given, subject)
    profile = Profile(
        min=complete_shape(inputs, mins, subject, "min"),
        opt=complete_shape(inputs, opts, subject, "opt"),
        max=complete_shape(inputs, maxes, subject, "max"),
    )
    _check_order(inputs, profile, mins, subject)
    return profile


def resolve_shape(inputs: Sequence[TensorSpec], given: Any) -> Shape:
    """Check a shape: trtexec's string, or a dict by input or by symbolic dim."""
    if isinstance(given, str):
        return complete_shape(inputs, parse_shape(given), f'Shape "{given}"')
    if not isinstance(given, Mapping):
        raise InputError(f'A shape must be like "ids:8x64" or {{"batch": 8}}, not {given!r}.')
    return complete_shape(inputs, given, f"Shape {dict(given)}")


def resolve_shapes(inputs: Sequence[TensorSpec], shapes: Any) -> list[Shape]:
    """Check one shape or a list of them, and drop repeats."""
    if isinstance(shapes, str | Mapping):
        shapes = [shapes]
    if not is_collection(shapes):
        raise InputError(f'shapes must be a list, such as ["ids:8x64"] or [{{"batch": 8}}], not {shapes!r}.')
    distinct = {}
    for given in shapes:
        shape = resolve_shape(inputs, given)
        distinct[format_shape(shape)] = shape
    return list(distinct.values())


def profiles_holding(profiles: Sequence[Profile], shape: Shape) -> list[int]:
    """The indices of the profiles that accept a shape. It is an error if none does."""
    holding = [index for index, profile in enumerate(profiles) if shape in profile]
    if not holding:
        ranges = "; ".join(
            f"profile {index} takes {format_shape(profile.min)} to {format_shape(profile.max)}"
            for index, profile in enumerate(profiles)
        )
        raise InputError(
            f"Shape {format_shape(shape)} is outside every profile: {ranges}. "
            "Choose a shape in one of those ranges, or build with a profile that covers it."
        )
    return holding


def profile_argument(inputs: Sequence[TensorSpec], profile: Profile) -> dict[str, Any]:
    """A profile as `explore` takes it: (min, opt, max) by dim or by input."""
    smallest = shape_argument(inputs, profile.min)
    opt = shape_argument(inputs, profile.opt)
    largest = shape_argument(inputs, profile.max)
    return {name: (smallest[name], opt[name], largest[name]) for name in smallest}


def ranges_by_input(profile: Profile) -> dict[str, Any]:
    """A profile as `explore` takes it, whatever the model's dims are called."""
    return {name: (profile.min[name], profile.opt[name], profile.max[name]) for name in profile.min}


def shape_argument(inputs: Sequence[TensorSpec], shape: Shape) -> dict[str, Any]:
    """A shape as `explore` takes it: by dim, or by input where that would be ambiguous."""
    axes = find_axes(inputs)
    a_dim_has_an_inputs_name = any(axis.name in shape for axis in axes)
    has_shape_tensor = any(spec.is_shape_tensor for spec in inputs)
    if not axes or a_dim_has_an_inputs_name or has_shape_tensor:
        return dict(shape)
    return {axis.name: axis.value(shape) for axis in axes}


def _split_by_name(
    inputs: Sequence[TensorSpec], given: Mapping[str, Any], subject: str
) -> list[Mapping[str, Any]]:
    """The min, opt and max shapes of a profile that has a range for each input or dim."""
    specs = {spec.name: spec for spec in inputs}
    mins = {}
    opts = {}
    maxes = {}
    for name, value in expand_input_wildcards(inputs, given).items():
        mins[name], opts[name], maxes[name] = split_range(name, value, specs.get(name), subject)
    return [mins, opts, maxes]


def _check_order(
    inputs: Sequence[TensorSpec], profile: Profile, given: Mapping[str, Any], subject: str
) -> None:
    """Check that min <= opt <= max. An error speaks of the input or the dim, whichever the user gave."""
    shapes = {"min": profile.min, "opt": profile.opt, "max": profile.max}
    dims = [*find_axes(inputs), *(link.dim for link in find_links(inputs))]
    for lower, upper in (("min", "max"), ("min", "opt"), ("opt", "max")):
        for dim in dims:
            name, index = _place_as_given(dim, given)
            lower_dims = shapes[lower][name]
            upper_dims = shapes[upper][name]
            if lower_dims[index] <= upper_dims[index]:
                continue
            if name in given:
                raise InputError(
                    f'{subject}, input "{name}": {lower} {format_dims(lower_dims)} exceeds '
                    f"{upper} {format_dims(upper_dims)} in dimension {index}. {_ORDER_RULE}"
                )
            raise InputError(
                f'{subject}, dim "{dim.name}": {lower} {lower_dims[index]} exceeds '
                f"{upper} {upper_dims[index]}. {_ORDER_RULE}"
            )


def _place_as_given(dim: Axis, given: Mapping[str, Any]) -> Place:
    """The dim's first place in an input that the user named, or else its first place."""
    for place in dim.places:
        if place.input_name in given:
            return place
    return dim.places[0]
