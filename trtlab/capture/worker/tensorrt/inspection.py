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
from trtlab.core.layers import Layer, Tensor


def with_profiled(layers: Sequence[Layer], profile: int, profiled: Iterable[str]) -> tuple[Layer, ...]:
    """Correct the guess that names gave of each layer's profile: the profiler names the active one's."""
    counts = Counter(layer.name for layer in layers)
    certain = {name for name in profiled if counts[name] == 1}
    return tuple(
        replace(layer, profile=profile) if layer.name in certain and layer.profile != profile else layer
        for layer in layers
    )


def with_formats(layers: Sequence[Layer], profile: int, bound: Sequence[Layer]) -> tuple[Layer, ...]:
    """Fill in the types and formats that are `N/A due to dynamic shapes`. Dynamic dims stay -1."""

    def filled(own: Sequence[Tensor], seen: Sequence[Tensor]) -> tuple[Tensor, ...]:
        return tuple(
            replace(tensor, dtype=tensor.dtype or other.dtype, format=tensor.format or other.format)
            for tensor, other in zip(own, seen, strict=True)
        )

    views = _views(layers, profile, bound)
    return tuple(
        replace(layer, inputs=filled(layer.inputs, view.inputs), outputs=filled(layer.outputs, view.outputs))
        if (view := views.get(index))
        else layer
        for index, layer in enumerate(layers)
    )


def bound_dims(layers: Sequence[Layer], profile: int, bound: Sequence[Layer]) -> dict[str, Dims]:
    """Real dims of the profile's dynamic tensors.

    Of several views the largest counts, since layers can each write a slice of one tensor. Among equals it is
    that of the first writer.
    """
    views = _views(layers, profile, bound)
    pairs = [
        pair
        for side in ("outputs", "inputs")
        for index, view in views.items()
        for pair in zip(getattr(layers[index], side), getattr(view, side), strict=True)
    ]
    found: dict[str, Dims] = {}
    for own, seen in pairs:
        is_resolved = own.dims and seen.dims and min(own.dims) < 0 <= min(seen.dims)
        if is_resolved and math.prod(seen.dims) > math.prod(found.get(own.name, (-1,))):
            found[own.name] = seen.dims
    return found


def _views(layers: Sequence[Layer], profile: int, bound: Sequence[Layer]) -> dict[int, Layer]:
    """The bound view of each of the profile's layers, by its index in `layers`."""
    if [layer.name for layer in layers] == [view.name for view in bound]:
        candidates: Iterable[Layer | None] = bound
    else:
        counts = Counter(view.name for view in bound)
        unique = {view.name: view for view in bound if counts[view.name] == 1}
        candidates = [unique.get(layer.name) for layer in layers]
    return {
        index: view
        for index, (layer, view) in enumerate(zip(layers, candidates, strict=True))
        if layer.profile == profile
        and view is not None
        and (len(layer.inputs), len(layer.outputs)) == (len(view.inputs), len(view.outputs))
    }
