"""A model's inputs and outputs, and what the graph tells of the values that an input may hold."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

import onnx

from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.dtypes import canonical
from trtlab.core.errors import InputError
from trtlab.network.graph import all_graphs, all_nodes

#: The operands, by operator, whose values decide the result's shape.
SHAPE_OPERANDS: dict[str, tuple[int, ...]] = {
    "Reshape": (1,), "Expand": (1,), "Tile": (1,), "ConstantOfShape": (0,), "Slice": (1, 2, 3, 4),
    "Resize": (3,), "Range": (0, 1, 2), "TopK": (1,), "Pad": (1,), "Split": (1,), "OneHot": (1,),
    "Squeeze": (1,), "Unsqueeze": (1,), "CenterCropPad": (1,), "AffineGrid": (1,),
}  # fmt: skip
#: The same for operators whose results are as long as what they find.
_SIZED_BY_DATA = {"NonZero": (0,), "Unique": (0,), "Compress": (1,), "NonMaxSuppression": (0, 1)}
#: Operators that pass on their first input's values unchanged.
_KEEP_VALUES = frozenset(
    {"Cast", "Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Expand", "Tile"}
)
#: What exporters write for a dynamic dim that has no name.
_NO_NAME = frozenset({"", "?", "-1", "*", "None"})


def model_inputs(model: onnx.ModelProto) -> tuple[TensorSpec, ...]:
    """The inputs that must be fed. Old exporters list the weights as inputs too."""
    weights = {tensor.name for tensor in model.graph.initializer}
    deciding = shape_deciding(model.graph, SHAPE_OPERANDS)
    limits = _index_limits(model.graph)
    specs = []
    for value in model.graph.input:
        if value.name in weights:
            continue
        if not value.type.HasField("tensor_type"):
            raise InputError(f'The input "{value.name}" is not a tensor, and TensorRT takes only tensors.')
        if not value.type.tensor_type.HasField("shape"):
            raise InputError(
                f'The input "{value.name}" has no rank, and TensorRT needs one. Export the model with a '
                "shape for it; its dims may be dynamic."
            )
        spec = value_spec(value)
        is_shape_tensor = (
            value.name in deciding
            and spec.dtype in ("INT32", "INT64")
            and len(spec.dims) <= 1
            and all(isinstance(dim, int) for dim in spec.dims)
        )
        specs.append(TensorSpec(spec.name, spec.dtype, spec.dims, is_shape_tensor, limits.get(spec.name)))
    return tuple(specs)


def sizing_inputs(model: onnx.ModelProto, inputs: tuple[TensorSpec, ...]) -> list[str]:
    """The inputs whose data, and not only whose dims, decide some tensor's size. Shape tensors aside."""
    deciding = shape_deciding(model.graph, SHAPE_OPERANDS | _SIZED_BY_DATA)
    return [spec.name for spec in inputs if spec.name in deciding and not spec.is_shape_tensor]


def model_outputs(model: onnx.ModelProto) -> tuple[TensorSpec, ...]:
    return tuple(map(value_spec, model.graph.output))


def value_spec(value: onnx.ValueInfoProto) -> TensorSpec:
    tensor = value.type.tensor_type
    return TensorSpec(value.name, element_type(tensor.elem_type), tuple(map(_dim, tensor.shape.dim)))


def element_type(code: int) -> str | None:
    """Our name for one of ONNX's element types."""
    if code == onnx.TensorProto.UNDEFINED or code not in onnx.TensorProto.DataType.values():
        return None
    name = onnx.TensorProto.DataType.Name(code)
    return canonical(name) or name


def _dim(dim: onnx.TensorShapeProto.Dimension) -> int | str | None:
    if dim.HasField("dim_value") and dim.dim_value >= 0:
        return dim.dim_value
    return None if dim.dim_param in _NO_NAME else dim.dim_param


def shape_deciding(graph: onnx.GraphProto, operands: Mapping[str, tuple[int, ...]]) -> set[str]:
    """The tensors whose values, and not only whose dims, flow into a shape."""
    nodes = list(all_nodes(graph))
    producer = {name: node for node in nodes for name in node.output}
    pending = [
        node.input[index]
        for node in nodes
        for index in operands.get(node.op_type, ())
        if index < len(node.input)
    ]
    found: set[str] = set()
    while pending:
        name = pending.pop()
        if name and name not in found:
            found.add(name)
            if name in producer and producer[name].op_type not in ("Shape", "Size"):
                pending.extend(producer[name].input)
    return found


def _index_limits(graph: onnx.GraphProto) -> dict[str, int]:
    """For each input whose values pick rows of stored tables, the length of the shortest such table."""
    tables = {tensor.name: tensor.dims for each in all_graphs(graph) for tensor in each.initializer}
    origin = {value.name: value.name for value in graph.input if value.name not in tables}
    lengths: dict[str, list[int]] = defaultdict(list)
    for node in all_nodes(graph):
        first = next(iter(node.input), "")
        if node.op_type == "Constant" and node.attribute:
            tables[node.output[0]] = node.attribute[0].t.dims
        elif node.op_type in ("Identity", "Cast", "DequantizeLinear") and first in tables:
            tables[node.output[0]] = tables[first]
        elif node.op_type in _KEEP_VALUES and first in origin:
            origin[node.output[0]] = origin[first]
        elif node.op_type == "Gather" and first in tables and node.input[-1] in origin:
            axis = next((attribute.i for attribute in node.attribute if attribute.name == "axis"), 0)
            if -len(tables[first]) <= axis < len(tables[first]):
                lengths[origin[node.input[-1]]].append(tables[first][axis])
    return {name: min(found) for name, found in lengths.items()}
