"""A model of a few large MatMuls and next to nothing else, whose speed is a GPU's peak rate."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper

WIDTH = 4096
_MATMULS = 4
_FLOAT_TYPES: dict[str, Any] = {"FP16": np.float16, "BF16": ml_dtypes.bfloat16}
_QUANTIZED_TYPES: dict[str, Any] = {"INT8": np.int8, "FP8": ml_dtypes.float8_e4m3fn}


def chain_flops(rows: int) -> int:
    return _MATMULS * 2 * rows * WIDTH * WIDTH


def matmul_chain(precision: str, rows: int) -> onnx.ModelProto:
    """A model from `x` to `y`, both `rows` by `WIDTH`, that computes in a precision such as "FP16".

    A ReLU before each MatMul but the first keeps the builder from multiplying the weights together.
    """
    dtype = np.dtype(_FLOAT_TYPES.get(precision, np.float32))
    random = np.random.default_rng(0)
    # This spread keeps the activations near 1. Zeros would draw less power, and so run faster than real data.
    spread = (2 / WIDTH) ** 0.5
    weights = random.standard_normal((WIDTH, WIDTH), np.float32) * spread
    constants = {"weights": weights.astype(dtype)}
    is_quantized = precision in _QUANTIZED_TYPES
    if is_quantized:
        constants["zero"] = np.zeros((), _QUANTIZED_TYPES[precision])
        constants["x_scale"] = np.array(1 / 32, dtype)
        constants["weights_scale"] = np.array(spread / 32, dtype)

    nodes: list[onnx.NodeProto] = []

    def add(op: str, *inputs: str) -> str:
        name = f"{op}_{len(nodes)}"
        nodes.append(helper.make_node(op, inputs, [name], name))
        return name

    def through_qdq(tensor: str, scale: str) -> str:
        if not is_quantized:
            return tensor
        quantized = add("QuantizeLinear", tensor, scale, "zero")
        return add("DequantizeLinear", quantized, scale, "zero")

    x = "x"
    for index in range(_MATMULS):
        if index > 0:
            x = add("Relu", x)
        x = add("MatMul", through_qdq(x, "x_scale"), through_qdq("weights", "weights_scale"))
    nodes[-1].output[0] = "y"

    element_type = helper.np_dtype_to_tensor_dtype(dtype)
    graph = helper.make_graph(
        nodes,
        "matmul_chain",
        [helper.make_tensor_value_info("x", element_type, (rows, WIDTH))],
        [helper.make_tensor_value_info("y", element_type, (rows, WIDTH))],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opset = 17
    if precision == "FP8":
        opset = 19
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)
