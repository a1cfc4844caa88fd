"""The same run as a CUDA graph, which shows what launching the kernels one by one costs."""

from __future__ import annotations

import statistics

from msgspec.structs import replace

from trtlab.capture.shared.bound_shape import BoundShape, ShapePass
from trtlab.core.options.settings import MeasureSettings
from trtlab.core.study.measurements import Measurement


def measure_graph(bound: BoundShape, settings: MeasureSettings, measurement: Measurement) -> Measurement:
    if measurement.method is not None and measurement.method.cuda_graph:
        return replace(measurement, graph_ms=round(statistics.median(measurement.compute_ms), 7))
    if not settings.kernel_trace or settings.cuda_graph:  # If a graph was asked for, its capture has failed.
        return measurement
    return replace(measurement, graph_ms=bound.time_as_graph(settings))


PASS = ShapePass(measure_graph)
