"""The frames of measured times: the whole engine's, and each layer's."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import asdict

from trtlab.analysis.columns import dim_columns, key_types, key_values, make_frame
from trtlab.analysis.selection import point_text
from trtlab.analysis.structure.frames import layers_by_profile
from trtlab.core.layers import Layer
from trtlab.core.measurements import LayerTime, Measurement
from trtlab.core.noise import is_noisy
from trtlab.core.study_data import StudyData

if TYPE_CHECKING:
    import pandas as pd

_TIMES = ("median_ms", "p90_ms", "p99_ms", "mean_ms", "min_ms", "max_ms", "iqr_ms")
LATENCY_TYPES = {
    "point": "string", **dict.fromkeys(_TIMES, "Float64"),
    "throughput_qps": "Float64", "enqueue_ms": "Float64",
    "first_run_ms": "Float64", "first_run_after": "string", "warm_kernels": "boolean",
    "h2d_ms": "Float64", "d2h_ms": "Float64", "host_latency_ms": "Float64", "layer_sum_ms": "Float64",
    "samples": "Int64", "noisy": "boolean", "cuda_graph": "boolean", "other_processes": "Int64",
    "sm_clock_mhz": "Int64", "memory_clock_mhz": "Int64", "throttled": "string",
}  # fmt: skip
_TIMING_TYPES = {
    "order": "Int64", "name": "string", "type": "string", "precision": "string",
    "median_ms": "Float64", "average_ms": "Float64", "share": "Float64",
}  # fmt: skip


def latency_frame(data: StudyData) -> pd.DataFrame:
    """A row per profile and shape."""
    dims = dim_columns(data)
    rows = []
    for measurement in data.measurements:
        figures = latency_figures(measurement) | {"point": point_text(data, measurement)}
        rows.append((*key_values(dims, measurement), *map(figures.get, LATENCY_TYPES)))
    return make_frame(data, key_types(dims) | LATENCY_TYPES, rows, latency_origins(data))


def latency_origins(data: StudyData) -> dict[str, str]:
    on_cpu = data.environment.is_cpu
    timer = "measured on the CPU by the wall clock" if on_cpu else "measured with CUDA events"
    if data.imported is not None:
        timer = "measured by trtexec"
    origin = dict.fromkeys((*_TIMES, "throughput_qps"), timer)
    if data.imported is not None:
        origin |= dict.fromkeys(("enqueue_ms", "h2d_ms", "d2h_ms", "host_latency_ms"), timer)
        methods = [item.method for item in data.measurements if item.compute_ms or item.printed]
        if methods and all(method and not method.transfers for method in methods):
            origin["host_latency_ms"] += " with transfers off, so it is the compute time"
        timed = [row for item in data.measurements for row in item.layer_times]
        kind = "medians" if all(row.median_ms is not None for row in timed) else "medians, or else averages,"
        return origin | {"layer_sum_ms": f"computed: the sum of the layers' {kind} in trtexec's profile"}
    origin["first_run_ms"] = timer if on_cpu else "measured by the wall clock"
    origin["layer_sum_ms"] = "computed: the sum of the layers' medians in the per-layer pass"
    if not on_cpu:
        origin |= dict.fromkeys(("h2d_ms", "d2h_ms", "host_latency_ms"), timer)
        origin |= dict.fromkeys(("sm_clock_mhz", "memory_clock_mhz", "other_processes"), "reported by NVML")
        origin["enqueue_ms"] = "measured by the wall clock"
    return origin


def timings_frame(data: StudyData) -> pd.DataFrame:
    """A row per profile, shape and timed layer."""
    dims, layers = dim_columns(data), layers_by_profile(data)
    rows = []
    for measurement in data.measurements:
        key, times = key_values(dims, measurement), measurement.layer_times
        own = layers.get(measurement.profile, [])
        for order, time, share in zip(
            match_layers(own, times), times, timing_shares(measurement), strict=True
        ):
            layer = Layer(time.name) if order is None else own[order]
            rows.append(
                (*key, order, time.name, layer.type, layer.precision, time.median_ms, time.average_ms, share)
            )
    return make_frame(data, key_types(dims) | _TIMING_TYPES, rows, timing_origins(data))


def timing_origins(data: StudyData) -> dict[str, str]:
    """Where the per-layer figures come from."""
    profiler = "on the CPU by ONNX Runtime's" if data.environment.is_cpu else "by TensorRT's"
    where = "in a pass of its own" if data.imported is None else "run by trtexec"
    origin = dict.fromkeys(("median_ms", "average_ms"), f"measured {profiler} profiler, {where}")
    return origin | {"share": "computed: the layer's part of the sum of all layers at that shape"}


def timing_shares(measurement: Measurement) -> list[float | None]:
    """Each timed layer's part of the sum of all."""
    total = _layer_sum(measurement)
    return [
        ms / total if total and ms is not None else None for ms in map(typical_ms, measurement.layer_times)
    ]


def match_layers(layers: Sequence[Layer], times: Sequence[LayerTime]) -> list[int | None]:
    """For each time, the index of the layer with its name, or None. Namesakes pair off in order."""
    if [layer.name for layer in layers] == [time.name for time in times]:
        return list(range(len(times)))
    waiting: dict[str, deque[int]] = defaultdict(deque)
    for order, layer in enumerate(layers):
        waiting[layer.name].append(order)
    return [waiting[time.name].popleft() if waiting[time.name] else None for time in times]


def typical_ms(time: LayerTime) -> float | None:
    """A layer's median, or its average where only that is known."""
    return time.average_ms if time.median_ms is None else time.median_ms


def is_launch_bound(enqueue_ms: float | None, median_ms: float | None) -> bool:
    """Once enqueueing takes nine tenths of a run, the host's speed sets the time more than the GPU's does."""
    return bool(enqueue_ms and median_ms and enqueue_ms >= 0.9 * median_ms)


def _layer_sum(measurement: Measurement) -> float | None:
    known = [ms for ms in map(typical_ms, measurement.layer_times) if ms is not None]
    return sum(known) if known else None


def _median(samples: Sequence[float]) -> float | None:
    return float(np.median(samples)) if len(samples) else None


def latency_figures(measurement: Measurement) -> dict[str, Any]:
    """One row of `latency`. Samples come before trtexec's printed summary, which fills what they leave."""
    state, samples = measurement.state, measurement.compute_ms
    figures: dict[str, Any] = {
        "throughput_qps": measurement.throughput_qps,
        "enqueue_ms": _median(measurement.enqueue_ms),
        "first_run_ms": measurement.first_run_ms,
        "first_run_after": measurement.first_run_after,
        "warm_kernels": measurement.warm_kernels,
        "h2d_ms": _median(measurement.h2d_ms),
        "d2h_ms": _median(measurement.d2h_ms),
        "layer_sum_ms": _layer_sum(measurement),
        "other_processes": state.other_processes,
        "sm_clock_mhz": state.sm_clock_mhz,
        "memory_clock_mhz": state.memory_clock_mhz,
        "throttled": ",".join(state.throttled) or None,
    }
    if measurement.method is not None and measurement.method.timer != "wall_clock":
        figures["cuda_graph"] = measurement.method.cuda_graph
    if samples:
        p25, median, p75, p90, p99 = np.percentile(samples, (25, 50, 75, 90, 99))
        times = (median, p90, p99, np.mean(samples), min(samples), max(samples), p75 - p25)
        figures |= dict(zip(_TIMES, times, strict=True)) | {
            "samples": len(samples),
            "noisy": is_noisy(samples),
        }
        if len(measurement.h2d_ms) == len(measurement.d2h_ms) == len(samples):
            whole = list(map(sum, zip(measurement.h2d_ms, samples, measurement.d2h_ms, strict=True)))
            figures["host_latency_ms"] = _median(whole)
    if measurement.host_latency_ms:
        figures["host_latency_ms"] = _median(measurement.host_latency_ms)
    if measurement.printed is not None:
        # TensorRT 7 prints a count and a throughput of 0. A trace has the enqueue time to fewer digits.
        printed = asdict(measurement.printed) | {"throughput_qps": None}
        printed["samples"] = printed["samples"] or None
        for key, value in printed.items():
            if value is not None and (figures.get(key) is None or key == "enqueue_ms"):
                figures[key] = value
    return figures
