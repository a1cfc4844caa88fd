"""A model's nodes and tensors in one numbered list each, with functions inlined and bodies included."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import onnx

from trtlab.network.graph import (
    all_nodes,
    first_output,
    name_nodes,
    producer_indices,
    subgraphs,
    tensors_read_by,
    with_functions_inlined,
)
from trtlab.network.work.tensors import Known, from_constant_node, from_stored, operator_name

#: Their results differ from run to run, so they are not folded even if their inputs are constant.
_RANDOM = frozenset(
    {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}
)


@dataclass
class ListedTensor:
    name: str
    is_constant: bool = False
    #: What is known at every shape, which is everything for a weight.
    stored: Known = field(default_factory=Known)
    declared: onnx.TypeProto | None = None


class Body(NamedTuple):
    """The main graph, a branch or a loop's body. The numbers are indices into the listing."""

    inputs: tuple[int, ...]
    nodes: tuple[int, ...]
    outputs: tuple[int, ...]


class ListedNode(NamedTuple):
    proto: onnx.NodeProto
    operator: str
    #: None stands for an optional tensor that is left out.
    inputs: tuple[int | None, ...]
    outputs: tuple[int | None, ...]
    aliases: tuple[str, ...]
    inside: str | None
    #: By the name of the attribute, such as "then_branch".
    bodies: dict[str, Body]
    is_constant: bool


class Listing:
    """Each node comes after those that it reads from, and after those of its own bodies."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.nodes: list[ListedNode] = []
        self.tensors: list[ListedTensor] = []
        inlined, self._aliases = _with_unique_names(model)
        self.opsets = {opset.domain: opset.version for opset in inlined.opset_import}
        if "ai.onnx" in self.opsets:
            self.opsets[""] = self.opsets.pop("ai.onnx")
        self.main = self._add_graph(inlined.graph, ChainMap(), inside=None)

    def _add_graph(self, graph: onnx.GraphProto, outer: ChainMap[str, int], inside: str | None) -> Body:
        scope = outer.new_child()
        own_tensors = scope.maps[0]
        for weight in graph.initializer:
            scope[weight.name] = self._add_tensor(ListedTensor(weight.name, True, from_stored(weight)))
        for sparse in graph.sparse_initializer:
            stored = Known(sparse.values.data_type, tuple(sparse.dims))
            scope[sparse.values.name] = self._add_tensor(ListedTensor(sparse.values.name, True, stored))
        inputs = []
        for value in graph.input:
            if value.name not in own_tensors:  # Old exporters list the weights as inputs too.
                scope[value.name] = self._add_tensor(ListedTensor(value.name))
                inputs.append(scope[value.name])

        nodes = tuple(self._add_node(node, scope, inside) for node in _in_run_order(graph.node))
        outputs = tuple(self._find_tensor(value.name, scope) for value in graph.output)
        for value in (*graph.value_info, *graph.output, *graph.input):
            if value.name in own_tensors:
                self.tensors[own_tensors[value.name]].declared = value.type
        return Body(tuple(inputs), nodes, outputs)

    def _add_node(self, node: onnx.NodeProto, scope: ChainMap[str, int], inside: str | None) -> int:
        operator = operator_name(node)
        inputs: list[int | None] = []
        for name in node.input:
            if name:
                inputs.append(self._find_tensor(name, scope))
            else:
                inputs.append(None)
        bodies = {}
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.GRAPH:
                bodies[attribute.name] = self._add_graph(attribute.g, scope, inside=node.name)

        read = [self.tensors[index] for index in inputs if index is not None]
        is_constant = bool(read) and all(tensor.is_constant for tensor in read)
        if bodies or operator in _RANDOM:
            is_constant = False
        stored = Known()
        if operator == "Constant":
            is_constant = True
            stored = from_constant_node(node)

        outputs: list[int | None] = []
        for name in node.output:
            if name:
                scope[name] = self._add_tensor(ListedTensor(name, is_constant, stored))
                outputs.append(scope[name])
            else:
                outputs.append(None)
        aliases = self._aliases.get(node.name, ())
        self.nodes.append(
            ListedNode(node, operator, tuple(inputs), tuple(outputs), aliases, inside, bodies, is_constant)
        )
        return len(self.nodes) - 1

    def _find_tensor(self, name: str, scope: ChainMap[str, int]) -> int:
        """A tensor that nothing writes is listed too, with nothing known of it."""
        try:
            return scope[name]
        except KeyError:
            scope[name] = self._add_tensor(ListedTensor(name))
            return scope[name]

    def _add_tensor(self, tensor: ListedTensor) -> int:
        self.tensors.append(tensor)
        return len(self.tensors) - 1


def _with_unique_names(model: onnx.ModelProto) -> tuple[onnx.ModelProto, dict[str, tuple[str, ...]]]:
    """The model inlined and named as precision conversion leaves it, and each node's other names."""
    inlined = with_functions_inlined(model)
    functions = {}
    if inlined is not model:
        kept = {(function.domain, function.name) for function in inlined.functions}
        functions = {(function.domain, function.name): function for function in model.functions}
        functions = {key: function for key, function in functions.items() if key not in kept}
    given_names = list(_parser_names(model.graph.node, functions, ()))

    names = [node.name for node in all_nodes(inlined.graph)]
    if not all(names) or len(set(names)) < len(names):
        if inlined is model:  # The caller's model stays as it is.
            inlined = onnx.ModelProto()
            inlined.CopyFrom(model)
        name_nodes(inlined.graph)

    unique_names = [node_names[-1] for node_names in _parser_names(inlined.graph.node, {}, ())]
    if len(unique_names) != len(given_names):
        return inlined, {}
    aliases = {}
    for name, others in zip(unique_names, given_names, strict=True):
        aliases[name] = tuple(other for other in dict.fromkeys(others) if other != name)
    return inlined, aliases


def _parser_names(
    nodes: Iterable[onnx.NodeProto],
    functions: Mapping[tuple[str, str], onnx.FunctionProto],
    callers: tuple[str, ...],
) -> Iterator[tuple[str, ...]]:
    """For each node once `functions` are inlined: what TensorRT's parser calls its callers, and then it."""
    for node in nodes:
        names = (*callers, node.name or f"node_of_{first_output(node)}")
        function = functions.get((node.domain, node.op_type))
        if function is not None:
            yield from _parser_names(function.node, functions, names)
            continue
        yield names
        for body in subgraphs(node):
            yield from _parser_names(body.node, functions, callers)


def _in_run_order(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """The nodes in their own order, but each after those that it reads from. Runtimes take any order."""
    nodes = list(nodes)
    producers = producer_indices(nodes)
    ordered = []
    begun = set()
    placed = set()
    pending = list(reversed(range(len(nodes))))
    while pending:
        index = pending.pop()
        if index in placed:
            continue
        if index in begun:
            placed.add(index)
            ordered.append(nodes[index])
            continue
        begun.add(index)
        pending.append(index)
        for name in tensors_read_by(nodes[index]):
            if name in producers and producers[name] not in begun:
                pending.append(producers[name])
    return ordered
