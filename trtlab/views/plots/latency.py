"""The whole engine's latency, or its throughput, against shape."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trtlab.analysis.selection import measurements_of, profile_points
from trtlab.analysis.time.latency import latency_frame
from trtlab.analysis.time.scaling import Dim, dims_of, find_dim, sizes_label, varying_dims
from trtlab.core.noise import is_noisy
from trtlab.core.study.measurements import Measurement
from trtlab.core.study.study_data import StudyData
from trtlab.views.names import clip
from trtlab.views.numbers import counted
from trtlab.views.plots.canvas import Canvas
from trtlab.views.plots.latency_lines import choose_x_dim, draw_lines
from trtlab.views.plots.latency_points import Point, marks_legend
from trtlab.views.plots.latency_rows import draw_rows
from trtlab.views.plots.shape_rows import profiles_caption


def plot_latency(
    data: StudyData, profile: int | None, dim: str | None, throughput: bool | str, ax: Axes | None
) -> Figure:
    """Draw lines along one dim where the shapes allow it, and otherwise a row for each shape."""
    measurements = measurements_of(data, profile)
    all_dims = dims_of(data, measurements)
    wanted_dim = None
    if dim is not None:
        wanted_dim = find_dim(all_dims, dim)
    item_dim = None
    if isinstance(throughput, str):
        item_dim = find_dim(all_dims, throughput)

    if throughput:
        title = "Throughput"
        value_label = _throughput_label(item_dim)
        candidates = [_throughput_point(data, measurement, item_dim) for measurement in measurements]
    else:
        title = "Latency"
        value_label = _latency_label(data)
        candidates = [_latency_point(data, measurement) for measurement in measurements]
    plotted = [point for point in candidates if point is not None]

    canvas = Canvas(data, ax)
    if not plotted:
        return canvas.finish_empty(title, f"No {title.lower()} was measured. trtlab.explore measures it.")
    shown = [point.measurement for point in plotted]
    dims = varying_dims(data, shown)
    x_dim = choose_x_dim(dims, shown, wanted_dim)
    if x_dim is None:
        legend = draw_rows(canvas, data, plotted, value_label)
    else:
        legend = draw_lines(canvas, data, plotted, value_label, x_dim, dims)
    canvas.legend(legend + marks_legend(canvas, plotted), beside=x_dim is not None)

    detail = _detail(data, shown, left_out=len(measurements) - len(shown))
    origin = [*_origin_notes(data, shown, bool(throughput)), *_caveats(shown)]
    return canvas.finish(title, detail, " ".join(origin))


def _latency_label(data: StudyData) -> str:
    if data.environment.is_cpu:
        return "Median latency (ms)"
    return "Median GPU compute time (ms)"


def _throughput_label(item_dim: Dim | None) -> str:
    if item_dim is None:
        return "Runs per second"
    return f"Runs per second × {clip(item_dim.columns[0], 24)}"


def _latency_point(data: StudyData, measurement: Measurement) -> Point | None:
    """The median and spread of the runs, or failing those, the median that trtexec printed."""
    if measurement.compute_ms:
        low, median, high = np.percentile(measurement.compute_ms, (10, 50, 90)).tolist()
        return _point(data, measurement, median, low, high)
    if measurement.printed and measurement.printed.median_ms is not None:
        median = measurement.printed.median_ms
        return _point(data, measurement, median, median, median)
    return None


def _throughput_point(data: StudyData, measurement: Measurement, item_dim: Dim | None) -> Point | None:
    """Runs per second, times the size of `item_dim`, such as the batch, if one is given."""
    items_per_run: int | None = 1
    if item_dim is not None:
        items_per_run = item_dim.size(measurement)
    if measurement.throughput_qps is None or items_per_run is None:
        return None
    rate = measurement.throughput_qps * items_per_run
    return _point(data, measurement, rate, rate, rate)


def _point(data: StudyData, measurement: Measurement, value: float, low: float, high: float) -> Point:
    noisy = bool(measurement.compute_ms) and is_noisy(measurement.compute_ms)
    return Point(measurement, value, low, high, noisy, is_opt="opt" in profile_points(data, measurement))


def _detail(data: StudyData, shown: Sequence[Measurement], left_out: int) -> str:
    """Such as `Profile 0, 5 measurements, sequence=128`, which ends with the dims that never change."""
    parts = [profiles_caption(shown), counted(len(shown), "measurement")]
    fixed_dims = [dim for dim in dims_of(data, shown) if _is_fixed(dim, shown)]
    fixed_sizes = sizes_label(fixed_dims, shown[0])
    if fixed_sizes:
        parts.append(clip(fixed_sizes, 80))
    if left_out:
        parts.append(f"{left_out} more without this figure")
    return ", ".join(parts)


def _is_fixed(dim: Dim, measurements: Sequence[Measurement]) -> bool:
    return len({dim.size(measurement) for measurement in measurements}) == 1


def _origin_notes(data: StudyData, shown: Sequence[Measurement], is_throughput: bool) -> list[str]:
    origins = latency_frame(data).attrs["origin"]
    if is_throughput:
        return [f"Throughput {origins['throughput_qps']}."]
    notes = [f"Latency {origins['median_ms']}."]
    if any(measurement.compute_ms for measurement in shown):
        notes.append("Whiskers span the 10th to the 90th percentile of the runs.")
    return notes


def _caveats(shown: Sequence[Measurement]) -> list[str]:
    """A sentence for each condition that changes timings, if it held at any shape."""
    counts = {
        "CUDA graphs were on": sum(1 for shape in shown if shape.method and shape.method.cuda_graph),
        "Another process was on the GPU": sum(1 for shape in shown if shape.state.other_processes),
        "The GPU was throttled": sum(1 for shape in shown if shape.state.throttled),
    }
    return [f"{condition} at {count} of {len(shown)} shapes." for condition, count in counts.items() if count]
