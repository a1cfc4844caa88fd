"""What the plots with a row per layer share."""

from __future__ import annotations

from collections.abc import Iterable

from trtlab.analysis.time.scaling import TimedLayer, timing_origin
from trtlab.core.settings import whole_number
from trtlab.core.study_data import StudyData
from trtlab.views.names import layer_labels
from trtlab.views.plots.canvas import Canvas
from trtlab.views.plots.fonts import drawable

NO_TIMES = "No per-layer times were measured here. trtlab.explore measures them, unless layer_timing is off."


def row_labels(canvas: Canvas, layers: Iterable[TimedLayer]) -> list[str]:
    named = [(item.order, item.layer.name, item.layer.onnx_nodes) for item in layers]
    return layer_labels(named, canvas.label_width, drawable)


def checked_top(top: int | None) -> int | None:
    return None if top is None else whole_number("top", top, 1, 10**9)


def origin_note(data: StudyData) -> str:
    return f"Layer times {timing_origin(data)}."


def opaque_note(layers: Iterable[TimedLayer]) -> str:
    if any(item.layer.is_opaque for item in layers):
        return " A ForeignNode is a whole fused subgraph; TensorRT 10 and later show its kernels."
    return ""
