"""One profile's layers as a laid-out graph, in the form that `createGraph` in assets/graph.js draws."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from trtlab.analysis.structure.graph import edges
from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.layers import Layer, Tensor
from trtlab.core.study_data import StudyData
from trtlab.core.suffixes import without_profile
from trtlab.views.colours import GREY, PRECISION_COLOURS
from trtlab.views.names import clip, layer_labels, printable
from trtlab.views.sections.graph_layout import in_reading_order, lay_out

_CELL, _ROW, _BOX_HEIGHT = 8, 80, 42
#: In cells.
_WIDTHS = {"layer": 32, "constant": 16, "unlinked": 24, "input": 22, "output": 22}
_NO_TENSORS = "No tensors are listed, so the layers are shown in execution order, left to right."
_OPAQUE = "A Myelin layer is a whole fused subgraph; TensorRT 10 and later show its kernels."


class _End(NamedTuple):
    """A tensor that enters or leaves the graph, and the layers that read or write it."""

    kind: str
    name: str
    role: str
    detail: str
    layers: list[int]


def graph_payload(data: StudyData, profile: int) -> dict[str, Any]:
    """The boxes as columns, and the edges as `[from, to]` or `[from, to, x of its lane]`.

    A layer's box has its order as its index, and the inputs and outputs follow. `kind`, `type`, `precision`,
    `reads` and `writes` are indices into `words`. `x` is a box's middle and `y` its top, in pixels.
    """
    layers = [layer for layer in data.layers if layer.profile == profile]
    inputs, outputs = _ends(layers, data.inputs, "input"), _ends(layers, data.outputs, "output")
    ends, count = inputs + outputs, len(layers)
    links = {(edge.writer, edge.reader) for edge in edges(layers)}
    for box, end in enumerate(ends, count):
        links.update((box, order) if end.kind == "input" else (order, box) for order in end.layers)
    linked = {box for link in links for box in link}
    kinds = [
        "constant" if layer.type == "Constant" else "unlinked" if links and order not in linked else "layer"
        for order, layer in enumerate(layers)
    ] + [end.kind for end in ends]

    # The layout takes boxes in execution order, in which the inputs come first.
    running = [*range(count, count + len(inputs)), *range(count), *range(count + len(inputs), len(kinds))]
    place = {box: index for index, box in enumerate(running)}
    widths = [_WIDTHS[kinds[box]] for box in running]
    if links:
        minor = [place[box] for box, kind in enumerate(kinds) if kind in ("constant", "output")]
        layout = lay_out(widths, [(place[start], place[end]) for start, end in sorted(links)], minor)
    else:
        layout = in_reading_order(widths, (len(inputs), count, len(outputs)), 3)
    lanes = {(running[start], running[end]): [x * _CELL] for (start, end), x in layout.lanes.items()}

    words: dict[str, int] = {"": 0}

    def indices(texts: Sequence[str | None]) -> list[int]:
        return [words.setdefault(printable(text or ""), len(words)) for text in texts]

    named = [(order, layer.name, layer.onnx_nodes) for order, layer in enumerate(layers)]
    boxes = {
        "x": [layout.centres[place[box]] * _CELL for box in range(len(kinds))],
        "y": [layout.rows[place[box]] * _ROW for box in range(len(kinds))],
        "kind": indices(kinds),
        "name": [printable(layer.name) for layer in layers] + [printable(end.name) for end in ends],
        "label": layer_labels(named, 40) + [clip(printable(end.name), 24) for end in ends],
        "type": indices([layer.type for layer in layers] + [end.role for end in ends]),
        "precision": indices([layer.precision for layer in layers]),
        "onnx": ["\n".join(map(printable, layer.onnx_nodes)) for layer in layers],
        "reads": [indices([_describe(tensor) for tensor in layer.inputs]) for layer in layers],
        "writes": [indices([_describe(tensor) for tensor in layer.outputs]) for layer in layers]
        + [indices([end.detail]) for end in ends],
    }
    precisions = sorted({layer.precision for layer in layers if layer.precision})
    notes = [_OPAQUE] if any(layer.is_opaque for layer in layers) else []
    return {
        "origin": printable(data.environment.label),
        "notes": [_NO_TENSORS] if layers and not links else notes,
        "layers": count,
        "boxes": boxes,
        "edges": [[*link, *lanes.get(link, ())] for link in sorted(links)],
        "words": list(words),
        "colours": {precision: PRECISION_COLOURS.get(precision, GREY) for precision in precisions},
        "widths": {kind: width * _CELL for kind, width in _WIDTHS.items()},
        "box_height": _BOX_HEIGHT,
        "row_height": _ROW,
    }


def _ends(layers: Sequence[Layer], specs: Sequence[TensorSpec], kind: str) -> list[_End]:
    """The engine's inputs or outputs. If the study names none: the tensors that lack a writer or a reader."""
    users: dict[str, list[int]] = {}
    views: dict[str, Tensor] = {}
    opposite: set[str] = set()
    for order, layer in enumerate(layers):
        near, far = (layer.inputs, layer.outputs) if kind == "input" else (layer.outputs, layer.inputs)
        opposite.update(without_profile(tensor.name) for tensor in far)
        for tensor in near:
            name = without_profile(tensor.name)
            users.setdefault(name, []).append(order)
            views.setdefault(name, tensor)
    if specs:
        details = [_describe(spec if spec.dims else views.get(spec.name, spec)) for spec in specs]
        return [
            _End(kind, spec.name, kind.capitalize(), detail, users.get(spec.name, []))
            for spec, detail in zip(specs, details, strict=True)
        ]
    role = "No layer writes it" if kind == "input" else "No layer reads it"
    loose = [name for name in users if name and name not in opposite]
    return [_End(kind, name, role, _describe(views[name]), users[name]) for name in loose]


def _describe(tensor: Tensor | TensorSpec) -> str:
    """Dims and type. An unnamed dynamic dim is a question mark, since -1 is hard to read among the others."""
    dims = "×".join("?" if dim in (None, -1) else str(dim) for dim in tensor.dims or ())
    return f"{dims} {tensor.dtype or ''}".strip()
