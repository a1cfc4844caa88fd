"""Which dim requests can be batched along, or why there is none."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from trtlab.core.dims import formulas
from trtlab.core.dims.axes import Axis, find_axes, find_links
from trtlab.core.dims.decoders import find_decoder
from trtlab.core.dims.default_profile import batch_axes
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import Dims, Place, Shape, TensorSpec


class BatchDim(NamedTuple):
    #: An engine's dims have no names, so each input may have an axis of its own. They move together.
    axes: tuple[Axis, ...] = ()
    #: Set if there are no axes. It is a clause that follows "because".
    why_none: str | None = None

    @property
    def places(self) -> tuple[Place, ...]:
        return tuple(place for axis in self.axes for place in axis.places)


def find_batch_dim(
    inputs: Sequence[TensorSpec], outputs: Sequence[TensorSpec] = (), profiles: Sequence[Profile] = ()
) -> BatchDim:
    """Judged by the tensors' declared dims. Leave out the outputs and profiles until they are known."""
    axes = batch_axes(inputs)
    why_none = _why_inputs_cannot(inputs, axes) or _why_profiles_cannot(axes, profiles)
    if why_none is None:
        why_none = _why_outputs_cannot(outputs)
    if why_none is not None:
        return BatchDim(why_none=why_none)
    return BatchDim(axes)


def why_outputs_ignore_batch(dims_by_batch: Mapping[int, Mapping[str, Dims]]) -> str | None:
    """Given the outputs' real dims at several batch sizes, why they cannot be split among the requests."""
    some_outputs = next(iter(dims_by_batch.values()), {})
    for name, some_dims in some_outputs.items():
        following = set(range(len(some_dims)))
        for batch, outputs in dims_by_batch.items():
            following &= {index for index, size in enumerate(outputs.get(name, some_dims)) if size == batch}
        if not following:
            return f'no dim of the output "{name}" is the batch, so it cannot be split among the requests'
    return None


def _why_inputs_cannot(inputs: Sequence[TensorSpec], axes: Sequence[Axis]) -> str | None:
    if find_decoder(inputs) is not None:
        return "this is a decoder with a past, whose length differs from one request to the next"
    if not find_axes(inputs):
        return "the inputs have no dynamic dim"
    for spec in inputs:
        if spec.is_shape_tensor:
            return f'the input "{spec.name}" is a shape tensor, whose values cannot be joined'
    if not axes:
        return "none of the inputs' dynamic dims is a batch"
    for spec in inputs:
        count = sum(place.input_name == spec.name for axis in axes for place in axis.places)
        if count == 0:
            return f'the input "{spec.name}" has no batch dim, so each request may need a value of its own'
        if count > 1:
            return f'the input "{spec.name}" has the batch in more than one dim'
    symbols = {axis.line.symbol for axis in axes}
    for link in find_links(inputs):
        if symbols & formulas.symbols(link.dim.name):
            return f'the dim "{link.dim.name}" depends on the batch'
    for axis in axes:
        if (axis.line.step, axis.line.offset) != (1, 0):
            return f'the dim "{axis.name}" cannot take every size'
    return None


def _why_outputs_cannot(outputs: Sequence[TensorSpec]) -> str | None:
    for spec in outputs:
        if all(isinstance(dim, int) for dim in spec.dims):
            return f'the output "{spec.name}" has no batch dim, so it cannot be split among the requests'
    return None


def _why_profiles_cannot(axes: Sequence[Axis], profiles: Sequence[Profile]) -> str | None:
    sizes: set[int] = set()
    for profile in profiles:
        for shape in (profile.min, profile.max):
            if len(_sizes(axes, shape)) > 1:
                return "the inputs' first dims have different ranges, so they are not one batch"
            sizes |= _sizes(axes, shape)
    if len(sizes) == 1:
        return f"the batch is fixed at {sizes.pop()}"
    return None


def _sizes(axes: Sequence[Axis], shape: Shape) -> set[int]:
    return {axis.places[0].size_in(shape) for axis in axes}
