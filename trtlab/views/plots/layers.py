"""Per-layer time: at one shape, and its growth along one dim."""

from __future__ import annotations

import statistics
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from trtlab.analysis.selection import measurements_of, select
from trtlab.analysis.structure.frames import layers_by_profile
from trtlab.analysis.time.growth import FLAT_RATIO, growth_frame
from trtlab.analysis.time.scaling import shape_labels, timed_layers
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData
from trtlab.views.colours import BLUE, GREY, PRECISION_COLOURS, RED
from trtlab.views.names import clip, layer_labels
from trtlab.views.numbers import MISSING, counted, number, percent
from trtlab.views.plots.canvas import Canvas
from trtlab.views.plots.fonts import drawable
from trtlab.views.plots.layer_rows import NO_TIMES, checked_top, opaque_note, origin_note, row_labels

#: Above this exponent, growth counts as faster than linear. The margin over 1 allows for noise.
_STEEP = 1.2


def plot_layer_latency(
    data: StudyData, profile: int | None, shape: Any, top: int | None, ax: Axes | None
) -> Figure:
    top, title = checked_top(top), "Slowest layers"
    item = select(data, profile, shape) if measurements_of(data, profile) else Measurement()
    timed = sorted(timed_layers(data, item).values(), key=lambda layer: -layer.ms)
    canvas = Canvas(data, ax)
    if not timed:
        return canvas.nothing(title, NO_TIMES)
    shown, total = timed[:top], sum(layer.ms for layer in timed)
    times = [layer.ms for layer in shown]
    kinds = [kind if (kind := each.layer.precision) in PRECISION_COLOURS else None for each in shown]
    colours = {kind: PRECISION_COLOURS.get(kind or "", GREY) for kind in kinds}
    canvas.ax.barh(range(len(shown)), times, 0.72, color=[colours[k] for k in kinds])
    canvas.rows(row_labels(canvas, shown))
    canvas.scale(canvas.ax.xaxis, "Time in the layer (ms)")
    canvas.ax.set_xlim(left=0)
    canvas.column("ms", [number(ms) for ms in times])
    canvas.column("share", [percent(ms / total if total else None) for ms in times])
    if any(kinds):
        canvas.legend([(Patch(color=colour), kind or "other or unknown") for kind, colour in colours.items()])

    where = f"Profile {item.profile}, {clip(shape_labels(data, [item])[0], 90)}"
    part = counted(len(timed), "layer")
    if len(shown) < len(timed):
        part = f"{len(shown)} of {part}"
        part += f", with {percent(sum(times) / total)} of the time" if total else ""
    sums = f" All layers sum to {number(total)} ms there"
    if item.compute_ms and data.imported is None:
        sums += f"; a whole run without the profiler takes {number(statistics.median(item.compute_ms))} ms"
    origin = f"{origin_note(data)}{sums}.{opaque_note(shown)}"
    return canvas.finish(title, f"{where}: {part}", origin)


def plot_growth(
    data: StudyData, profile: int | None, shape: Any, dim: str | None, top: int | None, ax: Axes | None
) -> Figure:
    top, title = checked_top(top), "Fastest-growing layers"
    frame = growth_frame(data, profile, shape, dim)
    known, canvas = frame.dropna(subset="added_ms"), Canvas(data, ax)
    if known.empty:
        return canvas.nothing(
            title,
            f"Growth needs per-layer times at two shapes of one profile that differ only in "
            f"{dim or 'one dim'}. Pass such shapes to trtlab.explore.",
        )
    shown, first = known.iloc[:top], known.iloc[0]
    own = layers_by_profile(data).get(int(first["profile"]), [])
    orders = [None if pd.isna(order) else int(order) for order in shown["order"]]
    named = [
        (order, name, () if order is None else own[order].onnx_nodes)
        for order, name in zip(orders, shown["name"], strict=True)
    ]
    steep = (shown["last_exponent"] > _STEEP).fillna(False).tolist()
    colours = [RED if is_steep else BLUE for is_steep in steep]
    canvas.ax.barh(range(len(shown)), shown["added_ms"].tolist(), 0.72, color=colours)
    canvas.rows(layer_labels(named, canvas.label_width, drawable))
    canvas.scale(canvas.ax.xaxis, "Time added (ms)")
    canvas.column("added\nms", [number(ms) for ms in shown["added_ms"]])
    canvas.column("ratio", [MISSING if pd.isna(ratio) else f"{number(ratio)}×" for ratio in shown["ratio"]])
    sizes = len(frame.attrs["shapes"])
    exponents = {"exponent\noverall": "exponent", "last\nstep": "last_exponent"}
    for heading, column in (exponents if sizes > 2 else {"exponent": "exponent"}).items():
        canvas.column(
            heading, [MISSING if pd.isna(value) else f"{round(value, 2) + 0:.2f}" for value in shown[column]]
        )
    if any(steep):
        canvas.legend([(Patch(color=RED), f"faster than linear (last exponent above {_STEEP})")])

    before, after = known["from_ms"].sum(), known["to_ms"].sum()
    held = clip(", ".join(f"{name}={size}" for name, size in frame.attrs["held"].items()), 70)
    detail = (
        f"Profile {first['profile']}, {clip(first['dim'], 60)} "
        f"from {first['from_size']} to {first['to_size']}{f' at {held}' if held else ''}: "
        f"{len(shown)} of {counted(len(known), 'layer')}. "
        f"All together go from {number(before)} to {number(after)} ms."
    )
    if after < before * FLAT_RATIO:
        detail += " That is little or no growth, so this ranking may be mostly noise."
    origin = (
        f"{origin_note(data)} The exponent is computed as the slope of log time against log size "
        f"(1 is linear, 2 quadratic){', over all sizes and over the last two' if sizes > 2 else ''}."
    )
    return canvas.finish(title, detail, origin)
