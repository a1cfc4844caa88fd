"""Which dims of a module's inputs are to be dynamic, going by the profiles, the shapes and the samples."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from trtlab.core.dims.axes import dynamic_dims
from trtlab.core.dims.default_profile import default_profile, element_count
from trtlab.core.dims.partial_shapes import complete_shape, expand_input_wildcards, is_collection
from trtlab.core.dims.profiles import Profile, resolve_profiles, resolve_shapes
from trtlab.core.dims.ranges import split_range, split_whole_profile
from trtlab.core.dims.shapes import Place, Shape, TensorSpec, format_shape, parse_shape
from trtlab.network.pytorch.dim_names import TOTAL, own_name

_SELECTORS = ("min", "opt", "max")
#: Each needed shape is checked against every assumption of the exporter, which is slow.
_MOST_NEEDED = 16
_FIXED_BY_WEIGHTS = ("channels", "heads", "head_size")


class DimPlan(NamedTuple):
    #: The inputs to export, with a name for each dynamic dim.
    inputs: tuple[TensorSpec, ...]
    #: The user's profiles, or with none the user's shapes, with every input's dims.
    profiles: tuple[Profile, ...]
    shapes: tuple[Shape, ...]
    #: The shapes that the export must be right at, the most important first.
    needed: tuple[Shape, ...]
    #: Whether nothing said what varies, so that a dynamic batch is only worth a try.
    is_guess: bool = False


def plan_dims(named: Sequence[TensorSpec], samples: Sequence[Shape], profiles: Any, shapes: Any) -> DimPlan:
    """Make dynamic each dim that takes several sizes. `named` has a name for every dim.

    A dim that a profile leaves out follows those of the same name, or else keeps the first sample's size.
    """
    example = samples[0]
    whole_profiles = []
    whole_shapes = []
    if profiles is not None:
        whole_profiles = _whole_profiles(named, example, profiles)
    elif shapes is not None:
        whole_shapes = _whole_shapes(named, example, shapes)
    needed = [*_corners(whole_profiles), *whole_shapes] or _spread(samples)
    inputs = _with_varying_dims(named, [*needed, *samples])
    if whole_profiles:
        resolve_profiles(inputs, whole_profiles)  # Refuses a min above its max before the slow export.
    if whole_profiles or whole_shapes or dynamic_dims(inputs):
        return DimPlan(inputs, tuple(whole_profiles), tuple(whole_shapes), tuple(needed))
    inputs = _with_dynamic_batch(named, example)
    return DimPlan(inputs, (), (), (example, *_corners([default_profile(inputs)])), is_guess=True)


def static_plan(named: Sequence[TensorSpec], example: Shape) -> DimPlan:
    """The plan for the example's shape alone."""
    return DimPlan(_with_varying_dims(named, [example]), (), (), (example,))


def editable_inputs(named: Sequence[TensorSpec], planned: Sequence[TensorSpec]) -> tuple[TensorSpec, ...]:
    """The planned inputs, with a name also for each static dim that the weights are unlikely to fix."""
    closed = (*_FIXED_BY_WEIGHTS, *(dim.name for dim in dynamic_dims(planned)))
    inputs = []
    for named_spec, spec in zip(named, planned, strict=True):
        dims = list(spec.dims)
        for index, role in enumerate(named_spec.dims):
            if isinstance(dims[index], int) and role not in closed:
                dims[index] = role
        inputs.append(replace(spec, dims=tuple(dims)))
    return tuple(inputs)


def _with_dynamic_batch(named: Sequence[TensorSpec], example: Shape) -> tuple[TensorSpec, ...]:
    """The inputs at the example's shape, but for the batch."""
    inputs = []
    for spec in named:
        dims: list[int | str] = list(example[spec.name])
        if spec.dims[:1] == ("batch",):
            dims[0] = "batch"
        inputs.append(replace(spec, dims=tuple(dims)))
    return tuple(inputs)


def tracing_shape(plan: DimPlan, example: Shape) -> Shape:
    """A shape with no dynamic dim under 2, since PyTorch takes sizes of 0 and 1 for special cases."""
    places = [place for dim in dynamic_dims(plan.inputs) for place in dim.places]
    for shape in (*plan.needed, example):
        if all(place.size_in(shape) >= 2 for place in places):
            return shape
    largest = {place: max(2, *(place.size_in(shape) for shape in plan.needed)) for place in places}
    return _shape_with(example, largest)


def _spread(samples: Sequence[Shape]) -> list[Shape]:
    """The samples' median shape, and a few from the smallest to the largest."""
    shapes = sorted({format_shape(shape): shape for shape in samples}.values(), key=element_count)
    step = math.ceil(len(shapes) / _MOST_NEEDED)
    return [shapes[len(shapes) // 2], *shapes[::step], shapes[-1]]


def _corners(profiles: Sequence[Profile]) -> Iterator[Shape]:
    for selector in ("opt", "max", "min"):
        for profile in profiles:
            yield getattr(profile, selector)


def _whole_profiles(named: Sequence[TensorSpec], example: Shape, profiles: Any) -> list[Profile]:
    if isinstance(profiles, Mapping | Profile):
        profiles = [profiles]
    is_listed = isinstance(profiles, list | tuple) and len(profiles) > 0
    if not is_listed or not all(isinstance(given, Mapping | Profile) for given in profiles):
        return list(resolve_profiles(named, profiles))  # It says what is wrong.
    whole = []
    for index, given in enumerate(profiles):
        subject = f"Profile {index}"
        parts = zip(_min_opt_max(named, given, subject), _SELECTORS, strict=True)
        whole.append(Profile(*(_whole_shape(named, example, part, subject, word) for part, word in parts)))
    return whole


def _min_opt_max(named: Sequence[TensorSpec], given: Any, subject: str) -> list[Mapping[str, Any]]:
    if isinstance(given, Profile):
        return [given.min, given.opt, given.max]
    parts = split_whole_profile(named, given, subject)
    if parts is not None:
        return parts
    specs = {spec.name: spec for spec in named}
    ranges = {}
    for name, value in expand_input_wildcards(named, given).items():
        ranges[name] = split_range(name, value, specs.get(name), subject)
    return [{name: sizes[index] for name, sizes in ranges.items()} for index in range(len(_SELECTORS))]


def _whole_shapes(named: Sequence[TensorSpec], example: Shape, shapes: Any) -> list[Shape]:
    if isinstance(shapes, str | Mapping):
        shapes = [shapes]
    if not is_collection(shapes) or not all(isinstance(given, str | Mapping) for given in shapes):
        return resolve_shapes(named, shapes)  # It says what is wrong.
    whole = []
    for given in shapes:
        sizes = parse_shape(given) if isinstance(given, str) else given
        whole.append(_whole_shape(named, example, sizes, f"Shape {given}"))
    return whole


def _whole_shape(
    named: Sequence[TensorSpec], example: Shape, given: Mapping[str, Any], subject: str, selector: str = ""
) -> Shape:
    """Every input's dims, from sizes that are given for some inputs or dims."""
    specs = {spec.name: spec for spec in named}
    dims = dynamic_dims(named)
    by_place: dict[Place, int] = {}
    by_name: dict[str, int] = {}
    for name, value in expand_input_wildcards(named, given).items():
        if name in specs:
            free = TensorSpec(name, dims=(None,) * len(specs[name].dims))
            sizes = complete_shape([free], {name: value}, subject, selector)[name]
            for index, size in enumerate(sizes):
                by_place[Place(name, index)] = size
                by_name.setdefault(str(specs[name].dims[index]), size)
        elif any(dim.name == name for dim in dims):
            lone_dim = TensorSpec("", dims=(name,))
            [by_name[name]] = complete_shape([lone_dim], {name: value}, subject, selector)[""]
        else:
            complete_shape(named, {name: value}, subject, selector)  # It lists the names that there are.

    sizes_by_name = {dim.name: dim.places[0].size_in(example) for dim in dims} | by_name
    if TOTAL in sizes_by_name and TOTAL not in by_name:
        sizes_by_name[TOTAL] = sizes_by_name["past"] + sizes_by_name.get("sequence", 1)
    followers = {place: sizes_by_name[dim.name] for dim in dims for place in dim.places}
    return _shape_with(example, followers | by_place)


def _shape_with(shape: Shape, sizes: Mapping[Place, int]) -> Shape:
    changed = {}
    for name, dims in shape.items():
        changed[name] = tuple(sizes.get(Place(name, index), size) for index, size in enumerate(dims))
    return changed


def _with_varying_dims(named: Sequence[TensorSpec], shapes: Sequence[Shape]) -> tuple[TensorSpec, ...]:
    """The inputs with a size for each dim that has only one. Dims share a name only if they move together."""
    names: dict[tuple[str, tuple[int, ...]], str] = {}
    inputs = []
    for spec in named:
        dims: list[int | str] = []
        for index, role in enumerate(map(str, spec.dims)):
            sizes = tuple(shape[spec.name][index] for shape in shapes)
            if len(set(sizes)) == 1:
                dims.append(sizes[0])
                continue
            name = role
            while name in names.values():
                name = own_name(spec.name, name)
            dims.append(names.setdefault((role, sizes), name))
        inputs.append(replace(spec, dims=tuple(dims)))
    return tuple(inputs)
