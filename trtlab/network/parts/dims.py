"""A part's inputs and their dynamic dims, from the tensors that runs of the whole model gave."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper

from trtlab.core.dims.axes import dynamic_dims
from trtlab.core.dims.shapes import Dims, Place, Shape, TensorSpec
from trtlab.core.errors import InputError
from trtlab.network.graph import unused_name
from trtlab.network.parts.flow import Flow

#: One size in each of the runs.
_Series = tuple[int, ...]
#: A longer vector of integers is data, and no shape.
_MAX_SHAPE_VALUES = 64
#: Sums and products are tried for so many of the model's dims.
_MAX_DIMS_PAIRED = 16


class Seen(NamedTuple):
    """A tensor in one run."""

    element_type: int
    dims: Dims
    #: Only for an integer scalar or a short vector.
    values: Dims | None = None


class Observation(NamedTuple):
    """One run of the whole model."""

    shape: Shape
    tensors: dict[str, Seen]


class Size(NamedTuple):
    """A constant, times none, one or two of the dims of the part's inputs."""

    factor: int
    dims: tuple[Place, ...]


class PartInputs(NamedTuple):
    values: list[onnx.ValueInfoProto]
    #: The tensors that only pass sizes into the part, with the source of each value. The part computes them
    #: from its own inputs, as it would had it been exported alone.
    sizes: dict[str, tuple[Seen, list[Size]]]
    #: The dynamic dims that are no formula of the model's: those that the data decides, and the others.
    data_dims: list[str]
    other_dims: list[str]


def describe_tensor(name: str, array: Any) -> Seen:
    if not isinstance(array, np.ndarray) or array.dtype.kind in "OUS":
        raise InputError(
            f'The part would begin or end at "{name}", which is not a tensor of numbers, and TensorRT takes '
            "only those. Name the module around it."
        )
    element_type = helper.np_dtype_to_tensor_dtype(array.dtype)
    if array.dtype.kind == "i" and array.ndim <= 1 and array.size <= _MAX_SHAPE_VALUES:
        return Seen(element_type, array.shape, tuple(array.ravel().tolist()))
    return Seen(element_type, array.shape)


def find_part_inputs(
    flow: Flow, names: Sequence[str], model_inputs: Sequence[TensorSpec], runs: Sequence[Observation]
) -> PartInputs:
    """A dim is static if no run changed it. Dims that are equal in every run share a name."""
    dims = {name: _dim_series(name, runs) for name in names}
    places: dict[_Series, Place] = {}
    for name in names:
        for index, series in enumerate(dims[name]):
            places.setdefault(series, Place(name, index))
    sizes = {}
    for name in names:
        sources = _size_sources(name, runs, places) if name in flow.from_dims else None
        if sources:
            sizes[name] = (runs[0].tensors[name], sources)
    if len(sizes) == len(names):  # A model needs an input.
        sizes = {}

    dim_names: dict[_Series, str] = {}
    for formula, series in _formulas(model_inputs, runs):
        dim_names.setdefault(series, formula)
    model_dims = dict(dim_names)
    taken = {*dim_names.values(), *names}
    found = PartInputs([], sizes, [], [])
    for name in names:
        if name in sizes:
            continue
        declared: list[int | str] = []
        for index, series in enumerate(dims[name]):
            if _is_constant(series):
                declared.append(series[0])
                continue
            if series not in dim_names:
                multiple = _as_multiple(series, model_dims)
                dim_names[series] = multiple or unused_name(_own_dim_name(name, index), taken)
                if multiple is None and name in flow.sized_by_data:
                    found.data_dims.append(dim_names[series])
                elif multiple is None:
                    found.other_dims.append(dim_names[series])
            declared.append(dim_names[series])
        found.values.append(helper.make_tensor_value_info(name, runs[0].tensors[name].element_type, declared))
    return found


def part_shape(inputs: Sequence[TensorSpec], run: Observation) -> Shape:
    """The shape of the part's inputs in one run of the whole model."""
    shape = {}
    for spec in inputs:
        seen = run.tensors[spec.name]
        shape[spec.name] = seen.dims
        if spec.is_shape_tensor:
            shape[spec.name] = seen.values or ()
    return shape


def _dim_series(name: str, runs: Sequence[Observation]) -> list[_Series]:
    all_dims = [run.tensors[name].dims for run in runs]
    if len({len(dims) for dims in all_dims}) > 1:
        raise InputError(
            f"The part's input \"{name}\" changes its rank with the model's shape, and TensorRT needs one "
            "rank. Name the module around it."
        )
    return list(zip(*all_dims, strict=True))


def _size_sources(
    name: str, runs: Sequence[Observation], places: Mapping[_Series, Place]
) -> list[Size] | None:
    """For each value of a tensor, the size that it equals in every run. None if a value has none."""
    seen = [run.tensors[name] for run in runs]
    if any(each.values is None or each.dims != seen[0].dims for each in seen):
        return None
    moving = [series for series in places if not _is_constant(series)][:_MAX_DIMS_PAIRED]
    products = [(), *itertools.combinations(moving, 1), *itertools.combinations(moving, 2)]
    sources = []
    for values in zip(*(each.values or () for each in seen), strict=True):
        for dims in products:
            sizes = tuple(math.prod(series[run] for series in dims) for run in range(len(runs)))
            factor = _factor_between(sizes, values)
            if factor is not None:
                sources.append(Size(factor, tuple(places[series] for series in dims)))
                break
        else:
            return None
    return sources


def _factor_between(sizes: _Series, multiples: _Series) -> int | None:
    """The whole number that turns each size into its multiple, if there is one."""
    if max(sizes) <= 0:
        return None
    factor = max(multiples) // max(sizes)
    if multiples != tuple(factor * size for size in sizes):
        return None
    return factor


def _formulas(inputs: Sequence[TensorSpec], runs: Sequence[Observation]) -> Iterator[tuple[str, _Series]]:
    """The model's dims that changed, and then the products and sums of two, with their sizes."""
    moving = {}
    for dim in dynamic_dims(inputs):
        series = tuple(dim.places[0].size_in(run.shape) for run in runs)
        if not _is_constant(series):
            moving[dim.name] = series
    yield from moving.items()
    plain = [name for name in moving if name.isidentifier()][:_MAX_DIMS_PAIRED]
    for first, second in itertools.combinations(plain, 2):
        pairs = list(zip(moving[first], moving[second], strict=True))
        yield f"{first}*{second}", tuple(map(math.prod, pairs))
        yield f"{first} + {second}", tuple(map(sum, pairs))


def _as_multiple(series: _Series, model_dims: Mapping[_Series, str]) -> str | None:
    """Such as `12*batch`, for the dim in which attention folds its heads into the batch."""
    for sizes, name in model_dims.items():
        factor = _factor_between(sizes, series)
        if factor is not None and name.isidentifier():
            return f"{factor}*{name}"
    return None


def _own_dim_name(tensor: str, index: int) -> str:
    """A name that reads as no formula, such as `Mul_7_dim2` for the tensor "/Mul_7_output_0"."""
    last_part = tensor.rpartition("/")[2].removesuffix("_output_0")
    stem = re.sub(r"\W", "_", last_part)
    if not stem[:1].isalpha():
        stem = f"tensor{stem}"
    return f"{stem}_dim{index}"


def _is_constant(series: _Series) -> bool:
    return len(set(series)) == 1
