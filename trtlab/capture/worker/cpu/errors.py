"""ONNX Runtime's errors, in words that name the cause and the way out."""

from __future__ import annotations

import re

import onnx

from trtlab.core.errors import InputError, RunError, TrtlabError
from trtlab.network.graph import (
    all_graphs,
    all_nodes,
    declared_types,
    describe_node,
    with_functions_inlined,
    with_inferred_types,
)
from trtlab.network.signature import element_type

#: Each of ONNX Runtime's ways to say that it lacks an operator, with the operator's name as a group.
_UNSUPPORTED = re.compile(
    r"(\w+)\(-?\d+\) is not a registered|No Op registered for (\w+)|find an implementation for (\w+)"
)
OUT_OF_MEMORY = re.compile("bad_alloc|bad allocation|Failed to allocate")
_ERROR_CODES = re.compile(r"^\[ONNXRuntimeError\] : \d+ : \w+ : (Load model from .*? failed:)?")
_SOURCE_LOCATION = re.compile(r"\S+\.(?:cc|h):\d+ .*?\)(?: const)?(?: \[with .*?\])? ")
#: The types for which the CPU provider has few kernels.
_RARE_TYPES = ("BF16", "FP8", "FP64", "INT16", "UINT16", "UINT32", "UINT64")


def plain_message(error: Exception) -> str:
    """ONNX Runtime's message on one line, without its codes and the places in its own source."""
    text = _ERROR_CODES.sub("", str(error))
    text = _SOURCE_LOCATION.sub("", text)
    return " ".join(text.split())


def load_error(error: Exception, model: onnx.ModelProto) -> TrtlabError:
    """The error for a model that ONNX Runtime would not load."""
    if OUT_OF_MEMORY.search(str(error)):
        return RunError("The machine ran out of memory while loading the model.")
    if "find an implementation" in str(error):  # It knows the operator, but perhaps not for this type.
        model = with_inferred_types(with_functions_inlined(model))
        type_error = _type_error(_unsupported_nodes(error, model), model)
        if type_error is not None:
            return type_error
    nodes = _unsupported_nodes(error, model)
    if not nodes:
        return InputError(f"ONNX Runtime cannot load the model: {plain_message(error)}")
    culprits = describe_node(nodes[0])
    if len(nodes) > 1:
        culprits += f", and {len(nodes) - 1} more like it"
    return InputError(
        f"Unsupported operator: ONNX Runtime's CPU provider cannot run {culprits}. Export the model "
        f"without it, or use a GPU if it is a TensorRT plugin. ONNX Runtime said: {plain_message(error)}"
    )


def _type_error(nodes: list[onnx.NodeProto], model: onnx.ModelProto) -> InputError | None:
    """The error for the first of these nodes that reads a type for which there are few kernels, if any."""
    graphs = list(all_graphs(model.graph))
    types = declared_types(graphs)
    for graph in graphs:
        for value in graph.value_info:
            types.setdefault(value.name, set()).add(value.type.tensor_type.elem_type)
    for node in nodes:
        type_names: set[str | None] = set()
        for name in node.input:
            type_names.update(element_type(code) for code in types.get(name, ()))
        for type_name in _RARE_TYPES:
            if type_name in type_names:
                return InputError(
                    f"ONNX Runtime's CPU provider has no {type_name} kernel for {describe_node(node)}. "
                    "Use a GPU, or export the model in FP32, with INT32 or INT64 for integers."
                )
    return None


def _unsupported_nodes(error: Exception, model: onnx.ModelProto) -> list[onnx.NodeProto]:
    """The model's nodes of the operator that the error says is missing, if it says so."""
    match = _UNSUPPORTED.search(str(error))
    if match is None:
        return []
    return [node for node in all_nodes(model.graph) if node.op_type in match.groups()]
