"""The list beside a roofline that names its numbered points, which often lie too close to hold names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from trtlab.analysis.ranking import RepeatedStep, step_name
from trtlab.views.names import clip_start, layer_labels
from trtlab.views.numbers import whole_percent
from trtlab.views.plots.canvas import Canvas
from trtlab.views.plots.fonts import drawable

_MOST_ENTRIES = 40
_NAME_WIDTH = 38
#: In points of 1/72 inch.
_ENTRY_HEIGHT = 28


def write_key(canvas: Canvas, groups_and_shares: Sequence[tuple[RepeatedStep, float]]) -> int:
    """List as many as there is room for, from 1 on, and return that count. Our own figure grows for them."""
    entries = groups_and_shares[:_MOST_ENTRIES]
    if canvas.is_own:
        canvas.height = max(canvas.height, 1.1 + len(entries) * _ENTRY_HEIGHT / 72)
    else:
        axes_height = 72 * canvas.ax.bbox.height / canvas.figure.dpi
        entries = entries[: max(int(0.8 * axes_height / _ENTRY_HEIGHT), 1)]

    place: dict[str, Any] = {"xy": (1, 1), "xycoords": "axes fraction", "textcoords": "offset points"}
    for index, (group, share) in enumerate(entries):
        top = -index * _ENTRY_HEIGHT
        number_style = canvas.text_style(8, fontweight="bold", ha="right", va="top", **place)
        canvas.ax.annotate(str(index + 1), xytext=(22, top), **number_style)
        text = f"{_name(group)}\n{_figures(group, share)}"
        canvas.ax.annotate(text, xytext=(28, top), **canvas.text_style(8, va="top", **place))
    return len(entries)


def _name(group: RepeatedStep) -> str:
    """The group's module, or with none its first layer, and how often it repeats."""
    step = group.first
    if group.place:
        name = clip_start(drawable(group.place), _NAME_WIDTH)
    else:
        layer = (step.layer_order, step_name(step), step.onnx_nodes)
        (name,) = layer_labels([layer], _NAME_WIDTH, drawable)
    if group.repeats > 1:
        name += f" ×{group.repeats:,}"
    return name


def _figures(group: RepeatedStep, share: float) -> str:
    figures = f"{group.first.kind}: {whole_percent(share)} of time"
    if group.totals.bound in ("compute", "memory"):
        figures += f", {whole_percent(group.totals.efficiency)} of peak"
    return figures
