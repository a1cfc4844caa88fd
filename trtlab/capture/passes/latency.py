"""Whole-engine latency: the first run, the samples, the throughput and the GPU's state."""

from __future__ import annotations

from msgspec.structs import replace

from trtlab.capture.shared.bound_shape import BoundShape, ShapePass
from trtlab.core.options.settings import MeasureSettings
from trtlab.core.study.measurements import Measurement


def measure_latency(bound: BoundShape, settings: MeasureSettings, measurement: Measurement) -> Measurement:
    runs = bound.time_runs(settings)
    return replace(
        measurement,
        first_run_ms=bound.first_run.ms,
        first_run_after=bound.first_run.after,
        warm_kernels=bound.first_run.warm_kernels,
        method=runs.method,
        state=runs.state,
        compute_ms=runs.compute_ms,
        enqueue_ms=runs.enqueue_ms,
        h2d_ms=runs.h2d_ms,
        d2h_ms=runs.d2h_ms,
        throughput_qps=runs.throughput_qps,
    )


PASS = ShapePass(measure_latency)
