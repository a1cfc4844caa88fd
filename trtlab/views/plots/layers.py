"""Per-layer time: at one shape, and its growth along one dim."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from trtlab.analysis.ranking import is_traced, layers_to_rank
from trtlab.analysis.selection import measurements_of, select
from trtlab.analysis.structure.frames import layers_by_profile
from trtlab.analysis.time.growth import FLAT_RATIO, growth_frame
from trtlab.analysis.time.scaling import TimedLayer, shape_labels
from trtlab.core.study.measurements import Measurement
from trtlab.core.study.study_data import StudyData
from trtlab.views.colours import BLUE, GREY, PRECISION_COLOURS, RED
from trtlab.views.names import NamedLayer, clip, layer_labels
from trtlab.views.numbers import MISSING, counted, number, percent
from trtlab.views.plots.canvas import Canvas
from trtlab.views.plots.fonts import drawable
from trtlab.views.plots.layer_rows import (
    KERNEL_TIMES,
    NO_TIMES,
    checked_top,
    foreign_node_notes,
    label_layer_rows,
    origin_note,
    ranked_noun,
    ranked_origin_note,
)

_LATENCY_TITLE = "Slowest layers"
_GROWTH_TITLE = "Fastest-growing layers"
_OTHER_PRECISION = "other or unknown"
#: Above this exponent, growth counts as faster than linear. The margin over 1 allows for noise.
_STEEP_EXPONENT = 1.2


def plot_layer_latency(
    data: StudyData, profile: int | None, shape: Any, top: int | None, ax: Axes | None
) -> Figure:
    top = checked_top(top)
    measurement = Measurement()
    if measurements_of(data, profile):
        measurement = select(data, profile, shape)
    layers = sorted(layers_to_rank(data, measurement).values(), key=lambda layer: -layer.ms)
    canvas = Canvas(data, ax)
    if not layers:
        return canvas.finish_empty(_LATENCY_TITLE, NO_TIMES)

    shown = layers[:top]
    total_ms = sum(layer.ms for layer in layers)
    _draw_time_bars(canvas, shown, total_ms)
    if is_traced(data, measurement):
        canvas.scale(canvas.ax.xaxis, "Kernel time in the layer (ms)")
    else:
        canvas.scale(canvas.ax.xaxis, "Profiler time in the layer (ms)")

    shape_label = clip(shape_labels(data, [measurement])[0], 90)
    which = _shown_layers_text(shown, len(layers), ranked_noun(data, measurement), total_ms)
    detail = f"Profile {measurement.profile}, {shape_label}: {which}"
    origin = [
        ranked_origin_note(data, measurement),
        _total_note(data, measurement, total_ms),
        *foreign_node_notes(shown),
    ]
    return canvas.finish(_LATENCY_TITLE, detail, " ".join(origin))


def _draw_time_bars(canvas: Canvas, layers: Sequence[TimedLayer], total_ms: float) -> None:
    """A bar for each layer in its precision's colour, with its time and share beside it."""
    times = [layer.ms for layer in layers]
    precisions = [_precision_label(layer) for layer in layers]
    colours = {precision: PRECISION_COLOURS.get(precision, GREY) for precision in precisions}
    canvas.ax.barh(range(len(layers)), times, 0.72, color=[colours[precision] for precision in precisions])
    label_layer_rows(canvas, layers)
    canvas.ax.set_xlim(left=0)
    canvas.column("ms", [number(ms) for ms in times])
    canvas.column("share", [_share_text(ms, total_ms) for ms in times])
    if any(precision != _OTHER_PRECISION for precision in precisions):
        canvas.legend([(Patch(color=colour), precision) for precision, colour in colours.items()])


def _precision_label(timed: TimedLayer) -> str:
    precision = timed.layer.precision
    if precision is not None and precision in PRECISION_COLOURS:
        return precision
    return _OTHER_PRECISION


def _share_text(ms: float, total_ms: float) -> str:
    if not total_ms:
        return MISSING
    return percent(ms / total_ms)


def _shown_layers_text(shown: Sequence[TimedLayer], layer_count: int, noun: str, total_ms: float) -> str:
    """Such as `20 of 105 layers, with 61.0% of the time`."""
    all_layers = counted(layer_count, noun)
    if len(shown) == layer_count:
        return all_layers
    text = f"{len(shown)} of {all_layers}"
    if total_ms:
        shown_ms = sum(layer.ms for layer in shown)
        text += f", with {percent(shown_ms / total_ms)} of the time"
    return text


def _total_note(data: StudyData, measurement: Measurement, total_ms: float) -> str:
    """The layers' sum beside the engine's latency. The profiler adds time, and kernels leave gaps."""
    note = f"All layers sum to {number(total_ms)} ms there"
    if measurement.compute_ms and data.imported is None:
        median_ms = statistics.median(measurement.compute_ms)
        tool = "tracing" if is_traced(data, measurement) else "the profiler"
        note += f"; a whole run without {tool} takes {number(median_ms)} ms"
    return f"{note}."


def plot_growth(
    data: StudyData, profile: int | None, shape: Any, dim: str | None, top: int | None, ax: Axes | None
) -> Figure:
    top = checked_top(top)
    growth = growth_frame(data, profile, shape, dim)
    by_kernels = bool(growth["kernel_added_ms"].notna().any())
    if by_kernels:
        growth = _with_kernel_times(growth)
    known = growth.dropna(subset="added_ms")
    canvas = Canvas(data, ax)
    if known.empty:
        advice = (
            "Growth needs per-layer times at two shapes of one profile that differ only in "
            f"{dim or 'one dim'}. Pass such shapes to trtlab.explore."
        )
        return canvas.finish_empty(_GROWTH_TITLE, advice)

    shown = known.iloc[:top]
    # With only two sizes, the last step is the whole of the growth.
    has_several_steps = len(growth.attrs["shapes"]) > 2
    _draw_growth_bars(canvas, data, shown)
    _write_growth_columns(canvas, shown, has_several_steps)

    detail = _growth_detail(known, len(shown), growth.attrs["held"])
    method = "The exponent is computed as the slope of log time against log size (1 is linear, 2 quadratic)"
    if has_several_steps:
        method += ", over all sizes and over the last two"
    origin = origin_note(data)
    if by_kernels:
        origin = KERNEL_TIMES
    return canvas.finish(_GROWTH_TITLE, detail, f"{origin} {method}.")


def _with_kernel_times(growth: pd.DataFrame) -> pd.DataFrame:
    """The frame with the kernels' figures in place of the profiler's, and ranked by them."""
    kernel_columns = [column for column in growth.columns if column.startswith("kernel_")]
    figures = {column.removeprefix("kernel_"): growth[column] for column in kernel_columns}
    ranked = growth.assign(**figures).sort_values("added_ms", ascending=False, kind="stable")
    ranked.attrs = growth.attrs
    return ranked


def _draw_growth_bars(canvas: Canvas, data: StudyData, shown: pd.DataFrame) -> None:
    """A bar for the time that each layer adds, red where it grows faster than linearly."""
    steep = (shown["last_exponent"] > _STEEP_EXPONENT).fillna(False).tolist()
    colours = [RED if is_steep else BLUE for is_steep in steep]
    canvas.ax.barh(range(len(shown)), shown["added_ms"].tolist(), 0.72, color=colours)
    canvas.rows(layer_labels(_named_layers(data, shown), canvas.label_width, drawable))
    canvas.scale(canvas.ax.xaxis, "Time added (ms)")
    if any(steep):
        canvas.legend([(Patch(color=RED), f"faster than linear (last exponent above {_STEEP_EXPONENT})")])


def _named_layers(data: StudyData, shown: pd.DataFrame) -> list[NamedLayer]:
    layers = layers_by_profile(data).get(int(shown["profile"].iloc[0]), [])
    named: list[NamedLayer] = []
    for order, name in zip(shown["order"], shown["name"], strict=True):
        if pd.isna(order):
            named.append((None, name, ()))
        else:
            named.append((int(order), name, layers[int(order)].onnx_nodes))
    return named


def _write_growth_columns(canvas: Canvas, shown: pd.DataFrame, has_several_steps: bool) -> None:
    canvas.column("added\nms", [number(ms) for ms in shown["added_ms"]])
    canvas.column("ratio", [_ratio_text(ratio) for ratio in shown["ratio"]])
    if has_several_steps:
        canvas.column("exponent\noverall", _exponent_cells(shown["exponent"]))
        canvas.column("last\nstep", _exponent_cells(shown["last_exponent"]))
    else:
        canvas.column("exponent", _exponent_cells(shown["exponent"]))


def _ratio_text(ratio: float) -> str:
    if pd.isna(ratio):
        return MISSING
    return f"{number(ratio)}×"


def _exponent_cells(exponents: Iterable[float]) -> list[str]:
    cells = []
    for exponent in exponents:
        if pd.isna(exponent):
            cells.append(MISSING)
        else:
            # Adding 0 turns -0.0 into 0.0.
            cells.append(f"{round(exponent, 2) + 0:.2f}")
    return cells


def _growth_detail(known: pd.DataFrame, shown_count: int, held_sizes: dict[str, int]) -> str:
    """Which dim grew and how far, where the other dims were held, and how all layers grew together."""
    first = known.iloc[0]
    sweep = f"{clip(first['dim'], 60)} from {first['from_size']} to {first['to_size']}"
    if held_sizes:
        held = ", ".join(f"{name}={size}" for name, size in held_sizes.items())
        sweep += f" at {clip(held, 70)}"
    before_ms = known["from_ms"].sum()
    after_ms = known["to_ms"].sum()
    detail = (
        f"Profile {first['profile']}, {sweep}: {shown_count} of {counted(len(known), 'layer')}. "
        f"All together go from {number(before_ms)} to {number(after_ms)} ms."
    )
    if after_ms < before_ms * FLAT_RATIO:
        detail += " That is little or no growth, so this ranking may be mostly noise."
    return detail
