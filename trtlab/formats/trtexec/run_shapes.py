"""The shape at which each run was timed, and the sizes that follow from it."""

from __future__ import annotations

import math
from collections.abc import Sequence

from msgspec.structs import replace

from trtlab.core.dims.shapes import Dims, Shape, TensorSpec
from trtlab.core.dtypes import size_bytes, sum_bytes
from trtlab.core.layers import Layer
from trtlab.formats.trtexec.measurements import Timed
from trtlab.formats.trtexec.record import Listing, Record
from trtlab.formats.trtexec.runs import Run
from trtlab.formats.trtexec.signature import ListedIO, completed, fixed, listed_io

_OTHER_SHAPE_NOTICE = (
    "The layers were exported with one shape bound, and their dims hold only there. At any other shape the "
    "tensors' sizes are unknown. Add --exportLayerInfo to each run."
)


def shapes_of(
    runs: Sequence[Run], records: Sequence[Record], listing: Listing | None, listed: Shape | None
) -> list[Shape | None]:
    """The shape that each run states, or else the one in the layers that it exported.

    Where no run tells one, a static engine's own shape stands in, unless there are several exports without
    logs: those can be a sweep whose layers were exported once.
    """
    shapes = []
    for run in runs:
        own = next(filter(None, (record.listing for record in run)), None)
        is_its_own = own and listing and own.layers is not listing.layers
        stated = next(filter(None, (record.shape for record in run)), None)
        shapes.append(stated or (listed_io(own).shape if is_its_own else None))
    if not any(shapes) and (len(runs) == 1 or all(run[0].kind == "log" for run in runs)):
        return [_static_shape(records) or listed] * len(runs)
    return shapes


def at_shape(
    timed: Timed,
    given: Shape,
    inputs: Sequence[TensorSpec],
    outputs: Sequence[TensorSpec],
    layers: Sequence[Layer],
    listed: ListedIO,
) -> None:
    """Give a run's measurement its shape, its tensors' dims and its I/O sizes."""
    shape, item = completed(given, inputs), timed.measurement
    real = _exported_dims(timed.run, layers, item.profile)
    if _is_other_shape(shape, inputs, listed):
        tensors = (tensor for layer in layers for tensor in layer.inputs + layer.outputs)
        real = {tensor.name: (-1,) * len(tensor.dims) for tensor in tensors if tensor.dims}
        (timed.latency_notices if timed.latency_from else timed.layer_notices).append(_OTHER_SHAPE_NOTICE)
    # Without the run's own word, the dims of an output that looks static could be another run's.
    is_static = all(fixed(spec) is not None for spec in inputs)
    output_dims = {spec.name: fixed(spec) if is_static else real.get(spec.name) for spec in outputs}
    output_dims |= {name: fixed(spec) for name, spec in timed.run[0].outputs.items()}
    timed.measurement = replace(
        item,
        shape=shape,
        tensor_dims=real,
        input_bytes=_total(
            [size_bytes(spec.dims_at(shape), spec.dtype) if spec.name in shape else None for spec in inputs]
        ),
        output_bytes=_total([size_bytes(output_dims[spec.name], spec.dtype) for spec in outputs]),
    )


def _static_shape(records: Sequence[Record]) -> Shape | None:
    """The only shape that an engine takes, where its I/O tensors are listed and none is dynamic."""
    for record in records:
        shape = {name: dims for name, spec in record.inputs.items() if (dims := fixed(spec)) is not None}
        if record.listing and shape and len(shape) == len(record.inputs) and not record.shape_tensors:
            return shape
    return None


def _exported_dims(run: Run, layers: Sequence[Layer], profile: int) -> dict[str, Dims]:
    """The real dims of the dynamic tensors, if the run exported its layers with its shape bound."""
    own = next((record.listing for record in run if record.listing and record.listing.is_detailed), None)
    if own is None or own.layers is layers or len(own.layers) != len(layers):
        return {}
    real: dict[str, Dims] = {}
    for side in ("outputs", "inputs"):
        for layer, view in zip(layers, own.layers, strict=True):
            for tensor, seen in zip(getattr(layer, side), getattr(view, side), strict=False):
                is_told = tensor.dims and seen.dims and min(tensor.dims) < 0 <= min(seen.dims)
                if is_told and layer.profile == profile and tensor.name == seen.name:
                    real.setdefault(tensor.name, seen.dims)
    return real


def _is_other_shape(shape: Shape, inputs: Sequence[TensorSpec], listed: ListedIO) -> bool:
    """Whether the layers see an input with a fixed number of elements that is not this shape's."""
    views = {
        spec.name: fixed(listed.inputs[spec.name])
        for spec in inputs
        if spec.name in listed.inputs and not spec.is_shape_tensor
    }
    return any(
        dims is not None and name in shape and math.prod(dims) != math.prod(shape[name])
        for name, dims in views.items()
    )


def _total(sizes: Sequence[int | None]) -> int | None:
    total = sum_bytes(*sizes) if sizes else None
    return total if (total or 0) < 2**60 else None
