"""An engine's inputs, outputs and optimisation profiles, pieced together from all its files."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import Dims, Shape, TensorSpec
from trtlab.core.study.layers import Tensor
from trtlab.core.suffixes import PROFILE_MARK
from trtlab.formats.trtexec.record import Listing, Ranges, Record, dynamic_as_none, first_stated


class ListedIO(NamedTuple):
    """The engine's I/O tensors as its list of layers shows them."""

    #: The bindings that layers only read.
    inputs: dict[str, TensorSpec]
    #: The bindings that a layer writes.
    outputs: dict[str, TensorSpec]
    #: The inputs' shape, if it is static and certain.
    shape: Shape | None = None


class Signature(NamedTuple):
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    ranges: Ranges


def static_dims(spec: TensorSpec) -> Dims | None:
    """A tensor's dims, unless one is dynamic or it is a shape tensor."""
    dims = tuple(dim for dim in spec.dims if isinstance(dim, int))
    if len(dims) < len(spec.dims) or spec.is_shape_tensor:
        return None
    return dims


def static_shape(inputs: Mapping[str, TensorSpec]) -> Shape | None:
    """The inputs' dims, if there are inputs and all are static."""
    shape = {}
    for name, spec in inputs.items():
        dims = static_dims(spec)
        if dims is None:
            return None
        shape[name] = dims
    return shape or None


def complete_shape(shape: Mapping[str, Dims], inputs: Sequence[TensorSpec]) -> Shape:
    """A shape in the inputs' order, with the static inputs that it leaves out."""
    completed = {}
    for spec in inputs:
        dims = shape.get(spec.name, static_dims(spec))
        if dims is not None:
            completed[spec.name] = dims
    return completed


def find_listed_io(listing: Listing | None, other_io_names: Iterable[str] = ()) -> ListedIO:
    """Look up the bindings, and any other names of inputs and outputs, among the layers' tensors."""
    if listing is None:
        return ListedIO({}, {})
    bindings = [name for name in listing.bindings if not PROFILE_MARK.search(name)]
    io_names = dict.fromkeys([*bindings, *other_io_names])  # An ordered set.
    if not io_names:
        return ListedIO({}, {})

    read: dict[str, Tensor] = {}
    read_outside_subgraphs: dict[str, Tensor] = {}
    written: dict[str, Tensor] = {}
    for layer in listing.layers:
        for tensor in layer.inputs:
            if tensor.name in io_names:
                read.setdefault(tensor.name, tensor)
                # The kernels of a fused subgraph have lower-case types.
                if not (layer.type or "").islower():
                    read_outside_subgraphs.setdefault(tensor.name, tensor)
        for tensor in layer.outputs:
            if tensor.name in io_names:
                written[tensor.name] = tensor
    # A fused kernel can read an input with other dims than the input's own, so those make no shape.
    read.update(read_outside_subgraphs)

    inputs = _specs_of(read[name] for name in io_names if name in read and name not in written)
    outputs = _specs_of(written[name] for name in io_names if name in written)
    if all(name in read_outside_subgraphs for name in inputs):
        return ListedIO(inputs, outputs, static_shape(inputs))
    return ListedIO(inputs, outputs)


def _specs_of(tensors: Iterable[Tensor]) -> dict[str, TensorSpec]:
    specs = {}
    for tensor in tensors:
        if tensor.dims is not None:
            specs[tensor.name] = TensorSpec(tensor.name, tensor.dtype, dynamic_as_none(tensor.dims))
    return specs


def find_signature(records: Sequence[Record], listed_io: ListedIO, run_shapes: Sequence[Shape]) -> Signature:
    """The inputs, the outputs and the ranges. A dim is dynamic if a file says so, or if it ever changes."""
    stated_inputs: list[TensorSpec] = []
    stated_outputs: list[TensorSpec] = []
    shape_tensors: set[str] = set()
    ranges: Ranges = {}
    for record in records:
        stated_inputs += record.inputs.values()
        stated_outputs += record.outputs.values()
        shape_tensors |= record.shape_tensors
        for profile, profile_ranges in record.ranges.items():
            ranges.setdefault(profile, {}).update(profile_ranges)

    for name, dims in _all_input_dims(run_shapes, ranges):
        if name in shape_tensors:
            dims = (len(dims),)  # These are its values, so it is a vector of that many.
        stated_inputs.append(TensorSpec(name, None, dims))

    inputs = []
    for spec in _merge_specs(stated_inputs, listed_io.inputs):
        inputs.append(replace(spec, is_shape_tensor=spec.name in shape_tensors))
    outputs = _merge_specs(stated_outputs, listed_io.outputs)
    return Signature(tuple(inputs), tuple(outputs), ranges)


def _all_input_dims(run_shapes: Sequence[Shape], ranges: Ranges) -> list[tuple[str, Dims]]:
    """Each input's name and dims in every run, and at every profile's min, opt and max."""
    named_dims: list[tuple[str, Dims]] = []
    for shape in run_shapes:
        named_dims += shape.items()
    for profile_ranges in ranges.values():
        for name, dims_range in profile_ranges.items():
            named_dims += [(name, dims) for dims in dims_range]
    return named_dims


def _merge_specs(stated: Sequence[TensorSpec], listed: Mapping[str, TensorSpec]) -> list[TensorSpec]:
    """One spec for each name, from those that the files state and the one that the layers show."""
    stated_by_name: dict[str, list[TensorSpec]] = {}
    for spec in stated:
        stated_by_name.setdefault(spec.name, []).append(spec)
    for name, spec in listed.items():
        stated_by_name.setdefault(name, [spec])
    return [_merge_spec(specs, listed.get(name)) for name, specs in stated_by_name.items()]


def _merge_spec(stated: Sequence[TensorSpec], listed: TensorSpec | None) -> TensorSpec:
    """The layers' spec can add a type and make a dim dynamic, but it overrules no size or rank."""
    first = stated[0]
    rank = len(first.dims)
    same_rank = [spec for spec in stated if len(spec.dims) == rank]
    dims = list(first.dims)
    for index in range(rank):
        varies = any(spec.dims[index] != first.dims[index] for spec in same_rank)
        is_listed_dynamic = listed is not None and len(listed.dims) == rank and listed.dims[index] is None
        if varies or is_listed_dynamic:
            dims[index] = None
    dtype = first_stated(spec.dtype for spec in stated)
    if dtype is None and listed:
        dtype = listed.dtype
    return TensorSpec(first.name, dtype, tuple(dims))


def make_profiles(signature: Signature) -> tuple[Profile, ...]:
    """The optimisation profiles from 0 up to the first whose ranges are unknown or differ in rank."""
    profiles: list[Profile] = []
    while ranges := signature.ranges.get(len(profiles)):
        low = complete_shape({name: dims.min for name, dims in ranges.items()}, signature.inputs)
        opt = complete_shape({name: dims.opt for name, dims in ranges.items()}, signature.inputs)
        high = complete_shape({name: dims.max for name, dims in ranges.items()}, signature.inputs)
        if not all(len(low[name]) == len(opt[name]) == len(high[name]) for name in low):
            break
        profiles.append(Profile(low, opt, high))
    return tuple(profiles)
