"""What the plots with a row per layer share."""

from __future__ import annotations

from collections.abc import Iterable

from trtlab.analysis.time.scaling import TimedLayer, timing_origin
from trtlab.core.options.checks import whole_number
from trtlab.core.study_data import StudyData
from trtlab.views.names import layer_labels
from trtlab.views.plots.canvas import Canvas
from trtlab.views.plots.fonts import drawable

NO_TIMES = "No per-layer times were measured here. trtlab.explore measures them, unless layer_timing is off."


def label_layer_rows(canvas: Canvas, layers: Iterable[TimedLayer]) -> None:
    """Name a row for each layer."""
    named = [(timed.order, timed.layer.name, timed.layer.onnx_nodes) for timed in layers]
    canvas.rows(layer_labels(named, canvas.label_width, drawable))


def checked_top(top: int | None) -> int | None:
    """Check a plot's `top`: how many layers to show, or None for all."""
    if top is None:
        return None
    return whole_number("top", top, 1, 10**9)


def origin_note(data: StudyData) -> str:
    """A sentence on how the layers' times are known."""
    return f"Layer times {timing_origin(data)}."


def foreign_node_notes(layers: Iterable[TimedLayer]) -> list[str]:
    """A sentence on Myelin's ForeignNode layers, if there is one among these."""
    if any(timed.layer.is_opaque for timed in layers):
        return ["A ForeignNode is a whole fused subgraph; TensorRT 10 and later show its kernels."]
    return []
