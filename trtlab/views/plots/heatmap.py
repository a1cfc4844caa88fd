"""Time by layer and shape, as a heat map."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from trtlab.analysis.selection import measurements_of, points, select
from trtlab.analysis.time.scaling import (
    dims_of,
    grid_labels,
    sizes_label,
    timed_layers,
)
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData
from trtlab.views.colours import GREY
from trtlab.views.names import clip, clip_apart
from trtlab.views.numbers import counted, number
from trtlab.views.plots.canvas import MOST_ROWS, Canvas, log_ticks
from trtlab.views.plots.fonts import drawable
from trtlab.views.plots.layer_rows import NO_TIMES, checked_top, opaque_note, origin_note, row_labels


def plot_heatmap(
    data: StudyData, profile: int | None, top: int | None, share: bool, ax: Axes | None
) -> Figure:
    top, title = checked_top(top), "Layer time by shape"
    profile = select(data, profile).profile if measurements_of(data, profile) else profile
    items = measurements_of(data, profile)
    tables = [timed_layers(data, item) for item in items]
    layers = {key: layer for table in tables for key, layer in table.items()}
    canvas = Canvas(data, ax)
    if not layers:
        return canvas.nothing(title, NO_TIMES)
    times = np.array([[table[key].ms if key in table else np.nan for table in tables] for key in layers])
    totals = np.nansum(times, axis=0)
    shares = times / np.where(totals > 0, totals, np.nan)
    known = list(layers.values())
    rows = sorted(np.argsort(-np.nan_to_num(shares).max(axis=1), kind="stable")[:top])
    rows.sort(key=lambda row: math.inf if known[row].order is None else known[row].order)
    shown = [known[row] for row in rows]
    _draw_cells(canvas, (shares * 100 if share else times)[rows], share)
    canvas.rows(row_labels(canvas, shown))
    canvas.ax.set_ylim(len(shown) - 0.5, -0.5)
    fixed = _name_columns(canvas, data, items)

    part = counted(len(known), "layer")
    if len(shown) < len(known):
        part = f"the {len(shown)} of {part} with the largest share at any shape"
    detail = f"Profile {profile}{fixed}: {part}, in layer order"
    gaps = " A hatched cell was not measured." if np.isnan(times[rows]).any() else ""
    return canvas.finish(title, detail, f"{origin_note(data)}{gaps}{opaque_note(shown)}")


def _draw_cells(canvas: Canvas, values: np.ndarray[Any, Any], share: bool) -> None:
    ax, positive = canvas.ax, values[values > 0]
    low, high = (positive.min(), positive.max()) if positive.size else (1.0, 1.0)
    is_log = not share and high >= 8 * low
    norm = LogNorm(low, high) if is_log else Normalize(0, high)
    # A log scale would mask a measured 0 as if it were missing, so 0 takes the lowest colour.
    coloured = np.ma.masked_invalid(np.maximum(values, low) if is_log else values)
    height, width = values.shape
    if np.isnan(values).any():
        ax.axhspan(-0.5, height - 0.5, facecolor="none", edgecolor=GREY, hatch="////", lw=0, zorder=0)
    image = ax.imshow(coloured, cmap=colormaps["YlGnBu"], norm=norm, aspect="auto", interpolation="nearest")
    ax.spines[:].set_visible(False)
    bar = canvas.figure.colorbar(image, ax=ax, fraction=0.04, pad=0.015, aspect=min(max(height, 8), 36))
    bar.ax.spines[:].set_visible(False)
    bar.ax.tick_params(which="both", color=GREY, labelcolor=canvas.ink, labelsize=8)
    bar.set_label("% of all layers" if share else "ms, log scale" if is_log else "ms", **canvas.text())
    if is_log:
        log_ticks(bar.ax.yaxis, high / low)
    if height <= MOST_ROWS and width <= canvas.label_width // 8:
        for (row, column), value in np.ndenumerate(values):
            if not np.isnan(value):
                colour = "white" if norm(coloured[row, column]) > 0.55 else "#1B2430"
                style = canvas.text(7, color=colour, ha="center", va="center", in_layout=False)
                ax.text(column, row, f"{value:.1f}" if share else number(value), **style)


def _name_columns(canvas: Canvas, data: StudyData, items: Sequence[Measurement]) -> str:
    """Label the shapes along the x axis, and return what they all have in common."""
    dims, labels = grid_labels(data, items)
    if dims:
        heading = " × ".join(clip(drawable(dim.label), 90 // len(dims)) for dim in dims)
        fixed = sizes_label([dim for dim in dims_of(data, items) if dim not in dims], items[0])
        firsts = [dims[0].size(item) for item in items]
        for column in range(1, len(items) if len(dims) > 1 else 0):
            if firsts[column] != firsts[column - 1]:
                canvas.ax.axvline(column - 0.5, color="white", lw=2)
    else:
        labels = clip_apart([drawable(label) for label in labels], 28)
        heading, fixed = "Shape", ""
    shown = range(0, len(items), math.ceil(len(items) / 32))
    labels = [labels[column] for column in shown]
    fits = (max(map(len, labels)) + 1) * len(labels) <= canvas.label_width
    turn = {} if fits else {"rotation": 50, "ha": "right", "rotation_mode": "anchor"}
    canvas.height += 0 if fits else 0.05 * max(map(len, labels))
    canvas.ax.set_xticks(shown, labels, **canvas.text(8, **turn))
    at_opt = ["opt" in points(data, items[column]) for column in shown]
    for text, is_opt in zip(canvas.ax.get_xticklabels(), at_opt, strict=True):
        text.set_fontweight("bold" if is_opt else "normal")
    canvas.ax.set_xlabel(heading + (" (opt in bold)" if any(at_opt) else ""), **canvas.text(9))
    return f", {clip(fixed, 60)}" if fixed else ""
