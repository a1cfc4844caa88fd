"""Making a model's 16-bit floats FP32, so that ONNX Runtime computes it without rounding."""

from __future__ import annotations

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from trtlab.network.conversion.retyping import TYPE_ATTRIBUTES

HALF_TYPES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)


def widen_graph(graph: onnx.GraphProto) -> None:
    """Widen its weights, declarations and nodes, but not its nodes' bodies."""
    for tensor in graph.initializer:
        _widen_tensor(tensor)
    for sparse in graph.sparse_initializer:
        _widen_tensor(sparse.values)
    for value in (*graph.input, *graph.output, *graph.value_info):
        for tensor_type in (value.type.tensor_type, value.type.sequence_type.elem_type.tensor_type):
            if tensor_type.elem_type in HALF_TYPES:
                tensor_type.elem_type = TensorProto.FLOAT
    for node in graph.node:
        widen_node(node)


def widen_node(node: onnx.NodeProto) -> None:
    """Widen the attributes that decide the type of its result."""
    for attribute in node.attribute:
        if attribute.name in TYPE_ATTRIBUTES and attribute.i in HALF_TYPES:
            attribute.i = TensorProto.FLOAT
        elif attribute.type == onnx.AttributeProto.TENSOR:
            _widen_tensor(attribute.t)


def _widen_tensor(tensor: onnx.TensorProto) -> None:
    if tensor.data_type in HALF_TYPES:
        values = numpy_helper.to_array(tensor).astype(np.float32)
        tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
