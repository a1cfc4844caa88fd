"""Each layer's kernel time at one shape, for those who need no modules or floors."""

from __future__ import annotations

from typing import NamedTuple

from trtlab.analysis.breakdown.steps import timed_parts
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData


class LayerKernelTimes(NamedTuple):
    #: Every layer's, by its order. One that launched nothing has 0.
    ms_by_order: dict[int, float]
    #: It includes the kernels that are in no layer.
    total_ms: float


def layer_kernel_times(data: StudyData, measurement: Measurement) -> LayerKernelTimes | None:
    """The layers' kernel times, or None if the shape has no trace that puts any time in a layer."""
    if measurement.trace is None or not measurement.trace.kernels:
        return None
    ms_by_order: dict[int, float] = {}
    total_ms = 0.0
    for timed in timed_parts(data, measurement):
        total_ms += timed.time_ms
        order = timed.part.layer_order
        if order is not None:
            ms_by_order[order] = ms_by_order.get(order, 0.0) + timed.time_ms
    if not sum(ms_by_order.values()) > 0:
        return None
    return LayerKernelTimes(ms_by_order, total_ms)
