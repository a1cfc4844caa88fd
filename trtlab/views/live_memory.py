"""One shape's liveness as plain data, which the plot, the report and the browser each draw."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from trtlab.analysis.memory.liveness import Liveness
from trtlab.core.dtypes import sum_bytes
from trtlab.core.layers import Layer
from trtlab.core.study_data import StudyData
from trtlab.views.names import printable
from trtlab.views.numbers import counted, size

_MOST_TENSORS = 200
_ORIGIN = "Computed from the layers' order and their tensors' dims, types and formats."
_NO_TENSORS = "No tensors are listed. trtlab.explore lists them, as does --profilingVerbosity=detailed."


def live_memory(data: StudyData, layers: Sequence[Layer], live: Liveness) -> dict[str, Any]:
    """`curve` has the live activations' bytes at each layer, and is None if no size is known.

    Unless `is_exact`, it is a lower bound, and `top` is only the layer at which the most is known.
    """
    sizes = live.sizes_of(activations=True)
    if not any(sizes):
        why = _known(data, sizes) if sizes else "No tensor passes from one layer to another."
        return {
            "curve": None,
            "note": " ".join([why, *_limits(data, layers)]) if live.buffers else _NO_TENSORS,
        }
    top = live.known_bytes.index(max(live.known_bytes))
    alive = [
        (buffer, count)
        for buffer, count in zip(live.buffers, live.sizes, strict=True)
        if buffer.span[0] <= top <= buffer.span[1]
    ]
    alive.sort(key=lambda pair: -(pair[1] or 0))
    return {
        "curve": live.known_bytes,
        "is_exact": live.known_share == 1,
        "top": top,
        "io_bytes": live.io_bytes,
        "alive": len(alive),
        "tensors": [
            {"name": printable(buffer.names[0]), "role": buffer.role, "size_bytes": count,
             "made_by": buffer.made_by, "last_read_by": buffer.last_read_by}
            for buffer, count in alive[:_MOST_TENSORS]
        ],
        "saving": _saving(sum_bytes(*sizes), live.known_bytes[top]),
        "note": " ".join([_ORIGIN, _known(data, sizes), *_limits(data, layers)]),
    }  # fmt: skip


def _saving(everything: int | None, peak: int) -> str:
    if not everything:
        return ""
    saved = everything - peak
    return (
        f"Keeping every activation would take {size(everything)}, so freeing each after its last reader "
        f"saves {size(saved)} ({100 * saved // everything}%)."
    )


def _known(data: StudyData, sizes: Sequence[int | None]) -> str:
    """The share of the sizes that is known, rounded down, and how to get the rest."""
    known = len(sizes) - sizes.count(None)
    share = f"Sizes are known for {known:,} of {counted(len(sizes), 'activation')}"
    share += f" ({100 * known // len(sizes)}%)."
    if known == len(sizes):
        return share
    if data.environment.is_cpu:
        return f"{share} The CPU backend does not find the rest."
    return (
        f"{share} A second build finds dynamic dims: explore the ONNX model with concrete_dims=True "
        '(--concrete-dims), or press "Find tensor dims" in the lab that built it.'
    )


def _limits(data: StudyData, layers: Sequence[Layer]) -> list[str]:
    if data.environment.is_cpu:
        return ["This is ONNX Runtime's graph, and says little of a TensorRT engine's memory."]
    if any(layer.is_opaque for layer in layers):
        return ["Tensors inside a Myelin layer are hidden, and not counted; TensorRT 10 and later show them."]
    return []
