"""An engine's inputs, outputs and optimisation profiles, pieced together from all that its files tell."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import Dims, Shape, TensorSpec
from trtlab.core.layers import Tensor
from trtlab.core.suffixes import PROFILE_MARK
from trtlab.formats.trtexec.record import Listing, Ranges, Record

Specs = dict[str, TensorSpec]


class ListedIO(NamedTuple):
    """The bindings that layers only read, those that they write, and the inputs' shape if it is certain."""

    inputs: Specs
    outputs: Specs
    shape: Shape | None = None


def listed_io(listing: Listing | None, known: Iterable[str] = ()) -> ListedIO:
    """A fused kernel can see an input under other dims than its own, so its view does not make a shape."""
    bindings = listing.bindings if listing else ()
    names = dict.fromkeys([*(name for name in bindings if not PROFILE_MARK.search(name)), *known])
    if listing is None or not names:
        return ListedIO({}, {})
    read: dict[str, Tensor] = {}
    written: dict[str, Tensor] = {}
    certain: dict[str, Tensor] = {}
    for layer in listing.layers:
        for tensor in layer.inputs:
            if tensor.name in names:
                read.setdefault(tensor.name, tensor)
                if not (layer.type or "").islower():
                    certain.setdefault(tensor.name, tensor)
        for tensor in layer.outputs:
            if tensor.name in names:
                written[tensor.name] = tensor
    read |= certain
    inputs = _specs(read[name] for name in names if name in read and name not in written)
    outputs = _specs(written[name] for name in names if name in written)
    shape = {
        name: dims for name, spec in inputs.items() if name in certain and (dims := fixed(spec)) is not None
    }
    return ListedIO(inputs, outputs, shape if shape and len(shape) == len(inputs) else None)


def fixed(spec: TensorSpec) -> Dims | None:
    """Its dims, if none is dynamic."""
    dims = tuple(dim for dim in spec.dims if isinstance(dim, int))
    return dims if len(dims) == len(spec.dims) and not spec.is_shape_tensor else None


def signature(
    records: Sequence[Record], listed: ListedIO, shapes: Sequence[Shape]
) -> tuple[tuple[TensorSpec, ...], tuple[TensorSpec, ...], Ranges]:
    """The inputs, the outputs and their ranges. A dim is dynamic if a file says so, or if it ever changes."""
    ranges: Ranges = {}
    for record in records:
        for index, by_name in record.ranges.items():
            ranges.setdefault(index, {}).update(by_name)
    ends = [{name: end} for by_name in ranges.values() for name, three in by_name.items() for end in three]
    given = [
        {name: TensorSpec(name, None, dims) for name, dims in shape.items()} for shape in (*shapes, *ends)
    ]
    shape_tensors = {name for record in records for name in record.shape_tensors}
    given = [
        {
            name: replace(spec, dims=(len(spec.dims),)) if name in shape_tensors else spec
            for name, spec in specs.items()
        }
        for specs in given
    ]
    inputs = _merged([*(record.inputs for record in records), *given], listed.inputs)
    outputs = _merged([record.outputs for record in records], listed.outputs)
    marked = (replace(spec, is_shape_tensor=True) if spec.name in shape_tensors else spec for spec in inputs)
    return tuple(marked), outputs, ranges


def completed(shape: Mapping[str, Dims], inputs: Sequence[TensorSpec]) -> Shape:
    """A shape in the inputs' order, with the static inputs that it leaves out."""
    every = {spec.name: shape.get(spec.name, fixed(spec)) for spec in inputs}
    return {name: dims for name, dims in every.items() if dims is not None}


def profiles_of(ranges: Ranges, inputs: Sequence[TensorSpec]) -> tuple[Profile, ...]:
    """The profiles from 0 up to the first whose ranges are not known."""
    profiles: list[Profile] = []
    while by_name := ranges.get(len(profiles)):
        low, opt, high = (
            completed({name: ends[at] for name, ends in by_name.items()}, inputs) for at in range(3)
        )
        if any(not len(low[name]) == len(opt[name]) == len(high[name]) for name in low):
            break
        profiles.append(Profile(low, opt, high))
    return tuple(profiles)


def _specs(tensors: Iterable[Tensor]) -> Specs:
    return {
        tensor.name: TensorSpec(
            tensor.name, tensor.dtype, tuple(dim if dim >= 0 else None for dim in tensor.dims)
        )
        for tensor in tensors
        if tensor.dims is not None
    }


def _merged(stated: Sequence[Specs], listed: Specs) -> tuple[TensorSpec, ...]:
    """One spec for each name. A layer's view gives a type and shows dynamic dims, but overrules nothing."""
    views: dict[str, list[TensorSpec]] = {}
    for specs in stated:
        for name, spec in specs.items():
            views.setdefault(name, []).append(spec)
    merged = []
    for name in dict.fromkeys([*views, *listed]):
        seen = listed.get(name)
        own = views.get(name) or [listed[name]]
        same_rank = [spec.dims for spec in own if len(spec.dims) == len(own[0].dims)]
        dims = [sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*same_rank, strict=True)]
        if seen and len(seen.dims) == len(dims):
            dims = [None if other is None else dim for dim, other in zip(dims, seen.dims, strict=True)]
        dtype = next(filter(None, (spec.dtype for spec in (*own, seen) if spec)), None)
        merged.append(TensorSpec(name, dtype, tuple(dims)))
    return tuple(merged)
