"""Memory at each shape, as stacked bars."""

from __future__ import annotations

from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trtlab.analysis.memory import memory_frame
from trtlab.analysis.scaling import shape_labels
from trtlab.analysis.selection import measurements_of
from trtlab.core.study_data import StudyData
from trtlab.views.canvas import BLUE, GREEN, ORANGE, Canvas
from trtlab.views.fonts import drawable
from trtlab.views.names import clip_apart
from trtlab.views.numbers import counted, size

_PARTS: dict[str, tuple[str, dict[str, Any]]] = {
    "weights_bytes": ("Weights", {"color": BLUE}),
    "io_bytes": ("I/O", {"color": GREEN}),
    "activation_bytes": ("Activations", {"color": ORANGE}),
    "reserved": ("Reserved", {"facecolor": "#FBEED0", "edgecolor": ORANGE, "hatch": "////", "linewidth": 0}),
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

    power = min(max(int(parts.sum(axis="columns").max()).bit_length() - 2, 0) // 10, 3)
    ends = [0.0] * len(items)
    legend: list[tuple[Artist, str]] = []
    for column in parts.columns:
        label, style = _PARTS[column]
        known = {row: count / 1024**power for row, count in enumerate(parts[column]) if not pd.isna(count)}
        starts = [ends[row] for row in known]
        bars = canvas.ax.barh(list(known), list(known.values()), 0.72, left=starts, label=label, **style)
        legend.append((bars[0], label))
        ends = [end + known.get(row, 0) for row, end in enumerate(ends)]
    labels, profiles = shape_labels(data, items), {item.profile for item in items}
    if len(profiles) > 1:
        labels = [f"profile {item.profile}, {label}" for item, label in zip(items, labels, strict=True)]
    canvas.rows(clip_apart([drawable(label) for label in labels], canvas.label_width))
    canvas.scale(canvas.ax.xaxis, f"Memory ({('bytes', 'KiB', 'MiB', 'GiB')[power]})")
    canvas.ax.set_xlim(0, max(ends) * 1.02 or 1)
    canvas.legend(legend)
    for heading, column in (
        ("I/O", "io_bytes"),
        ("activations", "activation_bytes"),
        ("needed", "total_bytes"),
    ):
        if frame[column].notna().any():
            canvas.column(heading, [size(None if pd.isna(count) else count) for count in frame[column]])

    detail = [f"Profile {items[0].profile}" if len(profiles) == 1 else counted(len(profiles), "profile")]
    if data.memory.weights_bytes is not None:
        detail.append(f"weights take {size(data.memory.weights_bytes)}")
    if data.memory.context_bytes is not None:
        detail.append(f"a default context reserves {size(data.memory.context_bytes)} for activations")
    return canvas.finish("Memory", "; ".join(detail), " ".join(_notes(data, parts, origins)))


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
