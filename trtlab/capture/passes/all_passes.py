"""The kinds of measurement, in the order in which they run."""

from __future__ import annotations

from trtlab.capture.passes import (
    accuracy,
    cuda_graph,
    dims,
    kernels,
    latency,
    layers,
    memory,
    model_graph,
    peaks,
    placement,
)
from trtlab.capture.passes.check import Check, CheckOptions
from trtlab.capture.shared.bound_shape import ShapePass

#: The shape passes run at each shape. One that runs the engine must come before `layers`, whose profiled
#: context takes over the buffers. The checks run once all shapes are measured.
PASSES: list[ShapePass | Check] = [
    latency.PASS,
    cuda_graph.PASS,
    placement.PASS,
    layers.PASS,
    memory.PASS,
    model_graph.PASS,
    kernels.PASS,
    peaks.PASS,
    accuracy.PASS,
    dims.PASS,
]


def shape_passes() -> list[ShapePass]:
    return [entry for entry in PASSES if isinstance(entry, ShapePass)]


def wanted_checks(options: CheckOptions) -> list[Check]:
    return [entry for entry in PASSES if isinstance(entry, Check) and entry.is_wanted(options)]
