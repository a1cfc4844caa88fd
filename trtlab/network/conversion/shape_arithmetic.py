"""Finding the float arithmetic on dims, which must stay in FP32.

In half precision it would change tensors' shapes: FP16 rounds 2051 and a third, and BF16 any odd number
over 256.
"""

from __future__ import annotations

import onnx
from onnx import TensorProto

from trtlab.network.graph import all_nodes, nodes_in_order, subgraphs
from trtlab.network.signature import SHAPE_OPERANDS, shape_deciding_tensors

#: Beside the integer operands, the float ones that decide a shape.
EXACT_OPERANDS = SHAPE_OPERANDS | {"Resize": (2, 3), "Upsample": (1,)}


def shape_nodes(graph: onnx.GraphProto) -> set[str]:
    """The names of the nodes that compute shapes from dims and constants. The graph must be sorted."""
    shape_tensors = shape_deciding_tensors(graph, EXACT_OPERANDS) - _data_tensors(graph)
    return {node.name for node in all_nodes(graph) if not shape_tensors.isdisjoint(node.output)}


def _data_tensors(graph: onnx.GraphProto) -> set[str]:
    """The model's outputs, and the tensors whose values follow from those of its float or large inputs."""
    weights = {tensor.name for tensor in graph.initializer}
    names = {value.name for value in graph.output}
    names.update(_data_inputs(graph) - weights)
    for node in nodes_in_order(graph):
        bodies = list(subgraphs(node))
        for body in bodies:
            names.update(_data_inputs(body))
        reads_data = node.op_type not in ("Shape", "Size") and not names.isdisjoint(node.input)
        if reads_data or bodies:
            names.update(node.output)
    return names


def _data_inputs(graph: onnx.GraphProto) -> set[str]:
    names = set()
    for value in graph.input:
        tensor_type = value.type.tensor_type
        is_integer = tensor_type.elem_type in (TensorProto.INT32, TensorProto.INT64)
        may_hold_dims = is_integer and len(tensor_type.shape.dim) <= 1
        if not may_hold_dims:
            names.add(value.name)
    return names
