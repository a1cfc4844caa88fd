"""Checking the sizes that a user gives, by input or by symbolic dim, and completing them to a whole shape.

Throughout, `prefix` is the start of an error's message, such as `Profile 0, input "ids": opt `.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from trtlab.core.dims.axes import Axis, dynamic_dims, find_axes, find_links, linked_sizes, shape_at
from trtlab.core.dims.shapes import Dims, Place, Shape, TensorSpec, expand_wildcards, format_dims, parse_dims
from trtlab.core.errors import InputError, did_you_mean, quoted

_MAX_SIZE = 2**31 - 1


def complete_shape(
    inputs: Sequence[TensorSpec], given: Mapping[str, Any], subject: str, selector: str = ""
) -> Shape:
    """The whole shape that the given sizes determine.

    Errors name the `subject`, such as "Profile 0", and for a profile the `selector`: "min", "opt" or "max".
    """
    if selector:
        selector += " "
    sizes = _read_sizes(inputs, given, subject, selector)
    for link in find_links(inputs):
        if len(link.terms) == 1 and link.dim.name in sizes:
            # This dim only repeats an axis, so its size will do for that axis.
            sizes.setdefault(str(link.terms[0]), sizes[link.dim.name])
    _check_every_axis_is_sized(inputs, sizes, subject)
    _check_steps(inputs, sizes, f"{subject}: {selector}")
    _check_links(inputs, sizes, f"{subject}: {selector}")
    return shape_at(inputs, sizes)


def expand_input_wildcards(inputs: Sequence[TensorSpec], given: Mapping[str, Any]) -> dict[str, Any]:
    """Replace wildcards with the inputs that they match. A dim's name, such as `16*h`, is no wildcard."""
    dim_names = {dim.name for dim in dynamic_dims(inputs)}
    by_dim = {name: value for name, value in given.items() if name in dim_names}
    by_input = {name: value for name, value in given.items() if name not in dim_names}
    return expand_wildcards(by_input, [spec.name for spec in inputs]) | by_dim


def is_collection(value: Any) -> bool:
    """Whether a user's value holds several things, as a list or an array does and a string does not."""
    if isinstance(value, str | bytes):
        return False
    is_scalar_array = getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not is_scalar_array


def _read_sizes(
    inputs: Sequence[TensorSpec], given: Mapping[str, Any], subject: str, selector: str
) -> dict[str, int]:
    """The size of each dynamic dim that the user gave, by the dim's name."""
    specs = {spec.name: spec for spec in inputs}
    axes = find_axes(inputs)
    dims = dynamic_dims(inputs)
    # An axis called `16*h` may be given under that name, or as `h`.
    dim_by_name = {axis.line.symbol: axis for axis in axes} | {dim.name: dim for dim in dims}
    dim_name_at = {}
    for dim in dims:
        for place in dim.places:
            dim_name_at[place] = dim.name

    sizes: dict[str, int] = {}
    given_under: dict[str, str] = {}
    for name, value in expand_input_wildcards(inputs, given).items():
        if name in specs:
            prefix = f'{subject}, input "{name}": {selector}'
            new_sizes = _read_input(specs[name], value, dim_name_at, prefix)
        elif name in dim_by_name:
            prefix = f'{subject}, dim "{name}": {selector}'
            dim = dim_by_name[name]
            first_input = specs[dim.places[0].input_name]
            new_sizes = [(dim.name, _read_dim(dim, first_input, name, value, prefix))]
        else:
            axis_names = [axis.name for axis in axes]
            raise InputError(
                f'{subject}: unknown input "{name}".{did_you_mean(name, [*specs, *axis_names])} '
                f"The inputs are {quoted(specs)}, and the dynamic dims are {quoted(axis_names)}."
            )
        for dim_name, size in new_sizes:
            if dim_name not in sizes:
                sizes[dim_name] = size
                given_under[dim_name] = name
            elif sizes[dim_name] != size:
                raise InputError(
                    f'{subject}: {selector}"{dim_name}" is {sizes[dim_name]} for "{given_under[dim_name]}" '
                    f'and {size} for "{name}". The model gives those dims one name, so they must be equal.'
                )
    return sizes


def _read_input(
    spec: TensorSpec, value: Any, dim_name_at: Mapping[Place, str], prefix: str
) -> list[tuple[str, int]]:
    """The name and size of each dynamic dim in what was given for an input. A name can come twice."""
    dims = _read_integers(value, prefix)
    _check_input_dims(spec, dims, prefix)
    sizes = []
    for index, size in enumerate(dims):
        place = Place(spec.name, index)
        if place in dim_name_at:
            sizes.append((dim_name_at[place], size))
    return sizes


def _read_dim(dim: Axis, first_input: TensorSpec, name: str, value: Any, prefix: str) -> int:
    """A dim's size from what was given under `name`, which is the dim's own or its symbol."""
    numbers = _read_integers(value, prefix)
    if name != dim.name:
        numbers = tuple(dim.line.size_at(number) for number in numbers)
    if len(numbers) == 1:
        size = numbers[0]
        if first_input.is_shape_tensor or 0 <= size <= _MAX_SIZE:
            return size
    raise InputError(f"{prefix}{format_dims(numbers)} must be one size from 0 to {_MAX_SIZE}.")


def _read_integers(value: Any, prefix: str) -> Dims:
    """Dims from one number, a collection of them, or a string such as `8x64`."""
    numbers = list(value) if is_collection(value) else [value]
    try:
        if isinstance(value, str):
            return parse_dims(value)
        return tuple(operator.index(number) for number in numbers)
    except (TypeError, InputError):
        raise InputError(f"{prefix}{value!r} must be made of whole numbers.") from None


def _check_input_dims(spec: TensorSpec, dims: Dims, prefix: str) -> None:
    """Check the rank, the static dims and the range of the sizes given for an input."""
    text = format_dims(dims)
    if len(dims) != len(spec.slots):
        if spec.is_shape_tensor:
            raise InputError(
                f"{prefix}{text} has {len(dims)} values, but this shape tensor holds {len(spec.slots)}. "
                "Give its values, not its dims."
            )
        raise InputError(
            f"{prefix}{text} has rank {len(dims)}, but the input has rank {len(spec.dims)} "
            f"({format_dims(spec.dims)}). Give one size for each dimension."
        )
    for index, (slot, dim) in enumerate(zip(spec.slots, dims, strict=True)):
        if isinstance(slot, int) and dim != slot:
            raise InputError(
                f"{prefix}{text} changes dimension {index}, which is static at {slot} "
                f"({format_dims(spec.dims)}). Keep it at {slot}, or export the model with that axis dynamic."
            )
        if not spec.is_shape_tensor and not 0 <= dim <= _MAX_SIZE:
            raise InputError(
                f"{prefix}{text} has {dim} in dimension {index}. Give a size from 0 to {_MAX_SIZE}."
            )


def _check_every_axis_is_sized(inputs: Sequence[TensorSpec], sizes: Mapping[str, int], subject: str) -> None:
    missing = [axis for axis in find_axes(inputs) if axis.name not in sizes]
    if not missing:
        return
    specs = {spec.name: spec for spec in inputs}
    spec = specs[missing[0].places[0].input_name]
    if spec.is_shape_tensor:
        raise InputError(
            f'{subject} gives no values for the shape tensor "{spec.name}". '
            f"Add its {len(spec.slots)} values under that name."
        )
    raise InputError(
        f"{subject} gives no size for {quoted(axis.name for axis in missing)}. "
        f'Add each by that name, or give the input "{spec.name}" ({format_dims(spec.dims)}).'
    )


def _check_steps(inputs: Sequence[TensorSpec], sizes: Mapping[str, int], prefix: str) -> None:
    """Check that an axis such as `16*h` has a size that its formula can give."""
    for axis in find_axes(inputs):
        size = sizes[axis.name]
        rounded_down = axis.line.size_at(axis.line.symbol_at(size))
        if rounded_down != size:
            name, index = axis.places[0]
            raise InputError(
                f'{prefix}dimension {index} of "{name}" is {size}, but the model makes it "{axis.name}". '
                f"The nearest sizes are {rounded_down} and {rounded_down + axis.line.step}."
            )


def _check_links(inputs: Sequence[TensorSpec], sizes: Mapping[str, int], prefix: str) -> None:
    """Check that each linked dim has a valid size, and agrees with its formula if the model states one."""
    computed_sizes = linked_sizes(inputs, sizes)
    for link in find_links(inputs):
        name, index = link.dim.places[0]
        computed = computed_sizes[link.dim.name]
        size = sizes.get(link.dim.name, computed)
        if not 0 <= size <= _MAX_SIZE:
            raise InputError(
                f'{prefix}dimension {index} of "{name}" is "{link.formula}", which is then no size from 0 to '
                f"{_MAX_SIZE}. Change the dims that it follows from."
            )
        if size != computed and not link.terms:
            raise InputError(
                f'{prefix}dimension {index} of "{name}" is {size}, but the model makes it "{link.formula}", '
                f"which is {computed}. Leave it out to have it worked out."
            )
