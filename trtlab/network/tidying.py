"""Rewrites that keep a model's meaning and let a precision converter handle it."""

from __future__ import annotations

from collections import ChainMap

import numpy as np
import onnx
from onnx import helper, numpy_helper

from trtlab.network.graph import (
    all_graphs,
    all_nodes,
    defined_tensors,
    name_nodes,
    sort_nodes,
    subgraphs,
    unused_name,
    with_functions_inlined,
)


def tidy_model(model: onnx.ModelProto) -> onnx.ModelProto:
    """Inline local functions, store float constants as tensors, make all names unique, and sort the nodes."""
    model = with_functions_inlined(model)
    _store_float_constants_as_tensors(model.graph)
    if has_repeated_tensors(model.graph):
        taken = {name for graph in all_graphs(model.graph) for name in defined_tensors(graph)}
        _rename_repeated_tensors(model.graph, ChainMap(), set(), taken)
    name_nodes(model.graph)
    sort_nodes(model.graph)
    return model


def has_repeated_tensors(graph: onnx.GraphProto) -> bool:
    """Whether two bodies, such as the branches of an If, each have a tensor of the same name."""
    names = [name for scope in all_graphs(graph) for name in defined_tensors(scope)]
    return len(set(names)) < len(names)


def _store_float_constants_as_tensors(graph: onnx.GraphProto) -> None:
    for node in all_nodes(graph):
        if node.op_type != "Constant":
            continue
        for attribute in node.attribute:
            if attribute.name in ("value_float", "value_floats"):
                array = np.array(helper.get_attribute_value(attribute), np.float32)
                attribute.CopyFrom(helper.make_attribute("value", numpy_helper.from_array(array)))


def _rename_repeated_tensors(
    graph: onnx.GraphProto, outer_names: ChainMap[str, str], seen: set[str], taken: set[str]
) -> None:
    """Rename each tensor that has the name of one in an earlier graph, such as the other branch."""
    new_names = outer_names.new_child()
    for name in defined_tensors(graph):
        if name in seen:
            new_names[name] = unused_name(name, taken)
        seen.add(name)
    for value in (*graph.input, *graph.output, *graph.value_info):
        value.name = new_names.get(value.name, value.name)
    for tensor in (*graph.initializer, *[sparse.values for sparse in graph.sparse_initializer]):
        tensor.name = new_names.get(tensor.name, tensor.name)
    for node in graph.node:
        node.input[:] = [new_names.get(name, name) for name in node.input]
        node.output[:] = [new_names.get(name, name) for name in node.output]
        for body in subgraphs(node):
            _rename_repeated_tensors(body, new_names, seen, taken)
