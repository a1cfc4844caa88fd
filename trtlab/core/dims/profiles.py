"""Optimisation profiles, and the checks that profiles and shapes pass before any build."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from trtlab.core.dims.axes import dynamic_dims, find_axes, find_links, linked_sizes, shape_at
from trtlab.core.dims.shapes import (
    Dims,
    Shape,
    TensorSpec,
    format_dims,
    format_shape,
    parse_shape,
    spelled_out,
)
from trtlab.core.errors import InputError, did_you_mean, quoted

_LARGEST = 2**31 - 1
_ORDER_RULE = "Each dimension needs min <= opt <= max."


class Profile(Struct, frozen=True):
    """The range of shapes that one optimisation profile accepts."""

    min: Shape
    opt: Shape
    max: Shape

    def __contains__(self, shape: Shape) -> bool:
        return all(
            low <= value <= high
            for name, dims in shape.items()
            for low, value, high in zip(self.min[name], dims, self.max[name], strict=True)
        )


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
    where = f"Profile {index}"
    if isinstance(given, Profile):
        given = {name: (given.min[name], given.opt[name], given.max[name]) for name in given.min}
    if not isinstance(given, Mapping):
        raise InputError(f'{where} must be a dict, such as {{"batch": (1, 8, 32)}}, not {given!r}.')
    ends: list[dict[str, Any]] = [{}, {}, {}]
    given = _spelled_out(inputs, given)
    for name, value in given.items():
        for end, item in zip(ends, _three(inputs, name, value, where), strict=True):
            end[name] = item
    low, opt, high = (
        _resolve(inputs, end, where, f"{label} ")
        for end, label in zip(ends, ("min", "opt", "max"), strict=True)
    )
    profile = Profile(low, opt, high)
    _check_order(inputs, profile, given, where)
    return profile


def resolve_shape(inputs: Sequence[TensorSpec], given: Any) -> Shape:
    """Check a shape: trtexec's string, or a dict by input or by symbolic dim."""
    if isinstance(given, str):
        return _resolve(inputs, parse_shape(given), f'Shape "{given}"', "")
    if not isinstance(given, Mapping):
        raise InputError(f'A shape must be like "ids:8x64" or {{"batch": 8}}, not {given!r}.')
    return _resolve(inputs, given, f"Shape {dict(given)}", "")


def resolve_shapes(inputs: Sequence[TensorSpec], shapes: Any) -> list[Shape]:
    """Check one shape or a list of them, and drop repeats."""
    listed = [shapes] if isinstance(shapes, str | Mapping) else _items(shapes)
    if listed is None:
        raise InputError(f'shapes must be a list, such as ["ids:8x64"] or [{{"batch": 8}}], not {shapes!r}.')
    resolved = (resolve_shape(inputs, given) for given in listed)
    return list({format_shape(shape): shape for shape in resolved}.values())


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


def _spelled_out(inputs: Sequence[TensorSpec], given: Mapping[str, Any]) -> dict[str, Any]:
    dims = {dim.name for dim in dynamic_dims(inputs)}
    by_input = spelled_out({k: v for k, v in given.items() if k not in dims}, [spec.name for spec in inputs])
    return by_input | {name: value for name, value in given.items() if name in dims}


def _three(inputs: Sequence[TensorSpec], name: str, value: Any, where: str) -> list[Any]:
    """Spread what the user gave for one name into its min, opt and max. One size or shape is all three."""
    items = _items(value)
    if items is None:
        return [value] * 3
    spec = next((spec for spec in inputs if spec.name == name), None)
    flat = all(_items(item) is None and not isinstance(item, str) for item in items)
    if spec is not None and flat and len(items) == len(spec.slots):
        return [value] * 3
    if spec is not None and flat and len(spec.slots) != 1:
        raise InputError(
            f'{where}, input "{name}": expected three shapes (min, opt, max), each with '
            f"{len(spec.slots)} numbers as in {format_dims(spec.slots)}, but got {value!r}."
        )
    if len(items) != 3:
        raise InputError(f'{where}, "{name}": expected (min, opt, max), but got {value!r}.')
    return items


def _items(value: Any) -> list[Any] | None:
    if isinstance(value, str | bytes) or not isinstance(value, Iterable) or getattr(value, "ndim", 1) == 0:
        return None
    return list(value)


def _numbers(value: Any, where: str) -> Dims:
    items = _items(value)
    try:
        if isinstance(value, str):
            return parse_shape(f"dims:{value}")["dims"]
        return tuple(operator.index(item) for item in ([value] if items is None else items))
    except (TypeError, InputError):
        raise InputError(f"{where}{value!r} must be made of whole numbers.") from None


def _resolve(inputs: Sequence[TensorSpec], given: Mapping[str, Any], where: str, end: str) -> Shape:
    specs = {spec.name: spec for spec in inputs}
    axes = {axis.name: axis for axis in find_axes(inputs)}
    named = {dim.name: dim for dim in dynamic_dims(inputs)}
    scaled = {axis.line[0]: axis for axis in axes.values()}
    axis_of = {place: dim.name for dim in named.values() for place in dim.places}
    values: dict[str, int] = {}
    sources: dict[str, str] = {}
    for name, value in _spelled_out(inputs, given).items():
        if name in specs:
            here = f'{where}, input "{name}": {end}'
            dims = _numbers(value, here)
            _check_dims(specs[name], dims, here)
            found = [(axis_of[name, i], dim) for i, dim in enumerate(dims) if (name, i) in axis_of]
        elif name in named or name in scaled:
            here = f'{where}, dim "{name}": {end}'
            dims = _numbers(value, here)
            dim = named.get(name) or scaled[name]
            if name not in named:
                dims = tuple(dim.line[1] * number + dim.line[2] for number in dims)
            is_value = specs[dim.places[0][0]].is_shape_tensor
            if len(dims) != 1 or (not is_value and not 0 <= dims[0] <= _LARGEST):
                raise InputError(f"{here}{format_dims(dims)} must be one size from 0 to {_LARGEST}.")
            found = [(dim.name, dims[0])]
        else:
            raise InputError(
                f'{where}: unknown input "{name}".{did_you_mean(name, [*specs, *axes])} '
                f"The inputs are {quoted(specs)}, and the dynamic dims are {quoted(axes)}."
            )
        for axis, number in found:
            if values.setdefault(axis, number) != number:
                raise InputError(
                    f'{where}: {end}"{axis}" is {values[axis]} for "{sources[axis]}" and {number} for '
                    f'"{name}". The model gives those dims one name, so they must be equal.'
                )
            sources.setdefault(axis, name)
    for link in find_links(inputs):
        if len(link.terms) == 1 and link.dim.name in values:
            values.setdefault(str(link.terms[0]), values[link.dim.name])
    missing = [axis for axis in axes.values() if axis.name not in values]
    if missing:
        spec = specs[missing[0].places[0][0]]
        if spec.is_shape_tensor:
            raise InputError(
                f'{where} gives no values for the shape tensor "{spec.name}". '
                f"Add its {len(spec.slots)} values under that name."
            )
        raise InputError(
            f"{where} gives no size for {quoted(axis.name for axis in missing)}. "
            f'Add each by that name, or give the input "{spec.name}" ({format_dims(spec.dims)}).'
        )
    _check_formulas(inputs, values, f"{where}: {end}")
    return shape_at(inputs, values)


def _check_formulas(inputs: Sequence[TensorSpec], values: Mapping[str, int], here: str) -> None:
    for axis in find_axes(inputs):
        (_, step, offset), size = axis.line, values[axis.name]
        if beyond := (size - offset) % step:
            raise InputError(
                f'{here}dimension {axis.places[0][1]} of "{axis.places[0][0]}" is {size}, but the model '
                f'makes it "{axis.name}". The nearest sizes are {size - beyond} and {size - beyond + step}.'
            )
    sizes = linked_sizes(inputs, values)
    for link in find_links(inputs):
        (name, index), size = link.dim.places[0], sizes[link.dim.name]
        given = values.get(link.dim.name, size)
        if not 0 <= given <= _LARGEST:
            raise InputError(
                f'{here}dimension {index} of "{name}" is "{link.formula}", which is then no size from 0 to '
                f"{_LARGEST}. Change the dims that it follows from."
            )
        if given != size and not link.terms:
            raise InputError(
                f'{here}dimension {index} of "{name}" is {given}, but the model makes it "{link.formula}", '
                f"which is {size}. Leave it out to have it worked out."
            )


def _check_dims(spec: TensorSpec, dims: Dims, here: str) -> None:
    text = format_dims(dims)
    if len(dims) != len(spec.slots):
        if spec.is_shape_tensor:
            raise InputError(
                f"{here}{text} has {len(dims)} values, but this shape tensor holds {len(spec.slots)}. "
                "Give its values, not its dims."
            )
        raise InputError(
            f"{here}{text} has rank {len(dims)}, but the input has rank {len(spec.dims)} "
            f"({format_dims(spec.dims)}). Give one size for each dimension."
        )
    for index, (slot, dim) in enumerate(zip(spec.slots, dims, strict=True)):
        if isinstance(slot, int) and dim != slot:
            raise InputError(
                f"{here}{text} changes dimension {index}, which is static at {slot} "
                f"({format_dims(spec.dims)}). Keep it at {slot}, or export the model with that axis dynamic."
            )
        if not spec.is_shape_tensor and not 0 <= dim <= _LARGEST:
            raise InputError(
                f"{here}{text} has {dim} in dimension {index}. Give a size from 0 to {_LARGEST}."
            )


def _check_order(
    inputs: Sequence[TensorSpec], profile: Profile, given: Mapping[str, Any], where: str
) -> None:
    ends = {"min": profile.min, "opt": profile.opt, "max": profile.max}
    for small, large in (("min", "max"), ("min", "opt"), ("opt", "max")):
        for axis in (*find_axes(inputs), *(link.dim for link in find_links(inputs))):
            name, index = next((place for place in axis.places if place[0] in given), axis.places[0])
            low, high = ends[small][name], ends[large][name]
            if low[index] <= high[index]:
                continue
            if name not in given:
                raise InputError(
                    f'{where}, dim "{axis.name}": {small} {low[index]} exceeds {large} {high[index]}. '
                    + _ORDER_RULE
                )
            raise InputError(
                f'{where}, input "{name}": {small} {format_dims(low)} exceeds {large} {format_dims(high)} '
                f"in dimension {index}. {_ORDER_RULE}"
            )
