"""A model's inputs and outputs, and what the graph tells of the values that an input may hold."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

import onnx
from msgspec.structs import replace

from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.dtypes import canonical
from trtlab.core.errors import InputError
from trtlab.network.graph import all_initializers, all_nodes, int_attribute

#: The operands, by operator, whose values decide the result's shape.
SHAPE_OPERANDS: dict[str, tuple[int, ...]] = {
    "Reshape": (1,),
    "Expand": (1,),
    "Tile": (1,),
    "ConstantOfShape": (0,),
    "Slice": (1, 2, 3, 4),
    "Resize": (3,),
    "Range": (0, 1, 2),
    "TopK": (1,),
    "Pad": (1,),
    "Split": (1,),
    "OneHot": (1,),
    "Squeeze": (1,),
    "Unsqueeze": (1,),
    "CenterCropPad": (1,),
    "AffineGrid": (1,),
}
#: The same for operators with a data-dependent shape, whose result is as long as what they find.
SIZED_BY_DATA = {"NonZero": (0,), "Unique": (0,), "Compress": (1,), "NonMaxSuppression": (0, 1)}
#: Operators that pass on their first input's values unchanged.
_KEEP_VALUES = frozenset(
    {"Cast", "Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Expand", "Tile"}
)
#: What exporters write for a dynamic dim that has no name.
_NO_NAME = frozenset({"", "?", "-1", "*", "None"})


def model_inputs(model: onnx.ModelProto) -> tuple[TensorSpec, ...]:
    """The inputs that must be fed. Old exporters list the weights as inputs too."""
    weights = {tensor.name for tensor in model.graph.initializer}
    shape_deciding = shape_deciding_tensors(model.graph, SHAPE_OPERANDS)
    index_limits = _index_limits(model.graph)
    specs = []
    for value in model.graph.input:
        if value.name in weights:
            continue
        _check_is_ranked_tensor(value)
        spec = value_spec(value)
        is_shape_tensor = spec.name in shape_deciding and _can_be_shape_tensor(spec)
        specs.append(replace(spec, is_shape_tensor=is_shape_tensor, index_limit=index_limits.get(spec.name)))
    return tuple(specs)


def model_outputs(model: onnx.ModelProto) -> tuple[TensorSpec, ...]:
    return tuple(value_spec(value) for value in model.graph.output)


def sizing_inputs(model: onnx.ModelProto, inputs: tuple[TensorSpec, ...]) -> list[str]:
    """The names of the inputs, other than shape tensors, whose data decides some tensor's size."""
    shape_deciding = shape_deciding_tensors(model.graph, SHAPE_OPERANDS | SIZED_BY_DATA)
    return [spec.name for spec in inputs if spec.name in shape_deciding and not spec.is_shape_tensor]


def value_spec(value: onnx.ValueInfoProto) -> TensorSpec:
    """The name, type and dims that a graph declares for a tensor."""
    tensor_type = value.type.tensor_type
    dims = tuple(_read_dim(dim) for dim in tensor_type.shape.dim)
    return TensorSpec(value.name, element_type(tensor_type.elem_type), dims)


def element_type(code: int) -> str | None:
    """Our name for one of ONNX's element types."""
    if code == onnx.TensorProto.UNDEFINED or code not in onnx.TensorProto.DataType.values():
        return None
    name = onnx.TensorProto.DataType.Name(code)
    return canonical(name) or name


def shape_deciding_tensors(graph: onnx.GraphProto, operands: Mapping[str, tuple[int, ...]]) -> set[str]:
    """The tensors whose values, and not only whose dims, flow into one of these operators' operands."""
    producers = {}
    pending = []
    for node in all_nodes(graph):
        for name in node.output:
            producers[name] = node
        for index in operands.get(node.op_type, ()):
            if index < len(node.input):
                pending.append(node.input[index])

    deciding = set()
    while pending:
        name = pending.pop()
        if not name or name in deciding:
            continue
        deciding.add(name)
        if name in producers and producers[name].op_type not in ("Shape", "Size"):
            pending.extend(producers[name].input)
    return deciding


def _check_is_ranked_tensor(value: onnx.ValueInfoProto) -> None:
    if not value.type.HasField("tensor_type"):
        raise InputError(f'The input "{value.name}" is not a tensor, and TensorRT takes only tensors.')
    if not value.type.tensor_type.HasField("shape"):
        raise InputError(
            f'The input "{value.name}" has no rank, and TensorRT needs one. Export the model with a '
            "shape for it; its dims may be dynamic."
        )


def _can_be_shape_tensor(spec: TensorSpec) -> bool:
    """Whether it is an integer scalar or static vector."""
    is_static = all(isinstance(dim, int) for dim in spec.dims)
    return spec.dtype in ("INT32", "INT64") and len(spec.dims) <= 1 and is_static


def _read_dim(dim: onnx.TensorShapeProto.Dimension) -> int | str | None:
    if dim.HasField("dim_value") and dim.dim_value >= 0:
        return dim.dim_value
    if dim.dim_param in _NO_NAME:
        return None
    return dim.dim_param


def _index_limits(graph: onnx.GraphProto) -> dict[str, int]:
    """For each input whose values pick rows of stored tables, the length of the shortest such table."""
    table_dims = {tensor.name: tensor.dims for tensor in all_initializers(graph)}
    # For each tensor that holds an input's values unchanged, that input's name.
    source_input = {value.name: value.name for value in graph.input if value.name not in table_dims}
    table_lengths: dict[str, list[int]] = defaultdict(list)
    for node in all_nodes(graph):
        operand = node.input[0] if node.input else ""
        if node.op_type == "Constant" and node.attribute:
            table_dims[node.output[0]] = node.attribute[0].t.dims
        elif node.op_type in ("Identity", "Cast", "DequantizeLinear") and operand in table_dims:
            table_dims[node.output[0]] = table_dims[operand]
        elif node.op_type in _KEEP_VALUES and operand in source_input:
            source_input[node.output[0]] = source_input[operand]
        elif node.op_type == "Gather" and operand in table_dims:
            indices = node.input[-1]
            dims = table_dims[operand]
            axis = int_attribute(node, "axis")
            if indices in source_input and -len(dims) <= axis < len(dims):
                table_lengths[source_input[indices]].append(dims[axis])
    return {name: min(lengths) for name, lengths in table_lengths.items()}
