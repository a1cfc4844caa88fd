"""Carrying the dims seen in a traced build over to the engine that was measured.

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

from msgspec.structs import replace

from trtlab.core.dims.shapes import Dims
from trtlab.core.layers import Layer
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData
from trtlab.core.suffixes import PROFILE_MARK

_DECORATION = re.compile(rf"{PROFILE_MARK.pattern}|_myl\d+$")


def lacks_dims(data: StudyData, measurement: Measurement) -> bool:
    """Whether a tensor that the profile's layers write still has a -1 at this shape."""
    return any(
        tensor.name not in measurement.tensor_dims and min(tensor.dims or (), default=0) < 0
        for layer in data.layers
        if layer.profile == measurement.profile
        for tensor in layer.outputs
    )


def with_traced_dims(
    data: StudyData, measurement: Measurement, traced: Sequence[Layer], seen: Mapping[str, Dims]
) -> StudyData:
    """The study with what the traced build, of layers `traced`, saw at a measurement's shape."""
    ours, theirs = (
        [layer for layer in layers if layer.profile == measurement.profile]
        for layers in (data.layers, traced)
    )
    dims = carried_over(ours, theirs, seen) | measurement.tensor_dims
    return data.with_measurement(replace(measurement, tensor_dims=dims))


def carried_over(
    measured: Sequence[Layer], traced: Sequence[Layer], seen: Mapping[str, Dims]
) -> dict[str, Dims]:
    """Real dims by the measured engine's tensor names. Both lists hold one profile's layers."""
    plain: dict[str, set[Dims]] = defaultdict(set)
    for name, dims in seen.items():
        plain[_DECORATION.sub("", name)].add(dims)
    namesakes: dict[str, set[str]] = defaultdict(set)
    for tensor in (tensor for layer in traced for tensor in layer.outputs):
        namesakes[_DECORATION.sub("", tensor.name)].add(tensor.name)
    found: dict[str, Dims] = {}
    for layer, twin in _pairs(measured, traced):
        for tensor, other in zip(layer.outputs, twin.outputs, strict=True):
            key, real = _DECORATION.sub("", other.name), seen.get(other.name)
            if real is None and len(plain[key]) == len(namesakes[key]) == 1:
                (real,) = plain[key]
            if (
                real is not None
                and tensor.dims
                and min(tensor.dims) < 0
                and (fit := _fitted(tensor.dims, real))
            ):
                found.setdefault(tensor.name, fit)
    return found


def _pairs(measured: Sequence[Layer], traced: Sequence[Layer]) -> Iterator[tuple[Layer, Layer]]:
    """Layers that are the same in both builds. Where the builds differ, a run must name an ONNX node."""
    ours, theirs = ([layer for layer in layers if layer.outputs] for layers in (measured, traced))
    first, second = list(map(_signature, ours)), list(map(_signature, theirs))
    if first == second:
        yield from zip(ours, theirs, strict=True)
        return
    for start, other, count in SequenceMatcher(None, first, second, autojunk=False).get_matching_blocks():
        if any(layer.onnx_nodes for layer in ours[start : start + count]):
            yield from zip(ours[start : start + count], theirs[other : other + count], strict=True)


def _signature(layer: Layer) -> tuple[object, ...]:
    outputs = tuple((tensor.dims, tensor.dtype) for tensor in layer.outputs)
    return layer.type, frozenset(layer.onnx_nodes), outputs


def _fitted(declared: Dims, real: Dims) -> Dims | None:
    """`declared` with its -1s filled in. The trace may show the tensor under another shape."""
    if min(real, default=0) < 0:
        return None
    if len(declared) == len(real) and all(
        dim in (-1, other) for dim, other in zip(declared, real, strict=True)
    ):
        return real
    static, count = math.prod(dim for dim in declared if dim >= 0), math.prod(real)
    if declared.count(-1) == 1 and static and count % static == 0:
        solved = tuple(count // static if dim < 0 else dim for dim in declared)
        return solved if _is_view(solved, real) else None
    return None


def _is_view(first: Dims, second: Dims) -> bool:
    """Whether one is the other with its axes reordered, or merged. An equal count could be chance."""
    ours, theirs = (set(accumulate(dims, operator.mul)) | {1} for dims in (first, second))
    reordered = sorted(dim for dim in first if dim != 1) == sorted(dim for dim in second if dim != 1)
    return reordered or ours <= theirs or theirs <= ours
