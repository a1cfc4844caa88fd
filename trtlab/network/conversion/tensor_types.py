"""The element type of each of a model's tensors, and the types that ONNX lets an operator take."""

from __future__ import annotations

from collections import defaultdict
from functools import cache
from typing import NamedTuple

import onnx
from onnx import TensorProto

from trtlab.network.graph import all_graphs, all_nodes, int_attribute

_ONLY_FLOATS = frozenset({"tensor(float)", "tensor(float16)", "tensor(bfloat16)", "tensor(double)"})


class Parameter(NamedTuple):
    """One input or output of an operator, as its schema declares it."""

    #: Such as "T". The tensors of one node that share it have one type. It is empty if that is unknown.
    type_variable: str = ""
    #: Such as "tensor(float16)". It is empty if that is unknown.
    allowed: frozenset[str] = frozenset()


class Schemas:
    """ONNX's declarations of the operators, at one model's opsets."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._opsets = {_domain(opset.domain): opset.version for opset in model.opset_import}

    def parameters(self, node: onnx.NodeProto) -> tuple[list[Parameter], list[Parameter]]:
        """One for each of the node's inputs, and one for each of its outputs."""
        domain = _domain(node.domain)
        inputs, outputs = _declared_parameters(node.op_type, self._opsets.get(domain, 1), domain)
        return _stretched(inputs, len(node.input)), _stretched(outputs, len(node.output))


def tensor_types(model: onnx.ModelProto) -> dict[str, int]:
    """The types by the tensors' names, which must be unique. A tensor whose type is unknown is left out."""
    types = {}
    for graph in all_graphs(model.graph):
        for value in (*graph.value_info, *graph.input, *graph.output):
            if value.type.tensor_type.elem_type:
                types[value.name] = value.type.tensor_type.elem_type
        for tensor in graph.initializer:
            types[tensor.name] = tensor.data_type
        for sparse in graph.sparse_initializer:
            types[sparse.values.name] = sparse.values.data_type
    _add_types_behind_plugins(model, types)
    return types


def _add_types_behind_plugins(model: onnx.ModelProto, types: dict[str, int]) -> None:
    """ONNX's inference stops at an operator that it does not know, but the nodes after it tell types too."""
    nodes = list(all_nodes(model.graph))
    if all(name in types for node in nodes for name in node.output if name):
        return
    schemas = Schemas(model)
    same_type: dict[str, list[str]] = defaultdict(list)
    floats = []
    for node in nodes:
        if node.op_type == "Cast" and node.output:
            types.setdefault(node.output[0], int_attribute(node, "to"))
        inputs, outputs = schemas.parameters(node)
        first_by_variable: dict[str, str] = {}
        for name, parameter in zip([*node.input, *node.output], inputs + outputs, strict=True):
            if not name or not parameter.type_variable:
                continue
            first = first_by_variable.setdefault(parameter.type_variable, name)
            same_type[first].append(name)
            same_type[name].append(first)
            if parameter.allowed <= _ONLY_FLOATS:
                floats.append(name)

    _spread(list(types), types, same_type)
    # A float that nothing ties to a known type is taken to be FP32, as the rest of such a model is.
    guessed = [name for name in floats if name not in types]
    types.update(dict.fromkeys(guessed, TensorProto.FLOAT))
    _spread(guessed, types, same_type)


def _spread(pending: list[str], types: dict[str, int], same_type: dict[str, list[str]]) -> None:
    while pending:
        name = pending.pop()
        for other in same_type.get(name, ()):
            if other not in types:
                types[other] = types[name]
                pending.append(other)


def _domain(name: str) -> str:
    if name == "ai.onnx":
        return ""
    return name


@cache
def _declared_parameters(operator: str, opset: int, domain: str) -> tuple[list[Parameter], list[Parameter]]:
    try:
        schema = onnx.defs.get_schema(operator, opset, domain)
    except onnx.defs.SchemaError:
        return [], []
    return [_parameter(each) for each in schema.inputs], [_parameter(each) for each in schema.outputs]


def _parameter(declared: onnx.defs.OpSchema.FormalParameter) -> Parameter:
    if not declared.is_homogeneous:
        return Parameter("", frozenset(declared.types))
    return Parameter(declared.type_str, frozenset(declared.types))


def _stretched(parameters: list[Parameter], count: int) -> list[Parameter]:
    """The last parameter stands for all further ones, as Concat's does."""
    parameters = parameters or [Parameter()]
    return parameters[:count] + parameters[-1:] * (count - len(parameters))
