"""The whole engine's latency, or its throughput, against shape."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from trtlab.analysis.selection import measurements_of, points, profile_indices
from trtlab.analysis.time.latency import latency_frame
from trtlab.analysis.time.scaling import (
    MOST_NAMED_DIMS,
    Dim,
    dims_of,
    find_dim,
    lines_along,
    moving_dims,
    shape_labels,
    sizes_label,
)
from trtlab.core.measurements import Measurement
from trtlab.core.noise import is_noisy
from trtlab.core.study_data import StudyData
from trtlab.views.colours import COLOURS, GREY
from trtlab.views.names import clip, clip_apart
from trtlab.views.numbers import MISSING, counted, number
from trtlab.views.plots.canvas import Canvas
from trtlab.views.plots.fonts import drawable

_MARKERS = "os^Dv<>Ph"
_DASHES = ("-", "--", "-.", ":")
_MOST_LINES = 16
#: An axis is logarithmic once its largest value is this many times its least.
_LOG_SPAN = 8

_Legend = list[tuple[Artist, str]]


class _Point(NamedTuple):
    value: float
    low: float
    high: float
    noisy: bool
    is_opt: bool


def plot_latency(
    data: StudyData, profile: int | None, dim: str | None, throughput: bool | str, ax: Axes | None
) -> Figure:
    measured = measurements_of(data, profile)
    every = dims_of(data, measured)
    wanted = None if dim is None else find_dim(every, dim)
    per = find_dim(every, throughput) if isinstance(throughput, str) else None
    canvas, title = Canvas(data, ax), "Throughput" if throughput else "Latency"
    found = {id(item): point for item in measured if (point := _point(data, item, bool(throughput), per))}
    items = [item for item in measured if id(item) in found]
    if not items:
        return canvas.nothing(title, f"No {title.lower()} was measured. trtlab.explore measures it.")

    unit = "Median latency (ms)" if data.environment.is_cpu else "Median GPU compute time (ms)"
    if throughput:
        unit = "Runs per second" if per is None else f"Runs per second × {clip(per.columns[0], 24)}"
    dims = moving_dims(data, items)
    along = _along(dims, items, wanted)
    if along is None:
        legend = _draw_rows(canvas, data, items, found, unit)
    else:
        legend = _draw_lines(canvas, data, along, dims, items, found, unit)
    if any(point.is_opt for point in found.values()):
        legend.append((Line2D([], [], **_ring(canvas.ink)), "opt shape"))
    if any(point.noisy for point in found.values()):
        legend.append(
            (Line2D([], [], ls="", marker="o", color=GREY, mfc="white"), "noisy: do not rely on it")
        )
    canvas.legend(legend, beside=along is not None)

    fixed = [dim for dim in dims_of(data, items) if len(set(map(dim.size, items))) == 1]
    profiles = sorted({item.profile for item in items})
    detail = [
        f"Profile {profiles[0]}" if len(profiles) == 1 else counted(len(profiles), "profile"),
        counted(len(items), "measurement"),
        clip(sizes_label(fixed, items[0]), 80),
        f"{len(measured) - len(items)} more without this figure" if len(items) < len(measured) else "",
    ]
    origin = latency_frame(data).attrs["origin"]["throughput_qps" if throughput else "median_ms"]
    has_spread = not throughput and any(item.compute_ms for item in items)
    spread = " Whiskers span the 10th to the 90th percentile of the runs." if has_spread else ""
    return canvas.finish(
        title, ", ".join(filter(None, detail)), f"{title} {origin}.{spread}{_caveats(items)}"
    )


def _point(data: StudyData, item: Measurement, throughput: bool, per: Dim | None) -> _Point | None:
    if throughput:
        factor = 1 if per is None else per.size(item)
        if item.throughput_qps is None or factor is None:
            return None
        low = value = high = item.throughput_qps * factor
    elif item.compute_ms:
        low, value, high = map(float, np.percentile(item.compute_ms, (10, 50, 90)))
    elif item.printed and item.printed.median_ms is not None:
        low = value = high = item.printed.median_ms
    else:
        return None
    noisy = bool(item.compute_ms) and is_noisy(item.compute_ms)
    return _Point(value, low, high, noisy, "opt" in points(data, item))


def _along(dims: Sequence[Dim], items: Sequence[Measurement], wanted: Dim | None) -> Dim | None:
    """The dim for the x axis, or None if lines would not make these shapes any clearer than a list."""
    choices = [dim for dim in dims if wanted is None or set(wanted.columns) & set(dim.columns)]
    if not choices or any(dim.size(item) is None for dim in dims for item in items):
        return None
    counts = [len(lines_along(dim, dims, items)) for dim in choices]
    is_grid = len(dims) == 1 or (len(dims) == 2 and 2 * min(counts) <= len(items))
    if min(counts) > _MOST_LINES or not (is_grid or wanted):
        return None
    return choices[counts.index(min(counts))]


def _draw_lines(
    canvas: Canvas,
    data: StudyData,
    along: Dim,
    dims: Sequence[Dim],
    items: Sequence[Measurement],
    found: dict[int, _Point],
    unit: str,
) -> _Legend:
    ax, others = canvas.ax, [dim for dim in dims if dim != along]
    lines = lines_along(along, dims, items)
    held = [sizes_label(others, line[0]) for line in lines]
    kinds = list(dict.fromkeys(held))
    several = len({item.profile for item in items}) > 1
    legend: _Legend = []
    for line, sizes in zip(lines, held, strict=True):
        profile = line[0].profile
        # Colour tells profiles apart, or with only one, the lines. A marker means one size throughout.
        kind = kinds.index(sizes) if others else profile_indices(data).index(profile)
        colour = _colour(data, profile) if several or not others else COLOURS[kind % len(COLOURS)]
        marker, dashes = _MARKERS[kind % len(_MARKERS)], _DASHES[kind % len(_DASHES)] if several else "-"
        xs, ys = [along.size(item) or 0 for item in line], [found[id(item)] for item in line]
        label = ", ".join(filter(None, [f"profile {profile}" if several or not others else "", sizes]))
        ax.plot(xs, [y.value for y in ys], color=colour, ls=dashes, lw=1.5, label=drawable(label))
        lows, highs = [y.low for y in ys], [y.high for y in ys]
        ax.vlines(xs, lows, highs, color=colour, lw=1)
        ax.plot(xs * 2, lows + highs, ls="", marker="_", ms=5, color=colour)
        for x, y in zip(xs, ys, strict=True):
            _mark(canvas, x, y.value, y, colour, marker)
        legend.append((Line2D([], [], color=colour, ls=dashes, marker=marker, ms=5), label))

    ticks = sorted({along.size(item) or 0 for item in items})
    positive = [size for size in ticks if size > 0]
    span = positive[-1] / positive[0] if positive else 1
    values_are_log = _value_axis(
        canvas, ax.yaxis, unit, list(found.values()), span >= _LOG_SPAN or bool(others)
    )
    # Log sizes under linear times make steady growth look explosive, so only a very wide range gets them.
    is_log = span >= (_LOG_SPAN if values_are_log else 200)
    if is_log and ticks[0] > 0:
        ax.set_xscale("log", base=2)
    elif is_log:
        ax.set_xscale("symlog", base=2, linthresh=positive[0], linscale=0.5)
    canvas.scale(ax.xaxis, clip(along.label, 70) + (", log scale" if is_log else ""))
    ax.set_xticks(_spaced(ax, ticks))
    ax.xaxis.set_minor_locator(NullLocator())
    return legend


def _draw_rows(
    canvas: Canvas, data: StudyData, items: Sequence[Measurement], found: dict[int, _Point], unit: str
) -> _Legend:
    profiles = sorted({item.profile for item in items})
    labels = shape_labels(data, items)
    if len(profiles) > 1 and len(dims_of(data, data.measurements)) > MOST_NAMED_DIMS:
        labels = [f"profile {item.profile}, {label}" for item, label in zip(items, labels, strict=True)]
    # Profiles share a shape's row. A shape that one profile holds twice gets two.
    rows: dict[tuple[str, int], dict[int, _Point]] = {}
    for item, label in zip(items, labels, strict=True):
        repeat = next(n for n in range(len(items)) if item.profile not in rows.get((label, n), {}))
        rows.setdefault((label, repeat), {})[item.profile] = found[id(item)]
    legend: _Legend = []
    canvas.rows(clip_apart([drawable(label) for label, _ in rows], canvas.label_width))
    for index, profile in enumerate(profiles):
        colour, marker = _colour(data, profile), _MARKERS[index % len(_MARKERS)]
        shift = (index - (len(profiles) - 1) / 2) * 0.5 / len(profiles)
        own = [row.get(profile) for row in rows.values()]
        for row, point in enumerate(own):
            if point is not None:
                canvas.ax.hlines(row + shift, point.low, point.high, color=colour, lw=1.2)
                _mark(canvas, point.value, row + shift, point, colour, marker)
        if len(profiles) <= 4:
            canvas.column(f"profile {profile}", [number(point.value) if point else MISSING for point in own])
        legend.append((Line2D([], [], color=colour, ls="", marker=marker, ms=5), f"profile {profile}"))
    canvas.ax.yaxis.grid(True, color=GREY, alpha=0.15, linewidth=0.6)
    _value_axis(canvas, canvas.ax.xaxis, unit, list(found.values()), may_be_log=True)
    return legend


def _value_axis(canvas: Canvas, axis: Axis, unit: str, found: Sequence[_Point], may_be_log: bool) -> bool:
    """Return whether the axis is logarithmic. If not it starts at 0, so small differences look small."""
    low, high = min(point.low for point in found), max(point.high for point in found)
    is_log = may_be_log and low > 0 and high >= _LOG_SPAN * low
    canvas.scale(axis, unit, high / low if is_log else None)
    limits = (low / 1.3, high * 1.3) if is_log else (0, high * 1.1 or 1)
    (canvas.ax.set_xlim if axis is canvas.ax.xaxis else canvas.ax.set_ylim)(limits)
    return is_log


def _spaced(ax: Axes, sizes: Sequence[int]) -> list[int]:
    """The sizes, from the largest down, whose labels do not run into each other."""
    places = ax.xaxis.get_transform().transform(np.array(sizes, dtype=float))
    gap = (places[-1] - places[0]) * (len(f"{sizes[-1]:,}") + 1) / 90
    kept, last = [], math.inf
    for size, place in zip(reversed(sizes), places[::-1], strict=True):
        if last - place >= gap:
            kept.append(size)
            last = place
    return kept[::-1]


def _mark(canvas: Canvas, x: float, y: float, point: _Point, colour: str, marker: str) -> None:
    face = "white" if point.noisy else colour
    canvas.ax.plot(x, y, ls="", marker=marker, ms=5.5, color=colour, mfc=face, mew=1.2, zorder=3)
    if point.is_opt:
        canvas.ax.plot(x, y, zorder=4, **_ring(canvas.ink))


def _ring(colour: str) -> dict[str, Any]:
    return {"ls": "", "marker": "o", "ms": 12, "mfc": "none", "mec": colour, "mew": 1.1}


def _colour(data: StudyData, profile: int) -> str:
    return COLOURS[profile_indices(data).index(profile) % len(COLOURS)]


def _caveats(items: Sequence[Measurement]) -> str:
    counts = {
        "CUDA graphs were on": sum(bool(item.method and item.method.cuda_graph) for item in items),
        "Another process was on the GPU": sum(bool(item.state.other_processes) for item in items),
        "The GPU was throttled": sum(bool(item.state.throttled) for item in items),
    }
    return "".join(f" {what} at {count} of {len(items)} shapes." for what, count in counts.items() if count)
