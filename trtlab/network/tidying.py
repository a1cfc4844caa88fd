"""Rewrites that keep a model's meaning and let a precision converter handle it."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import onnx
import onnx.inliner
from onnx import TensorProto, helper, numpy_helper

from trtlab.network.graph import all_graphs, all_nodes, name_nodes, tensors_read_by
from trtlab.network.signature import SHAPE_OPERANDS, shape_deciding_tensors

#: Beside the integer operands, the float ones that decide a shape.
_OPERANDS = SHAPE_OPERANDS | {"Resize": (2, 3), "Upsample": (1,)}


def tidy_model(model: onnx.ModelProto) -> onnx.ModelProto:
    """Inline local functions, store float constants as tensors, and make weights' and nodes' names unique."""
    if model.functions:
        model = onnx.inliner.inline_local_functions(model)
    _store_float_constants_as_tensors(model.graph)
    _rename_repeated_weights(model.graph)
    name_nodes(model.graph)
    return model


def _store_float_constants_as_tensors(graph: onnx.GraphProto) -> None:
    for node in all_nodes(graph):
        if node.op_type != "Constant":
            continue
        for attribute in node.attribute:
            if attribute.name in ("value_float", "value_floats"):
                array = np.array(helper.get_attribute_value(attribute), np.float32)
                attribute.CopyFrom(helper.make_attribute("value", numpy_helper.from_array(array)))


def _rename_repeated_weights(graph: onnx.GraphProto) -> None:
    """Rename each initializer that has the name of one in an earlier graph, such as the other branch."""
    seen: set[str] = set()
    for index, scope in enumerate(all_graphs(graph)):
        names = {tensor.name for tensor in scope.initializer}
        new_names = {name: f"{name}_{index}" for name in names & seen}
        seen.update(names)
        for tensor in scope.initializer:
            tensor.name = new_names.get(tensor.name, tensor.name)
        for value in (*scope.value_info, *scope.output):
            value.name = new_names.get(value.name, value.name)
        if new_names:
            for node in all_nodes(scope):
                node.input[:] = [new_names.get(name, name) for name in node.input]


@contextmanager
def shape_arithmetic_set_aside(graph: onnx.GraphProto) -> Iterator[None]:
    """Take the float arithmetic on dims out of a typed graph for a while, so that it stays in FP32.

    In half precision it would change tensors' shapes: FP16 rounds 2051 and a third, and BF16 any odd
    number over 256. The nodes come back at the end of the graph, which must then be sorted.
    """
    shape_tensors = shape_deciding_tensors(graph, _OPERANDS) - _data_tensors(graph)
    exact_tensors = shape_tensors & _fp32_tensors(graph)
    shape_nodes = []
    for node in graph.node:
        writes_shape = not shape_tensors.isdisjoint(node.output)
        uses_fp32 = not exact_tensors.isdisjoint([*node.input, *node.output])
        if writes_shape and uses_fp32:
            shape_nodes.append(node)

    exact_weights, casts = _separate_readers(graph, exact_tensors, {node.name for node in shape_nodes})
    removed_nodes = _remove_nodes(graph, shape_nodes)
    for value in list(graph.value_info):
        if value.name in exact_tensors:
            graph.value_info.remove(value)
    for cast in casts:
        graph.node.append(cast)
        graph.value_info.append(helper.make_tensor_value_info(cast.output[0], TensorProto.FLOAT, None))
    yield
    graph.node.extend(removed_nodes)
    graph.initializer.extend(exact_weights)


def _separate_readers(
    graph: onnx.GraphProto, exact_tensors: set[str], shape_node_names: set[str]
) -> tuple[list[onnx.TensorProto], list[onnx.NodeProto]]:
    """Rewire the readers of the tensors that must stay FP32, since ordinary nodes may read them too.

    Shape arithmetic reads a copy of each weight, which the converter never sees. An ordinary node reads a
    computed tensor through a Cast, which the converter narrows. Returns those copies and casts, for the
    caller to add to the graph.
    """
    weights = {tensor.name: tensor for tensor in graph.initializer if tensor.data_type == TensorProto.FLOAT}
    copies = {}
    casts = {}
    for node in all_nodes(graph):
        for index, name in enumerate(node.input):
            if name not in exact_tensors:
                continue
            needs_exact = node.name in shape_node_names or index in _OPERANDS.get(node.op_type, ())
            if name in weights and needs_exact:
                new_name = f"{name}_exact"
                node.input[index] = new_name
                copies[name] = numpy_helper.from_array(numpy_helper.to_array(weights[name]), new_name)
            elif name not in weights and not needs_exact:
                new_name = f"{name}_narrow"
                node.input[index] = new_name
                casts[name] = helper.make_node(
                    "Cast", [name], [new_name], f"{new_name}_cast", to=TensorProto.FLOAT
                )
    return list(copies.values()), list(casts.values())


def _remove_nodes(graph: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """Take nodes out of the graph, and return copies that outlive the removal."""
    copies = []
    for node in nodes:
        copies.append(copy.deepcopy(node))
        graph.node.remove(node)
    return copies


def _fp32_tensors(graph: onnx.GraphProto) -> set[str]:
    names = {tensor.name for tensor in graph.initializer if tensor.data_type == TensorProto.FLOAT}
    for value in graph.value_info:
        if value.type.tensor_type.elem_type == TensorProto.FLOAT:
            names.add(value.name)
    return names


def _data_tensors(graph: onnx.GraphProto) -> set[str]:
    """The model's outputs, and the tensors whose values follow from those of its float or large inputs."""
    weights = {tensor.name for tensor in graph.initializer}
    names = {value.name for value in graph.output}
    for value in graph.input:
        tensor_type = value.type.tensor_type
        is_integer = tensor_type.elem_type in (TensorProto.INT32, TensorProto.INT64)
        may_hold_dims = is_integer and len(tensor_type.shape.dim) <= 1
        if not may_hold_dims and value.name not in weights:
            names.add(value.name)
    for node in graph.node:
        if node.op_type not in ("Shape", "Size") and not names.isdisjoint(tensors_read_by(node)):
            names.update(node.output)
    return names
