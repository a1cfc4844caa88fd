"""Memory at each shape, as stacked bars."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trtlab.analysis.memory.frames import memory_frame
from trtlab.analysis.selection import measurements_of
from trtlab.analysis.time.scaling import shape_labels
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData
from trtlab.views.colours import BLUE, GREEN, ORANGE
from trtlab.views.names import clip_apart
from trtlab.views.numbers import counted, size
from trtlab.views.plots.canvas import HATCHED, Canvas
from trtlab.views.plots.fonts import drawable

_PARTS: dict[str, tuple[str, dict[str, Any]]] = {
    "weights_bytes": ("Weights", {"color": BLUE}),
    "io_bytes": ("I/O", {"color": GREEN}),
    "activation_bytes": ("Activations", {"color": ORANGE}),
    "reserved": ("Reserved", HATCHED),
}


def plot_memory(data: StudyData, profile: int | None, ax: Axes | None) -> Figure:
    items, frame = measurements_of(data, profile), memory_frame(data)
    origins, canvas = frame.attrs["origin"], Canvas(data, ax)
    frame = frame if profile is None else frame[frame["profile"] == profile]
    # The part of the context's reservation that this shape leaves unused, or all of it if the use is unknown.
    unused = frame["context_activation_bytes"] - frame["activation_bytes"].fillna(0)
    parts = frame.assign(reserved=unused.clip(lower=0))[list(_PARTS)].dropna(axis="columns", how="all")
    if parts.empty:
        return canvas.nothing(
            "Memory", "No memory figures were captured. trtlab.explore records them by shape."
        )

    unit = canvas.bytes_scale(canvas.ax.xaxis, int(parts.sum(axis="columns").max()))
    ends = [0.0] * len(items)
    legend: list[tuple[Artist, str]] = []
    for column in parts.columns:
        label, style = _PARTS[column]
        known = {row: count / unit for row, count in enumerate(parts[column]) if not pd.isna(count)}
        starts = [ends[row] for row in known]
        bars = canvas.ax.barh(list(known), list(known.values()), 0.72, left=starts, label=label, **style)
        legend.append((bars[0], label))
        ends = [end + known.get(row, 0) for row, end in enumerate(ends)]
    shape_rows(canvas, data, items)
    canvas.ax.set_xlim(0, max(ends) * 1.02 or 1)
    canvas.legend(legend)
    for heading, column in (
        ("I/O", "io_bytes"),
        ("activations", "activation_bytes"),
        ("needed", "total_bytes"),
    ):
        if frame[column].notna().any():
            canvas.column(heading, [size(None if pd.isna(count) else count) for count in frame[column]])

    detail = [profiles_named(items)]
    if data.memory.weights_bytes is not None:
        detail.append(f"weights take {size(data.memory.weights_bytes)}")
    if data.memory.context_bytes is not None:
        detail.append(f"a default context reserves {size(data.memory.context_bytes)} for activations")
    return canvas.finish("Memory", "; ".join(detail), " ".join(_notes(data, parts, origins)))


def shape_rows(canvas: Canvas, data: StudyData, items: Sequence[Measurement]) -> None:
    labels = shape_labels(data, items)
    if len({item.profile for item in items}) > 1:
        labels = [f"profile {item.profile}, {label}" for item, label in zip(items, labels, strict=True)]
    canvas.rows(clip_apart([drawable(label) for label in labels], canvas.label_width))


def profiles_named(items: Sequence[Measurement]) -> str:
    count = len({item.profile for item in items})
    return f"Profile {items[0].profile}" if count == 1 else counted(count, "profile")


def _notes(data: StudyData, parts: pd.DataFrame, origins: dict[str, str]) -> list[str]:
    notes = []
    for column, (label, _) in list(_PARTS.items())[:3]:
        if column not in parts:
            notes.append(f"{label}{' by shape' if 'reserved' in parts else ''}: not known, so not drawn.")
        else:
            gaps = ", and not known at some shapes" if parts[column].isna().any() else ""
            notes.append(f"{label}: {origins.get(column, 'origin not recorded')}{gaps}.")
    if "activation_bytes" in parts and "reserved" in parts:
        notes.append(
            "Reserved: held by a default context but unused at this shape, and not counted as needed."
        )
    elif "reserved" in parts:
        notes.append("Reserved: activation memory that a default context holds, as reported by TensorRT.")
    if not data.environment.is_cpu:
        notes.append("The CUDA context's own memory comes on top.")
    return notes
