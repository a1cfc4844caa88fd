"""Rewrites that keep a model's meaning and let a precision converter handle it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import onnx
import onnx.inliner
from onnx import TensorProto, helper, numpy_helper

from trtlab.network.graph import all_graphs, all_nodes, name_nodes, reads
from trtlab.network.signature import SHAPE_OPERANDS, shape_deciding

#: Beside the integer operands, the float ones that decide a shape.
_OPERANDS = SHAPE_OPERANDS | {"Resize": (2, 3), "Upsample": (1,)}


def tidied(model: onnx.ModelProto) -> onnx.ModelProto:
    """With no local function, every float constant as a tensor, and no name used for two weights or nodes."""
    if model.functions:
        model = onnx.inliner.inline_local_functions(model)
    for node in all_nodes(model.graph):
        for item in node.attribute if node.op_type == "Constant" else ():
            if item.name in ("value_float", "value_floats"):
                array = np.array(helper.get_attribute_value(item), np.float32)
                item.CopyFrom(helper.make_attribute("value", numpy_helper.from_array(array)))
    seen: set[str] = set()
    for index, graph in enumerate(all_graphs(model.graph)):
        renamed = {
            tensor.name: f"{tensor.name}_{index}" for tensor in graph.initializer if tensor.name in seen
        }
        seen.update(tensor.name for tensor in graph.initializer)
        for tensor in graph.initializer:
            tensor.name = renamed.get(tensor.name, tensor.name)
        for value in (*graph.value_info, *graph.output):
            value.name = renamed.get(value.name, value.name)
        for node in all_nodes(graph) if renamed else ():
            node.input[:] = [renamed.get(name, name) for name in node.input]
    name_nodes(model.graph)
    return model


@contextmanager
def shape_arithmetic_set_aside(graph: onnx.GraphProto) -> Iterator[None]:
    """Take the float arithmetic on dims out of a typed graph for a while, so that it stays in FP32.

    In half precision it would change tensors' shapes: FP16 rounds 2051 and a third, and BF16 any odd
    number over 256. The nodes come back at the end of the graph, which must then be sorted.
    """
    floats = {
        value.name for value in graph.value_info if value.type.tensor_type.elem_type == TensorProto.FLOAT
    }
    stored = {tensor.name: tensor for tensor in graph.initializer if tensor.data_type == TensorProto.FLOAT}
    deciding = shape_deciding(graph, _OPERANDS) - _from_data(graph)
    exact = deciding & (floats | set(stored))
    aside = [
        node for node in graph.node if set(node.output) & deciding and exact & {*node.input, *node.output}
    ]
    names = {node.name for node in aside}
    nodes, weights, casts = [onnx.NodeProto() for _ in aside], {}, {}
    for node in all_nodes(graph):
        for index, name in enumerate(node.input):
            wants_exact = node.name in names or index in _OPERANDS.get(node.op_type, ())
            if name in exact and name in stored and wants_exact:
                node.input[index] = f"{name}_exact"
                weights[name] = numpy_helper.from_array(
                    numpy_helper.to_array(stored[name]), node.input[index]
                )
            elif name in exact and name not in stored and not wants_exact:
                node.input[index] = new = f"{name}_narrow"
                casts[name] = helper.make_node("Cast", [name], [new], f"{new}_cast", to=TensorProto.FLOAT)
    for copy, node in zip(nodes, aside, strict=True):
        copy.CopyFrom(node)
        graph.node.remove(node)
    for value in [value for value in graph.value_info if value.name in exact]:
        graph.value_info.remove(value)
    graph.node.extend(casts.values())
    graph.value_info.extend(
        helper.make_tensor_value_info(cast.output[0], TensorProto.FLOAT, None) for cast in casts.values()
    )
    yield
    graph.node.extend(nodes)
    graph.initializer.extend(weights.values())


def _from_data(graph: onnx.GraphProto) -> set[str]:
    """The model's outputs, and the tensors whose values follow from those of its float or large inputs."""
    stored = {tensor.name for tensor in graph.initializer}
    found = {value.name for value in graph.output}
    for value in graph.input:
        tensor = value.type.tensor_type
        is_index = tensor.elem_type in (TensorProto.INT32, TensorProto.INT64) and len(tensor.shape.dim) <= 1
        found |= set() if is_index or value.name in stored else {value.name}
    for node in graph.node:
        if node.op_type not in ("Shape", "Size") and found.intersection(reads(node)):
            found.update(node.output)
    return found
