"""What both forms of the latency plot share: a measured point, its mark, and the axis of its values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib.axis import Axis
from matplotlib.lines import Line2D

from trtlab.analysis.selection import profile_indices
from trtlab.core.study.measurements import Measurement
from trtlab.core.study.study_data import StudyData
from trtlab.views.colours import COLOURS, GREY
from trtlab.views.plots.canvas import Canvas, Legend

MARKERS = "os^Dv<>Ph"
#: An axis is logarithmic once its largest value is this many times its least.
LOG_SPAN = 8
_LAUNCH_BOUND_STYLE: dict[str, Any] = {"ls": "", "marker": "s", "ms": 14, "color": "#D5D9DE", "mew": 0}


class ValueAxis(NamedTuple):
    """What the axis of latency or throughput is called, and the budget that it must reach."""

    label: str
    budget_ms: float | None = None


class Point(NamedTuple):
    """The median latency, or the throughput, at one shape."""

    measurement: Measurement
    value: float
    p99: float | None
    noisy: bool
    launch_bound: bool
    is_opt: bool

    @property
    def high(self) -> float:
        """Where its whisker ends."""
        if self.p99 is None:
            return self.value
        return self.p99


def draw_mark(canvas: Canvas, x: float, y: float, point: Point, colour: str, marker: str) -> None:
    """Mark a point: hollow if it is noisy, on a grey square if launch-bound, and ringed at an opt shape."""
    if point.launch_bound:
        canvas.ax.plot(x, y, zorder=1, **_LAUNCH_BOUND_STYLE)
    face = "white" if point.noisy else colour
    canvas.ax.plot(x, y, ls="", marker=marker, ms=5.5, color=colour, mfc=face, mew=1.2, zorder=3)
    if point.is_opt:
        canvas.ax.plot(x, y, zorder=4, **_ring_style(canvas.ink))


def marks_legend(canvas: Canvas, points: Sequence[Point]) -> Legend:
    """The entries that explain the special marks that are drawn."""
    legend: Legend = []
    if any(point.is_opt for point in points):
        legend.append((Line2D([], [], **_ring_style(canvas.ink)), "opt shape"))
    if any(point.launch_bound for point in points):
        legend.append((Line2D([], [], **_LAUNCH_BOUND_STYLE), "launch-bound"))
    if any(point.noisy for point in points):
        hollow = Line2D([], [], ls="", marker="o", color=GREY, mfc="white")
        legend.append((hollow, "noisy: do not rely on it"))
    return legend


def draw_budget(canvas: Canvas, axis: Axis, budget_ms: float) -> Legend:
    """Draw the budget across the plot, given the axis of latency, and return its entry in the legend."""
    style: dict[str, Any] = {"color": canvas.ink, "lw": 1.2, "label": "budget"}
    if axis is canvas.ax.xaxis:
        line = canvas.ax.axvline(budget_ms, **style)
    else:
        line = canvas.ax.axhline(budget_ms, **style)
    return [(line, f"budget, {budget_ms:g} ms")]


def _ring_style(colour: str) -> dict[str, Any]:
    return {"ls": "", "marker": "o", "ms": 12, "mfc": "none", "mec": colour, "mew": 1.1}


def profile_colour(data: StudyData, profile: int) -> str:
    """A profile's colour, which is the same whichever other profiles are drawn."""
    return COLOURS[profile_indices(data).index(profile) % len(COLOURS)]


def set_value_axis(
    canvas: Canvas, axis: Axis, values: ValueAxis, points: Sequence[Point], may_be_log: bool
) -> bool:
    """Scale the axis of latency or throughput, and return whether it is logarithmic.

    A linear one starts at 0, so that small differences look small.
    """
    low = min(point.value for point in points)
    high = max(point.high for point in points)
    if values.budget_ms is not None:
        low = min(low, values.budget_ms)
        high = max(high, values.budget_ms)
    is_log = may_be_log and low > 0 and high >= LOG_SPAN * low
    if is_log:
        canvas.scale(axis, values.label, log_span=high / low)
        limits = (low / 1.3, high * 1.3)
    else:
        canvas.scale(axis, values.label)
        limits = (0, high * 1.1 or 1)
    if axis is canvas.ax.xaxis:
        canvas.ax.set_xlim(limits)
    else:
        canvas.ax.set_ylim(limits)
    return is_log
