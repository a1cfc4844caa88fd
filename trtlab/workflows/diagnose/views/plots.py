"""`diagnosis.plot`: each tensor's range and error, in the order of the graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator, StrMethodFormatter

from trtlab.core.environment import Environment
from trtlab.core.study.study_data import StudyData
from trtlab.views.colours import BLUE, GREEN, GREY, ORANGE, RED
from trtlab.views.names import clip, clip_start
from trtlab.views.plots.canvas import Canvas, Legend
from trtlab.views.plots.fonts import drawable
from trtlab.workflows.diagnose.diagnosis_data import DiagnosisData
from trtlab.workflows.diagnose.views.scales import (
    LogScale,
    error_scale,
    plotted_range,
    range_note,
    range_scale,
)
from trtlab.workflows.diagnose.views.tables import CauseEntry, cause_entries, mended_note, tensors_of
from trtlab.workflows.diagnose.views.words import NONFINITE

_MOST_MARKED = 9
_MOST_NAMED = 3
_PANEL_HEIGHT = 2.9
#: How far the axes reach beyond a scale's ends, as a share of its span. NaNs are drawn up there.
_HEADROOM = 0.14


class DiagnosisPlots:
    """Each method draws on `ax`, or on a new figure that pyplot does not know of, and returns the figure."""

    def __init__(self, data: DiagnosisData) -> None:
        self._data = data

    def __call__(self) -> Figure:
        """The ranges above the errors."""
        return self._plot("Range and predicted error of each tensor", [_draw_ranges, _draw_errors], None)

    def ranges(self, *, ax: Axes | None = None) -> Figure:
        """Each tensor's largest magnitude and RMS in FP32, against the precision's limits."""
        return self._plot("Range of each tensor", [_draw_ranges], ax)

    def errors(self, *, ax: Axes | None = None) -> Figure:
        """Each tensor's predicted error against FP32, plain and mended."""
        return self._plot("Predicted error of each tensor", [_draw_errors], ax)

    def _plot(
        self, title: str, panels: Sequence[Callable[[Canvas, DiagnosisData], None]], ax: Axes | None
    ) -> Figure:
        data = self._data
        canvas = Canvas(StudyData(data.name, environment=data.cpu or Environment("cpu")), ax)
        if not tensors_of(data):
            return canvas.finish_empty(title, "No tensor was looked at. The summary says why.")
        canvas.height = _PANEL_HEIGHT
        canvases = [canvas] + [canvas.add_panel(_PANEL_HEIGHT) for _ in panels[1:]]
        marked = [cause for cause in cause_entries(data) if cause.tensor is not None][:_MOST_MARKED]
        for panel, draw in zip(canvases, panels, strict=True):
            draw(panel, data)
            _mark_causes(panel, marked, len(tensors_of(data)))
        canvases[-1].ax.set_xlabel("Tensors, in the order of the graph", **canvas.text_style(9))

        precision = data.precision.upper()
        origin = f"Ranges are measured in FP32. Errors are predicted by rounding as {precision} would."
        if data.is_generated:
            origin += " The data is generated."
        if _draw_errors in panels and mended_note(data):
            origin += f" {mended_note(data)}"
        if _draw_ranges in panels:
            origin += f" {range_note(data)}"
        return canvas.finish(title, _causes_caption(data, marked), origin.strip())


def _draw_ranges(canvas: Canvas, data: DiagnosisData) -> None:
    tensors = tensors_of(data)
    scale = range_scale(data)
    _draw_axes(canvas, scale, "Magnitude in FP32", len(tensors))
    ranges = [plotted_range(tensor) for tensor in tensors]
    rms = _draw_dots(canvas, scale, [value for _, value in ranges], GREY)
    largest = _draw_dots(canvas, scale, [value for value, _ in ranges], BLUE)
    canvas.legend([(largest, "largest"), (rms, "RMS"), *_draw_limits(canvas, scale)], wide=True)


def _draw_errors(canvas: Canvas, data: DiagnosisData) -> None:
    tensors = tensors_of(data)
    scale = error_scale(data)
    _draw_axes(canvas, scale, "Relative error", len(tensors))
    # What is left of a tensor with NaNs may be near FP32, and its error would then pass for a small one.
    errors = [None if tensor.nonfinite else tensor.rel_error for tensor in tensors]
    legend: Legend = [(_draw_dots(canvas, scale, errors, ORANGE), f"plain {data.precision.upper()}")]
    broken = [index for index, tensor in enumerate(tensors) if tensor.nonfinite]
    if broken:
        height = scale.high * (scale.high / scale.low) ** (_HEADROOM * 0.75)
        (crosses,) = canvas.ax.plot(broken, [height] * len(broken), "x", color=RED, markersize=4)
        canvas.ax.set_yticks(*zip(*scale.ticks, (height, NONFINITE), strict=True))
        legend.append((crosses, f"plain, {NONFINITE}"))
    mended = [tensor.mended_rel_error for tensor in tensors]
    if any(error is not None for error in mended):
        legend.append((_draw_dots(canvas, scale, mended, GREEN, shrink=0.65), "mended"))
    canvas.legend(legend + _draw_limits(canvas, scale), wide=True)


def _draw_axes(canvas: Canvas, scale: LogScale, label: str, count: int) -> None:
    ax = canvas.ax
    canvas.scale(ax.yaxis, label, scale.high / scale.low)
    ax.set_yticks(*zip(*scale.ticks, strict=True))
    ax.yaxis.set_minor_locator(NullLocator())
    margin = (scale.high / scale.low) ** _HEADROOM
    ax.set_ylim(scale.low / margin**0.3, scale.high * margin)
    ax.set_xlim(-0.5 - count * 0.01, count * 1.01 - 0.5)
    ax.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def _draw_dots(
    canvas: Canvas, scale: LogScale, values: Sequence[float | None], colour: str, shrink: float = 1.0
) -> Line2D:
    """Dots and no line, since neighbours in the order need not feed each other."""
    heights = np.clip(np.array(values, dtype=float), scale.low, scale.high)
    size = float(np.interp(len(values), [50, 500, 3000], [6, 3.5, 2.2])) * shrink
    (dots,) = canvas.ax.plot(heights, "o", color=colour, markersize=size, markeredgewidth=0)
    return dots


def _draw_limits(canvas: Canvas, scale: LogScale) -> Legend:
    legend: Legend = []
    for (value, label), dashes in zip(scale.limits, ("--", ":"), strict=False):
        legend.append((canvas.ax.axhline(value, color=canvas.ink, linestyle=dashes, linewidth=0.9), label))
    return legend


def _mark_causes(canvas: Canvas, causes: Sequence[CauseEntry], count: int) -> None:
    """A line at each cause, with its number. The numbers of near causes are stacked."""
    places: list[int] = []
    for cause in causes:
        assert cause.tensor is not None
        row = sum(abs(cause.tensor - other) < count * 0.025 for other in places)
        places.append(cause.tensor)
        canvas.ax.axvline(cause.tensor, color=RED, linewidth=0.8, alpha=0.6, zorder=1)
        canvas.ax.annotate(
            str(cause.number),
            (cause.tensor, 0),
            xycoords=("data", "axes fraction"),
            xytext=(0, 18 + 14 * row),
            textcoords="offset points",
            bbox={"boxstyle": "circle,pad=0.2", "facecolor": RED, "linewidth": 0},
            **canvas.text_style(8, color="white", fontweight="bold", ha="center", va="center"),
        )


def _causes_caption(data: DiagnosisData, marked: Sequence[CauseEntry]) -> str:
    if not data.causes:
        return "No cause of error was found."
    named = []
    for cause in marked[:_MOST_NAMED]:
        node = clip_start(drawable(data.causes[cause.number - 1].node), 48)
        named.append(f"({cause.number}) {clip(cause.kind, 30)} at {node}")
    if not named:
        return "No cause lies at one of these tensors."
    if len(data.causes) > len(named):
        named.append(f"and {len(data.causes) - len(named):,} more")
    return f"Causes: {'; '.join(named)}."
