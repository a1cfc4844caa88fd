"""Making a node's 16-bit floats FP32, so that ONNX Runtime computes it without rounding."""

from __future__ import annotations

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from trtlab.network.conversion.retyping import TYPE_ATTRIBUTES

HALF_TYPES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)


def widen_node(node: onnx.NodeProto) -> None:
    """Widen the attributes that decide the type of its result."""
    for attribute in node.attribute:
        if attribute.name in TYPE_ATTRIBUTES and attribute.i in HALF_TYPES:
            attribute.i = TensorProto.FLOAT
        elif attribute.type == onnx.AttributeProto.TENSOR:
            widen_tensor(attribute.t)


def widen_tensor(tensor: onnx.TensorProto) -> None:
    if tensor.data_type in HALF_TYPES:
        values = numpy_helper.to_array(tensor).astype(np.float32)
        tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
