"""The memory that is alive at each layer, beside TensorRT's own figure."""

from __future__ import annotations

from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from trtlab.analysis.selection import select_or_bare
from trtlab.analysis.structure.frames import layers_by_profile
from trtlab.analysis.time.scaling import shape_labels
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData
from trtlab.views.colours import GREEN, ORANGE
from trtlab.views.memory_account import Account, accounts_at
from trtlab.views.names import clip, layer_labels
from trtlab.views.numbers import size
from trtlab.views.plots.canvas import HATCHED, Canvas
from trtlab.views.plots.fonts import drawable

_TITLE = "Live memory"


def plot_liveness(data: StudyData, profile: int | None, shape: Any, ax: Axes | None) -> Figure:
    item = select_or_bare(data, profile, shape)
    return draw_liveness(data, item, accounts_at(data, [item])[0], ax)


def draw_liveness(data: StudyData, item: Measurement, account: Account, ax: Axes | None = None) -> Figure:
    canvas, live = Canvas(data, ax), account["live"]
    if not live["curve"]:
        return canvas.nothing(_TITLE, live["note"])
    curve, top, io_bytes, reference = live["curve"], live["top"], live["io_bytes"] or 0, live["reference"]
    is_drawn = reference is not None and reference["fits"]
    high = max(curve[top] + io_bytes, reference["bytes"] if is_drawn else 0)
    unit = canvas.bytes_scale(canvas.ax.yaxis, high)
    edges = [order - 0.5 for order in range(len(curve) + 1)]
    heights = [count / unit for count in (*curve, curve[-1])]
    label = "Live activations" if live["is_exact"] else "Live activations, at least"
    style: dict[str, Any] = {"color": ORANGE, "linewidth": 0} if live["is_exact"] else HATCHED
    legend: list[tuple[Artist, str]] = [(canvas.ax.fill_between(edges, heights, step="post", **style), label)]
    canvas.ax.step(edges, heights, where="post", color=ORANGE, linewidth=0.8, label=label)
    if io_bytes:
        above = [height + io_bytes / unit for height in heights]
        band = canvas.ax.fill_between(edges, heights, above, step="post", color=GREEN, alpha=0.3, linewidth=0)
        legend.append((band, f"I/O buffers, {size(io_bytes)}"))
    if is_drawn:
        dashed: dict[str, Any] = {"color": canvas.ink, "linestyle": "--", "linewidth": 1, "label": "TensorRT"}
        legend.append((canvas.ax.axhline(reference["bytes"] / unit, **dashed), reference["label"]))
    canvas.ax.set(xlim=(edges[0], edges[-1]), ylim=(0, 1.14 * high / unit))
    canvas.ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    canvas.ax.set_xlabel("Layer, in running order", **canvas.text(9))
    canvas.legend(legend, wide=True)

    layer = layers_by_profile(data)[item.profile][top]
    name = layer_labels([(top, layer.name, layer.onnx_nodes)], canvas.label_width - 16, drawable)[0]
    peak = f"{'Peak' if live['is_exact'] else 'At least'} {size(curve[top])}{' plus I/O' * bool(io_bytes)}"
    canvas.ax.plot(top, heights[top], "o", color=canvas.ink, markersize=4.5, clip_on=False)
    # The label slides with the point, so that it stays inside the axes.
    canvas.ax.annotate(
        f"{peak} at {name}", (top, heights[top] + io_bytes / unit), xytext=(0, 5), textcoords="offset points",
        ha=("left", "center", "right")[3 * top // len(curve)], va="bottom",
        **canvas.text(8.5, fontweight="bold"),
    )  # fmt: skip

    where = "" if item.shape is None else f", {clip(shape_labels(data, [item])[0], 90)}"
    detail = [f"Profile {item.profile}{where}.", live["saving"]]
    if not live["is_exact"]:
        detail.append("This is a lower bound, and the real peak may lie at another layer.")
    if reference is not None and not is_drawn:
        detail.append(f"{reference['label']}, which is off this scale.")
    reported = " TensorRT's figure is as reported; it includes scratch and not I/O." if reference else ""
    return canvas.finish(_TITLE, " ".join(filter(None, detail)), live["note"] + reported)
