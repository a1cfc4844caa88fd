"""For the `dims` pass: carrying the dims seen in a traced build over to the engine that was measured.

A tensor's name is no guide to its size, and need not be the same in the two builds. So layers are paired
by what they are, and a dim is taken only if it fits what the inspector says of the tensor.
"""

from __future__ import annotations

import math
import operator
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import accumulate

from trtlab.core.dims.shapes import Dims
from trtlab.core.study.layers import Layer
from trtlab.core.study.measurements import Measurement
from trtlab.core.study.study_data import StudyData
from trtlab.core.suffixes import PROFILE_MARK

#: What TensorRT adds to a tensor's name. The inspector and the debug listener do not always add the same.
_SUFFIXES = re.compile(rf"{PROFILE_MARK.pattern}|_myl\d+$")


def lacks_dims(data: StudyData, measurement: Measurement) -> bool:
    """Whether a tensor that the profile's layers write still has a -1 at this shape."""
    for layer in data.layers:
        if layer.profile != measurement.profile:
            continue
        for tensor in layer.outputs:
            if tensor.name not in measurement.tensor_dims and _is_dynamic(tensor.dims or ()):
                return True
    return False


def traced_tensor_dims(
    measured: Sequence[Layer], traced: Sequence[Layer], profile: int, seen: Mapping[str, Dims]
) -> dict[str, Dims]:
    """`carried_over` for one profile, from the two builds' whole layer lists."""
    measured = [layer for layer in measured if layer.profile == profile]
    traced = [layer for layer in traced if layer.profile == profile]
    return carried_over(measured, traced, seen)


def carried_over(
    measured: Sequence[Layer], traced: Sequence[Layer], seen: Mapping[str, Dims]
) -> dict[str, Dims]:
    """Real dims by the measured engine's tensor names. Both lists hold one profile's layers.

    `seen` is what the traced build's debug listener reported.
    """
    traced_dims = _by_inspector_name(traced, seen)
    real_dims: dict[str, Dims] = {}
    for layer, twin in _paired_layers(measured, traced):
        for tensor, twin_tensor in zip(layer.outputs, twin.outputs, strict=True):
            if not tensor.dims or not _is_dynamic(tensor.dims) or twin_tensor.name not in traced_dims:
                continue
            resolved = _resolve_dynamic_dims(tensor.dims, traced_dims[twin_tensor.name])
            if resolved:
                real_dims.setdefault(tensor.name, resolved)
    return real_dims


def _by_inspector_name(traced: Sequence[Layer], seen: Mapping[str, Dims]) -> dict[str, Dims]:
    """`seen`, also under the inspector's name where that differs only by a suffix and is unambiguous."""
    dims_by_stem: dict[str, set[Dims]] = defaultdict(set)
    for name, dims in seen.items():
        dims_by_stem[_SUFFIXES.sub("", name)].add(dims)
    names_by_stem: dict[str, set[str]] = defaultdict(set)
    for layer in traced:
        for tensor in layer.outputs:
            names_by_stem[_SUFFIXES.sub("", tensor.name)].add(tensor.name)

    by_name = dict(seen)
    for stem, names in names_by_stem.items():
        if len(names) == 1 and len(dims_by_stem[stem]) == 1:
            by_name.setdefault(names.pop(), dims_by_stem[stem].pop())
    return by_name


def _paired_layers(measured: Sequence[Layer], traced: Sequence[Layer]) -> Iterator[tuple[Layer, Layer]]:
    """Layers that are the same in both builds.

    Where the builds differ, a stretch of equal layers counts only if one of them names an ONNX node.
    """
    measured = [layer for layer in measured if layer.outputs]
    traced = [layer for layer in traced if layer.outputs]
    measured_signatures = [_signature(layer) for layer in measured]
    traced_signatures = [_signature(layer) for layer in traced]
    if measured_signatures == traced_signatures:
        yield from zip(measured, traced, strict=True)
        return
    matcher = SequenceMatcher(None, measured_signatures, traced_signatures, autojunk=False)
    for measured_start, traced_start, count in matcher.get_matching_blocks():
        stretch = measured[measured_start : measured_start + count]
        if any(layer.onnx_nodes for layer in stretch):
            yield from zip(stretch, traced[traced_start : traced_start + count], strict=True)


def _signature(layer: Layer) -> tuple[object, ...]:
    outputs = tuple((tensor.dims, tensor.dtype) for tensor in layer.outputs)
    return layer.type, frozenset(layer.onnx_nodes), outputs


def _resolve_dynamic_dims(declared: Dims, real: Dims) -> Dims | None:
    """`declared` with its -1s filled in, or None. The trace may show the tensor under another shape."""
    if _is_dynamic(real):
        return None
    if len(declared) == len(real):
        pairs = zip(declared, real, strict=True)
        if all(declared_dim in (-1, real_dim) for declared_dim, real_dim in pairs):
            return real

    # Under another shape, only the count of elements can give the missing dim.
    static_elements = math.prod(dim for dim in declared if dim >= 0)
    elements = math.prod(real)
    if declared.count(-1) != 1 or static_elements == 0 or elements % static_elements != 0:
        return None
    missing_dim = elements // static_elements
    resolved = tuple(missing_dim if dim < 0 else dim for dim in declared)
    if _is_view(resolved, real):
        return resolved
    return None


def _is_view(first: Dims, second: Dims) -> bool:
    """Whether one is the other with its axes reordered, or merged. An equal count could be chance."""
    if sorted(dim for dim in first if dim != 1) == sorted(dim for dim in second if dim != 1):
        return True
    # Merging neighbouring axes only takes running products away.
    first_products = {1, *accumulate(first, operator.mul)}
    second_products = {1, *accumulate(second, operator.mul)}
    return first_products <= second_products or second_products <= first_products


def _is_dynamic(dims: Dims) -> bool:
    return min(dims, default=0) < 0
