"""What running at a shape adds to the inspector's view of an engine.

With a shape bound, TensorRT 8.6 gives real dims and formats for the active profile, and plausible garbage
for the others. So everything here looks at the active profile alone.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from trtlab.core.dims.shapes import Dims
from trtlab.core.study.layers import Layer, Tensor


def with_profiled(layers: Sequence[Layer], profile: int, profiled: Iterable[str]) -> tuple[Layer, ...]:
    """Move the layers that the profiler reported into the active profile.

    A layer's profile was only guessed from its name. Layers that share a name stay where they are.
    """
    name_counts = Counter(layer.name for layer in layers)
    active_names = {name for name in profiled if name_counts[name] == 1}
    corrected = []
    for layer in layers:
        if layer.name in active_names and layer.profile != profile:
            layer = replace(layer, profile=profile)
        corrected.append(layer)
    return tuple(corrected)


def with_formats(layers: Sequence[Layer], profile: int, bound: Sequence[Layer]) -> tuple[Layer, ...]:
    """Fill in the types and formats that are `N/A due to dynamic shapes`. Dynamic dims stay -1.

    `bound` is what the inspector gave with the profile and a shape bound.
    """
    filled = list(layers)
    for index, bound_layer in _match_bound_layers(layers, profile, bound).items():
        layer = layers[index]
        filled[index] = replace(
            layer,
            inputs=_fill_formats(layer.inputs, bound_layer.inputs),
            outputs=_fill_formats(layer.outputs, bound_layer.outputs),
        )
    return tuple(filled)


def bound_dims(layers: Sequence[Layer], profile: int, bound: Sequence[Layer]) -> dict[str, Dims]:
    """The real dims of the profile's dynamic tensors.

    Where layers give one tensor different dims the largest count, since layers can each write a slice of it.
    Among equals, those of the first writer count.
    """
    written: list[tuple[Tensor, Tensor]] = []
    read: list[tuple[Tensor, Tensor]] = []
    for index, bound_layer in _match_bound_layers(layers, profile, bound).items():
        written.extend(zip(layers[index].outputs, bound_layer.outputs, strict=True))
        read.extend(zip(layers[index].inputs, bound_layer.inputs, strict=True))

    largest: dict[str, Dims] = {}
    for tensor, bound_tensor in written + read:
        dims = bound_tensor.dims
        if not tensor.dims or not dims:
            continue
        was_dynamic = min(tensor.dims) < 0
        is_resolved = min(dims) >= 0
        if not was_dynamic or not is_resolved:
            continue
        if tensor.name not in largest or math.prod(dims) > math.prod(largest[tensor.name]):
            largest[tensor.name] = dims
    return largest


def _fill_formats(tensors: Sequence[Tensor], bound_tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
    return tuple(
        replace(tensor, dtype=tensor.dtype or bound.dtype, format=tensor.format or bound.format)
        for tensor, bound in zip(tensors, bound_tensors, strict=True)
    )


def _match_bound_layers(layers: Sequence[Layer], profile: int, bound: Sequence[Layer]) -> dict[int, Layer]:
    """The bound counterpart of each of the profile's layers, by the index in `layers`.

    They are matched by position if the two lists have the same names, and otherwise by unique names.
    """
    bound_names = [layer.name for layer in bound]
    if [layer.name for layer in layers] == bound_names:
        counterparts: Sequence[Layer | None] = bound
    else:
        name_counts = Counter(bound_names)
        by_unique_name = {layer.name: layer for layer in bound if name_counts[layer.name] == 1}
        counterparts = [by_unique_name.get(layer.name) for layer in layers]

    matches = {}
    for index, layer in enumerate(layers):
        counterpart = counterparts[index]
        if layer.profile != profile or counterpart is None:
            continue
        if len(layer.inputs) == len(counterpart.inputs) and len(layer.outputs) == len(counterpart.outputs):
            matches[index] = counterpart
    return matches
