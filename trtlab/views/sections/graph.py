"""One profile's layers as a laid-out graph, in the form that `createGraph` draws in the browser."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from trtlab.analysis.structure.graph import edges
from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.layers import Layer, Tensor
from trtlab.core.study_data import StudyData
from trtlab.core.suffixes import without_profile
from trtlab.views.colours import GREY, PRECISION_COLOURS
from trtlab.views.names import clip, layer_labels, printable
from trtlab.views.sections.graph_layout import Layout, Link, in_reading_order, lay_out

# In pixels.
_CELL_WIDTH = 8
_ROW_HEIGHT = 80
_BOX_HEIGHT = 42
#: The width of each kind of box, in cells.
_BOX_WIDTHS = {"layer": 32, "constant": 16, "unlinked": 24, "input": 22, "output": 22}
#: A graph with no edges has this many boxes in a row.
_READING_COLUMNS = 3
_NO_TENSORS = "No tensors are listed, so the layers are shown in execution order, left to right."
_MYELIN = "A Myelin layer is a whole fused subgraph; TensorRT 10 and later show its kernels."


class _IOTensor(NamedTuple):
    """A tensor that enters or leaves the graph."""

    name: str
    #: What its box says in place of a layer's type.
    role: str
    dims_and_type: str
    #: The orders of the layers that read an input, or write an output.
    layers: list[int]


class _TensorUses:
    """Which layers have each tensor on one side: among their inputs, or among their outputs."""

    def __init__(self, tensors_by_layer: Iterable[Sequence[Tensor]]) -> None:
        #: The layers' orders, by the tensor's name.
        self.layers: dict[str, list[int]] = {}
        #: Each tensor as the first of those layers lists it.
        self.tensors: dict[str, Tensor] = {}
        for order, tensors in enumerate(tensors_by_layer):
            for tensor in tensors:
                name = without_profile(tensor.name)
                self.layers.setdefault(name, []).append(order)
                self.tensors.setdefault(name, tensor)


class _Words:
    """Numbers each different text, so that the payload holds a repeated one only once."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {"": 0}

    def indices(self, texts: Iterable[str | None]) -> list[int]:
        numbers = self.numbers
        return [numbers.setdefault(printable(text or ""), len(numbers)) for text in texts]


def graph_payload(data: StudyData, profile: int) -> dict[str, Any]:
    """The boxes as columns, and the edges as `[from, to]` or `[from, to, x of its lane]`.

    A layer's box has its order as its index, and the inputs and outputs follow. `kind`, `type`, `precision`,
    `reads` and `writes` are indices into `words`. `x` is a box's middle and `y` its top, in pixels.
    """
    layers = [layer for layer in data.layers if layer.profile == profile]
    inputs, outputs = _io_tensors(data, layers)
    links = _links(layers, inputs, outputs)
    kinds = _layer_kinds(layers, links) + ["input"] * len(inputs) + ["output"] * len(outputs)
    layout = _place_boxes(kinds, links, len(layers), len(inputs))

    words = _Words()
    boxes = {
        "x": [centre * _CELL_WIDTH for centre in layout.centres],
        "y": [row * _ROW_HEIGHT for row in layout.rows],
        "kind": words.indices(kinds),
        **_box_texts(layers, inputs + outputs, words),
    }
    precisions = sorted({layer.precision for layer in layers if layer.precision})
    return {
        "origin": printable(data.environment.label),
        "notes": _notes(layers, links),
        "layers": len(layers),
        "boxes": boxes,
        "edges": _edge_rows(links, layout),
        "words": list(words.numbers),
        "colours": {precision: PRECISION_COLOURS.get(precision, GREY) for precision in precisions},
        "widths": {kind: width * _CELL_WIDTH for kind, width in _BOX_WIDTHS.items()},
        "box_height": _BOX_HEIGHT,
        "row_height": _ROW_HEIGHT,
    }


def _io_tensors(data: StudyData, layers: Sequence[Layer]) -> tuple[list[_IOTensor], list[_IOTensor]]:
    """The engine's inputs and outputs, or if the study names none, the tensors with no writer or reader."""
    read = _TensorUses(layer.inputs for layer in layers)
    written = _TensorUses(layer.outputs for layer in layers)
    if data.inputs:
        inputs = [_declared_tensor(spec, "Input", read) for spec in data.inputs]
    else:
        inputs = _loose_tensors(read, written, "No layer writes it")
    if data.outputs:
        outputs = [_declared_tensor(spec, "Output", written) for spec in data.outputs]
    else:
        outputs = _loose_tensors(written, read, "No layer reads it")
    return inputs, outputs


def _declared_tensor(spec: TensorSpec, role: str, uses: _TensorUses) -> _IOTensor:
    described: Tensor | TensorSpec = spec
    if not spec.dims:
        described = uses.tensors.get(spec.name, spec)
    return _IOTensor(spec.name, role, _dims_and_type(described), uses.layers.get(spec.name, []))


def _loose_tensors(uses: _TensorUses, other_side: _TensorUses, role: str) -> list[_IOTensor]:
    """The named tensors that are in `uses` and not on the other side of any layer."""
    loose = []
    for name, tensor in uses.tensors.items():
        if name and name not in other_side.tensors:
            loose.append(_IOTensor(name, role, _dims_and_type(tensor), uses.layers[name]))
    return loose


def _links(layers: Sequence[Layer], inputs: Sequence[_IOTensor], outputs: Sequence[_IOTensor]) -> list[Link]:
    """Each pair of boxes that a tensor joins, as the writer's index and the reader's, in sorted order."""
    links = {(edge.writer, edge.reader) for edge in edges(layers)}
    for box, tensor in enumerate(inputs, start=len(layers)):
        links.update((box, reader) for reader in tensor.layers)
    for box, tensor in enumerate(outputs, start=len(layers) + len(inputs)):
        links.update((writer, box) for writer in tensor.layers)
    return sorted(links)


def _layer_kinds(layers: Sequence[Layer], links: Sequence[Link]) -> list[str]:
    """The kind of each layer's box."""
    linked = {box for link in links for box in link}
    kinds = []
    for order, layer in enumerate(layers):
        if layer.type == "Constant":
            kinds.append("constant")
        elif links and order not in linked:
            kinds.append("unlinked")
        else:
            kinds.append("layer")
    return kinds


def _place_boxes(kinds: Sequence[str], links: Sequence[Link], layer_count: int, input_count: int) -> Layout:
    """Lay the boxes out. The layout takes them in execution order, so the inputs move first and then back."""
    first_output = layer_count + input_count
    box_at = [*range(layer_count, first_output), *range(layer_count), *range(first_output, len(kinds))]
    position_of = {box: position for position, box in enumerate(box_at)}
    widths = [_BOX_WIDTHS[kinds[box]] for box in box_at]
    if links:
        minor = [position_of[box] for box, kind in enumerate(kinds) if kind in ("constant", "output")]
        layout = lay_out(widths, [(position_of[start], position_of[end]) for start, end in links], minor)
    else:
        group_sizes = (input_count, layer_count, len(kinds) - first_output)
        layout = in_reading_order(widths, group_sizes, _READING_COLUMNS)

    positions = [position_of[box] for box in range(len(kinds))]
    return Layout(
        rows=[layout.rows[position] for position in positions],
        centres=[layout.centres[position] for position in positions],
        lanes={(box_at[start], box_at[end]): lane for (start, end), lane in layout.lanes.items()},
    )


def _box_texts(layers: Sequence[Layer], io: Sequence[_IOTensor], words: _Words) -> dict[str, list[Any]]:
    """The columns of text. Those that only layers have end before the inputs' and outputs' boxes."""
    io_names = [printable(tensor.name) for tensor in io]
    named_layers = [(order, layer.name, layer.onnx_nodes) for order, layer in enumerate(layers)]
    types = words.indices([layer.type for layer in layers] + [tensor.role for tensor in io])
    precisions = words.indices(layer.precision for layer in layers)
    reads = [words.indices(map(_dims_and_type, layer.inputs)) for layer in layers]
    writes = [words.indices(map(_dims_and_type, layer.outputs)) for layer in layers]
    writes += [words.indices([tensor.dims_and_type]) for tensor in io]
    return {
        "name": [printable(layer.name) for layer in layers] + io_names,
        "label": layer_labels(named_layers, 40) + [clip(name, 24) for name in io_names],
        "type": types,
        "precision": precisions,
        "onnx": ["\n".join(map(printable, layer.onnx_nodes)) for layer in layers],
        "reads": reads,
        "writes": writes,
    }


def _edge_rows(links: Sequence[Link], layout: Layout) -> list[list[int]]:
    rows = []
    for link in links:
        row = list(link)
        if link in layout.lanes:
            row.append(layout.lanes[link] * _CELL_WIDTH)
        rows.append(row)
    return rows


def _notes(layers: Sequence[Layer], links: Sequence[Link]) -> list[str]:
    if layers and not links:
        return [_NO_TENSORS]
    if any(layer.is_opaque for layer in layers):
        return [_MYELIN]
    return []


def _dims_and_type(tensor: Tensor | TensorSpec) -> str:
    """An unnamed dynamic dim is a question mark, since -1 is hard to read among the others."""
    dims = ["?" if dim in (None, -1) else str(dim) for dim in tensor.dims or ()]
    return f"{'×'.join(dims)} {tensor.dtype or ''}".strip()
